"""Gathers the inputs of one job, or of one of the imports before it.

An input is *portable* if it must be the same on every machine that shares the result, and *local*
if only this machine's cache checks it. Libraries probe the system and the home folder as they are
imported. Those inputs are local, so that they do not tie a lock or a shared cache to one machine.
"""

import glob
import os
import site
import time
from collections.abc import Callable, Iterable

from precast.base.freshness import TICK_NANOSECONDS
from precast.base.inputs.callers import Caller, Callers, digest_of
from precast.base.inputs.events import Events
from precast.base.inputs.imports import Imports
from precast.base.inputs.observer import Observer
from precast.base.inputs.places import Place, Places, whole_path
from precast.messages.worker import InputLists, Inputs

_Entries = set[tuple[str, str]]  # for each input, its field of `InputLists` and its name


class Recorder:
    """Install one before anything else is imported. A fork inherits it."""

    def __init__(self, library: str, scratch: str, variables: Iterable[str]) -> None:
        """`variables` are those that come from the tool's own environment."""
        self._places = Places([scratch, os.environ["TMPDIR"]])
        self._observer = Observer(library, os.path.join(scratch, "observed"))
        self._imports = Imports(self._observer, self._places)
        self._callers = Callers(self._observer, self._places, variables)
        self._events = Events(self._places)
        self._programs = {self._places.interpreter}
        self._startup = startup_inputs()
        self._read_before: set[str] = set()  # with the folders above them
        self._start = 0
        self.before_import: Callable[[str], None] = lambda name: None

    def install(self) -> None:
        self._observer.follow_programs()
        self._imports.install(lambda name: self.before_import(name))
        self._callers.install()

    def add_folder(self, written: str) -> None:
        self._places.add_folder(written)

    def add_program(self, path: str) -> None:
        """Names a part of a compiler that this job is about to run.

        It runs without the observer, since the output of ptxas can depend on its memory's layout.
        """
        self._programs.add(whole_path(path))
        self._observer.leave_programs_alone()

    def package_folders(self) -> list[str]:
        """The folders that change when any package is installed or removed."""
        return [*self._places.packages]

    def begin(self) -> None:
        """A worker's processes share one log, and only one of them works at a time."""
        self._observer.clear()
        self._callers.clear()
        self._start = time.time_ns() - TICK_NANOSECONDS

    def take(self, is_generator: bool = False) -> Inputs:
        """The inputs since `begin`. With `is_generator`, they are a compiler's own files."""
        events = self._observer.events()
        with self._observer:
            seen, settled = self._events.digest(events or [], self._start)
            written = self._callers.before_writing.copy().items()
            settled |= {path for path, digest in written if digest and digest == digest_of(path)}
            portable, local = self._sort(seen, is_generator)
        generators = {name for _, name in portable} if is_generator else self._programs
        self._programs, self._startup = set(), set()
        return Inputs(
            as_lists(portable, self._places.spell),
            as_lists(local - portable, self._places.spell_local),
            self._places.spell(generators),
            self._places.spell(settled),
            is_whole=events is not None,
        )

    def _sort(self, seen: _Entries, is_generator: bool) -> tuple[_Entries, _Entries]:
        """The portable inputs, and the local ones."""
        imported = {
            (kind, path)
            for kind, path in self._imports.take()
            if kind == "absent" or not self._events.made(path)  # `seen` has it if it was read first
        }
        compiled = {(kind, path) for kind, path in imported if kind == "compiled"}
        portable = imported - compiled | {("read", path) for path in self._programs}
        local = self._startup | {("absent", path) for _, path in compiled}
        seen |= {("read", path) for path in self._callers.libraries if os.path.isfile(path)}
        seen |= {("absent", path) for path in self._callers.libraries if not os.path.exists(path)}
        if is_generator:  # a compiler's output depends on its own files, not on its probes
            seen = {entry for entry in seen if entry[0] == "read" and entry[1][:5] != "/etc/"}
        else:
            portable |= {("variable", name) for name in self._callers.variables[Caller.USER]}
            local |= {("variable", name) for name in self._callers.variables[Caller.PACKAGE]}
        for kind, name in seen:
            if not self._is_noise(kind, name, seen):
                is_portable = self._is_portable(kind, name, seen, is_generator)
                (portable if is_portable else local).add((kind, name))
        for path in [path for kind, path in portable if kind == "read"]:
            while path not in self._read_before:
                self._read_before.add(path)
                path = os.path.dirname(path)
        return set(filter(self._is_needed, portable)), set(filter(self._is_needed, local))

    def _is_noise(self, kind: str, name: str, seen: _Entries) -> bool:
        if kind == "variable":
            return name not in self._callers.watched_variables
        # Triton reads every package's entry points, so any upgrade at all would be a miss.
        if ".dist-info" in name or ".egg-info" in name:
            return kind != "read" or name.endswith("/entry_points.txt")
        if kind == "listing":
            return name in self._callers.searched_for_packages - self._callers.listed
        if kind not in ("link", "status"):
            return "/__pycache__" in name
        # `inspect` resolves the path of every module.
        is_resolved = ("link", name) in seen and self._places.of(name) is Place.INSTALLED
        return is_resolved or "/__pycache__" in name or self._places.is_on_the_way(name)

    def _is_portable(self, kind: str, name: str, seen: _Entries, is_generator: bool) -> bool:
        if kind == "variable":  # native code read it, which may be any package's
            return False
        place = self._places.of(name)
        if place in (Place.INSTALLED, Place.PROJECT):
            return True
        if is_generator:
            return False
        if place is Place.SYSTEM:
            is_asked_for = name in self._callers.opened_by_user
            return is_asked_for and not name.startswith("/etc/") and "/.git/" not in name
        if kind == "read":
            return True
        if ("link", name) in seen and not os.path.islink(name) and os.path.isdir(name):
            return False  # it is only on the way to something else
        uses_home = "HOME" in self._callers.variables[Caller.USER]
        return uses_home or not self._places.is_home_setting(name)

    def _is_needed(self, entry: tuple[str, str]) -> bool:
        kind, name = entry
        if kind == "variable":
            return True
        is_implied = kind in ("status", "presence") and name in self._read_before
        return not is_implied and self._places.of(name) is not Place.IGNORED


def startup_inputs() -> _Entries:
    """The inputs that decided the search path when this interpreter started."""
    folders = map(os.path.abspath, [*site.getsitepackages(), site.getusersitepackages()])
    patterns = (os.path.join(glob.escape(folder), "*.pth") for folder in folders)
    inputs = {("read", path) for p in patterns for path in glob.glob(p) if os.path.isfile(path)}
    if site.ENABLE_USER_SITE:
        folder = site.getusersitepackages()
        inputs |= {("variable", "HOME")}
        inputs |= set() if os.path.exists(folder) else {("absent", folder)}
    return inputs


def as_lists(inputs: _Entries, spell: Callable[[list[str]], list[str]] = sorted) -> InputLists:
    def names(kind: str) -> list[str]:
        return [name for other, name in inputs if other == kind]

    return InputLists(
        read=spell(names("read")),
        absent=spell(names("absent")),
        status=spell(names("status")),
        presence=spell(names("presence")),
        listing=spell(names("listing")),
        link=spell(names("link")),
        variable=sorted(names("variable")),
    )
