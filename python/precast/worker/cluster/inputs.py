"""What nodes are sent, and whether what a node has read is what this machine would have read."""

import functools
import os
import site
import sys
import sysconfig
import uuid
from pathlib import Path

from precast.base.channel import Message
from precast.worker.cluster.node import ASPECTS, describe_python, entries_of, state_of

_TOOL = Path(os.path.abspath(__file__)).parents[3]
_OBSERVER = "../observer/libprecast-observer.so"
_local_state = functools.cache(state_of)


class OtherToolchainError(Exception):
    """A compiler or an installed package differs on the node."""


def _below(path: str, folder: str) -> str | None:
    """The rest of the path, from its slash on."""
    return path[len(folder) :] if path.startswith(folder + os.sep) else None


def _search_path() -> list[str]:
    return [folder for folder in map(os.path.abspath, sys.path) if folder != str(_TOOL)]


def _package_folders() -> list[str]:
    return [*site.getsitepackages(), site.getusersitepackages()]


def _is_standard(path: str) -> bool:
    is_package = any(_below(path, folder) for folder in _package_folders())
    return not is_package and _below(path, sysconfig.get_path("stdlib")) is not None


def local_inputs(batch: Message) -> Message:
    """What the same imports depended on here, in places that no node has."""
    folders = _search_path()
    searched = (p for p in batch["inputs"] if p in folders or any(_below(p, f) for f in folders))
    read = batch["local"].get("read", [])
    local = {
        **batch["local"],
        "read": [path for path in read if os.path.exists(path)],
        "absent": [path for path in read if not os.path.exists(path)],
    }
    absent = [path for path in searched if path not in read and not os.path.exists(path)]
    return {"id": uuid.uuid4().hex, "read": [], "absent": absent, "local": local}


def _placeholders(sources: dict[str, list[str]]) -> dict[str, int | None]:
    """The size of each file that was seen and not read, and None for each folder."""
    paths = [path for aspect in ("status", "presence", "listing") for path in sources[aspect]]
    for folder in filter(os.path.isdir, sources["listing"]):
        paths += [os.path.join(folder, name) for name in entries_of(folder)]
    present = filter(os.path.exists, paths)
    return {path: None if os.path.isdir(path) else os.path.getsize(path) for path in present}


def make_bundle(settings: Message, sources: dict[str, list[str]]) -> Message:
    """Installed packages are not sent. A node must have the same ones."""
    installed = [*_package_folders(), str(_TOOL)]
    sources = {
        aspect: [p for p in sources.get(aspect, []) if not any(_below(p, f) for f in installed)]
        for aspect in ASPECTS
    }
    own = [path for path in sources["read"] if os.path.isfile(path)]
    tool = {str(path.relative_to(_TOOL)): path.read_bytes() for path in _TOOL.rglob("*.py")}
    return {
        "project": os.getcwd(),
        "python": settings["python"],
        "job_seconds": settings["job_seconds"],
        "variables": {"PYTHONHASHSEED": "0", "PYTHONOPTIMIZE": os.getenv("PYTHONOPTIMIZE", "")},
        "tool": {**tool, _OBSERVER: Path(os.path.normpath(_TOOL / _OBSERVER)).read_bytes()},
        "sources": {path: Path(path).read_bytes() for path in own},
        "placeholders": _placeholders(sources),
        "search": [folder for folder in _search_path() if any(_below(p, folder) for p in own)],
    }


class Translator:
    """Respells one remote worker's inputs as this machine's files, and holds them against those."""

    def __init__(self, layout: Message) -> None:
        if layout["python"] != describe_python():
            raise OtherToolchainError(f"it has {layout['python']}, not {describe_python()}")
        self._layout = layout
        self._interpreter, *folders = layout["roots"]
        self._folders = sorted(folders, key=len, reverse=True)
        self._groups: dict[str, Message | None] = {}
        self.translate(layout["inputs"])

    def translate(self, groups: list[Message]) -> list[Message] | None:
        """Nothing if one of the project's own files differs, or was not sent."""
        for group in groups:
            if "read" in group:
                self._groups[group["id"]] = self._translate_group(group)
        known = [self._groups[group["id"]] for group in groups]
        return [group for group in known if group] if all(known) else None

    def _translate_group(self, group: Message) -> Message | None:
        """The node's local inputs are left out. `local_inputs` stands in for them."""
        if not group["is_whole"]:
            return None
        places: dict[str, list[str]] = {}
        lists: dict[str, set[str]] = {name: set() for name in (*ASPECTS, "absent")}
        for (aspect, name), state in group["states"].items():
            candidates, is_sent = ([name], True) if aspect == "variable" else self._places_of(name)
            places[name] = [c for c in candidates if os.path.exists(c)][:1] or candidates[-1:]
            lists[aspect].update(places[name])
            is_same = all(_local_state(aspect, place) == state for place in places[name])
            if not is_same and name != self._interpreter:
                if is_sent or aspect != "read":
                    return None
                raise OtherToolchainError(f"its {name} is not the same as here")
        for path in group["absent"]:
            candidates, is_sent = self._places_of(path)
            # The node may have looked in more folders on its way to the same file.
            places[path] = [c for c in candidates if c not in lists["read"] and not _is_standard(c)]
            if missed := next(filter(os.path.isfile, places[path]), None):
                if is_sent:
                    return None
                raise OtherToolchainError(f"it lacks {missed}")
            if is_sent and any(map(os.path.exists, places[path])):
                return None
            lists["absent"].update(p for p in places[path] if not os.path.exists(p))
        lists["generators"] = {p for path in group["generators"] for p in places.get(path, [])}
        return {"id": group["id"], **{name: sorted(paths) for name, paths in lists.items()}}

    def _places_of(self, path: str) -> tuple[list[str], bool]:
        """Where it could be here, and whether it is among what a node is sent."""
        mirror = self._layout["mirror"]
        if not os.path.isabs(path):
            # One that leads out of the mirror is listed by its whole path too.
            is_mirrored = _below(os.path.normpath(f"{mirror}{os.getcwd()}/{path}"), mirror)
            return [path] if is_mirrored else [], True
        if path == self._interpreter:
            return [os.path.realpath(sys.executable)], False
        if rest := _below(path, mirror):
            return [rest], True
        if rest := _below(path, self._layout["tool"]):
            return [f"{_TOOL}{rest}"], True
        rest = next(filter(None, (_below(path, folder) for folder in self._folders)), None)
        return [folder + rest for folder in _search_path()] if rest else [path], False
