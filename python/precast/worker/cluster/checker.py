"""Accepts a node's reply only if its job would have read the same on this machine."""

import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from precast.base.inputs.recorder import as_lists
from precast.messages import codec
from precast.messages.worker import InputGroup, InputLists, Inputs, Reply
from precast.worker.cluster import machine
from precast.worker.cluster.messages import Answer, Layout
from precast.worker.cluster.paths import (
    below,
    describe_python,
    each_input,
    is_in_any,
    move_paths,
    state_of,
)
from precast.worker.cluster.sources import Sources

_state_here = functools.cache(state_of)


class OtherToolchainError(Exception):
    """A compiler or an installed package differs on the node."""


def _first_present(places: list[str]) -> list[str]:
    """The place that a search would find. If there is none, the last one."""
    return [place for place in places if os.path.exists(place)][:1] or places[-1:]


class Checker:
    """For one actor. Whatever that actor's jobs have missed is added to `sources`."""

    def __init__(self, layout: Layout, sources: Sources) -> None:
        if layout.python != describe_python():
            raise OtherToolchainError(f"it has {layout.python}, not {describe_python()}")
        self._layout = layout
        self._sources = sources
        self._search_path = sorted(layout.search_path, key=len, reverse=True)
        self._groups: dict[str, Inputs | None] = {}  # by id; None if they differ from here

    def accept(self, answer: Answer, is_native: bool) -> Reply | None:
        """The reply with this machine's paths, or None. Raises OtherToolchainError."""
        if answer.refusal:
            raise OtherToolchainError(answer.refusal)
        reply = answer.reply
        for group in reply.inputs:
            if group.inputs is not None:
                self._groups[group.id] = self._check_group(group.inputs, answer, is_native)
        for name in reply.not_found:
            for place in filter(os.path.exists, self._places_of(name)):
                self._note_difference("absent", name, place, not self._is_sent(name))
        groups = [InputGroup(group.id, self._groups.get(group.id)) for group in reply.inputs]
        # A job that fails is run again here, so that its message has the user's own paths.
        if reply.problem or not groups or not all(group.inputs for group in groups):
            return None
        result = move_paths(reply.result, self._path_in_result)
        text = codec.to_text(result)
        foreign = [self._layout.folder, *set(self._search_path) - set(machine.SEARCH_PATH)]
        return None if any(folder in text for folder in foreign) else Reply(result, inputs=groups)

    def output_of(self, answer: Answer) -> str:
        return answer.output.replace(self._layout.mirror, "")

    def _check_group(self, inputs: Inputs, answer: Answer, is_native: bool) -> Inputs | None:
        """Returns the same inputs with this machine's paths, or None if one of them differs."""
        generators = set(inputs.generators)
        is_same = inputs.is_whole
        portable: set[tuple[str, str]] = set()
        local: set[tuple[str, str]] = set()
        own_generators: set[str] = set()
        for lists, entries in ((inputs.portable, portable), (inputs.local, local)):
            for aspect, name, places in self._with_places(lists):
                # Python's packages probe the machine, and may get other answers on each one.
                is_probe = aspect == "variable" or not (is_native or self._is_sent(name))
                if entries is local and is_probe:
                    entries.update(self._as_it_is_here(aspect, place) for place in places)
                    continue
                state = "" if aspect == "absent" else answer.states.get(aspect, {}).get(name)
                for place in places:
                    if name == self._layout.interpreter or _state_here(aspect, place) == state:
                        entries.add((aspect, place))
                    else:
                        is_same = False
                        self._note_difference(aspect, name, place, name in generators)
                # A path that climbs out of the mirror stands for nothing here.
                is_same &= entries is local or aspect == "variable" or bool(self._places_of(name))
                own_generators.update(places if name in generators else ())
        if not is_same:
            return None
        return Inputs(as_lists(portable), as_lists(local), sorted(own_generators))

    def _with_places(self, lists: InputLists) -> Iterator[tuple[str, str, list[str]]]:
        """Each aspect and name, with the paths that this machine would have used for it."""
        names = [name for aspect, name in each_input(lists) if aspect not in ("absent", "variable")]
        found = {os.path.abspath(p) for n in names for p in _first_present(self._places_of(n))}
        # The folder of a namespace package shows only in the paths of its files.
        found |= {str(folder) for path in found for folder in Path(path).parents}
        for aspect, name in each_input(lists):
            if aspect == "variable":
                yield aspect, name, [name]
            elif aspect != "absent":
                yield aspect, name, _first_present(self._places_of(name))
            else:
                # The node may have looked in more folders on its way to the same file.
                places = [p for p in self._places_of(name) if os.path.abspath(p) not in found]
                yield aspect, name, [p for p in places if not machine.is_standard(p)]

    @staticmethod
    def _as_it_is_here(aspect: str, name: str) -> tuple[str, str]:
        if aspect != "variable" and not os.path.exists(name):
            return "absent", name
        return "presence" if aspect == "absent" else aspect, name

    def _note_difference(self, aspect: str, name: str, place: str, is_generator: bool) -> None:
        """`name` is the path on the node, and `place` is the path here."""
        if not self._is_sent(name) and (is_generator or machine.is_installed(place)):
            if aspect == "read":
                raise OtherToolchainError(f"its {name} is not the same as here")
            if aspect == "absent" and os.path.isfile(place):
                raise OtherToolchainError(f"it lacks {place}")
        if not is_generator:
            self._sources.add_missed(aspect, place)

    def _is_sent(self, name: str) -> bool:
        return not os.path.isabs(name) or is_in_any(name, [self._layout.folder])

    def _places_of(self, name: str) -> list[str]:
        """Where a path of the node can be on this machine, in the order of the search path."""
        layout = self._layout
        if not os.path.isabs(name):
            whole = os.path.normpath(f"{layout.mirror}{os.getcwd()}/{name}")
            if is_in_any(whole, [layout.mirror]):
                return [name]
            return [] if is_in_any(whole, [layout.folder]) else [os.path.relpath(whole)]
        if name == layout.interpreter:
            return [os.path.realpath(sys.executable)]
        if (rest := below(name, layout.mirror)) is not None:
            return [rest or "/"]
        if (rest := below(name, os.path.dirname(layout.tool))) is not None:
            return [os.path.dirname(machine.TOOL) + rest]
        if is_in_any(name, [layout.folder]):
            return []
        rest = next(filter(None, (below(name, folder) for folder in self._search_path)), None)
        return [folder + rest for folder in machine.SEARCH_PATH] if rest else [name]

    def _path_in_result(self, name: str) -> str:
        places = self._places_of(name)
        return places[0] if len(places) == 1 else next(filter(os.path.exists, places), name)
