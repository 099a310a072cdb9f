"""Turns the observer's events into inputs, and leaves out the files that the job itself made."""

import os
from collections.abc import Iterator

from precast.base.inputs.places import Place, Places, whole_path

_ASPECTS = {"r": "read", "s": "status", "e": "presence", "a": "absent", "d": "listing", "l": "link"}
_MOST_LINKS = 40


def _steps_through(path: str) -> Iterator[str]:
    """Each path that is tested for being a link while this one is resolved."""
    parts, place, links = path.split("/")[::-1], "/", 0
    while parts and links <= _MOST_LINKS:
        place = os.path.normpath(os.path.join(place, parts.pop()))
        yield place
        if os.path.islink(place):
            target = os.readlink(place)
            parts += target.split("/")[::-1]
            place = "/" if target.startswith("/") else os.path.dirname(place)
            links += 1


class Events:
    """A fork inherits it, since what an import wrote is no input of a job either."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._outputs: set[str] = set()
        self._made_folders: set[str] = set()

    def digest(
        self, events: list[tuple[str, str]], start_nanoseconds: int
    ) -> tuple[set[tuple[str, str]], set[str]]:
        """Each aspect and name, and the folders that the job wrote in and left as they were."""
        inputs: set[tuple[str, str]] = set()
        written: set[str] = set()
        created: set[str] = set()
        for letter, name in events:
            if letter == "v":
                inputs.add(("variable", name))
                continue
            path = whole_path(name)
            if letter in "wunm":
                if self._places.of(path) is not Place.IGNORED:
                    self._note_write(letter, path)
                    (created if letter == "n" else written).add(path)
            elif path not in self._outputs:
                inputs.update(self._inputs_of(letter, path, start_nanoseconds))
        for path in written & {path for aspect, path in inputs if aspect == "status"}:
            inputs.remove(("status", path))  # a log's size grows with each run
            inputs.add(("presence", path))
        # `if not exists(folder): makedirs(folder)` ends the same either way.
        inputs -= {(a, path) for a in ("absent", "presence") for path in self._made_folders}
        grown = {os.path.dirname(path) for path in created if os.path.lexists(path)}
        return inputs, {os.path.dirname(path) for path in written} - grown

    def made(self, path: str) -> bool:
        return path in self._outputs

    def _note_write(self, letter: str, path: str) -> None:
        if letter == "w":
            self._outputs.add(path)
        elif letter == "m":
            self._made_folders.add(path)

    def _inputs_of(self, letter: str, path: str, start: int) -> Iterator[tuple[str, str]]:
        if self._places.of(path) is Place.IGNORED:
            return
        is_open_folder = letter == "r" and os.path.isdir(path)
        if letter == "p" or is_open_folder:
            # What is opened from this folder is logged with its links already resolved.
            yield from (("link", step) for step in _steps_through(path))
        if is_open_folder:
            yield "status", path
        elif letter == "g":  # one that the job has added to is its log
            if os.path.isfile(path) and os.stat(path).st_ctime_ns < start:
                yield "read", path
        elif letter != "p":
            yield _ASPECTS[letter], path
