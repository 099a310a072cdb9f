"""Records what the observer cannot see: reads of `os.environ`, and whose Python code is running."""

import enum
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import cast

from precast.base.inputs.observer import Observer
from precast.base.inputs.places import Place, Places, whole_path

_COMPILERS = ("precast", "triton", "torch", "tilelang", "tvm", "tvm_ffi")
_PACKAGE_FINDERS = ("importlib.metadata", "importlib_metadata", "pkg_resources")
_LARGEST_COMPARED_BYTES = 64 << 20


class Caller(enum.Enum):
    COMPILER = enum.auto()
    PACKAGE = enum.auto()
    USER = enum.auto()


def digest_of(path: str) -> bytes | None:
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_COMPARED_BYTES:
            return None
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).digest()
    except OSError:
        return None


class Callers:
    def __init__(self, observer: Observer, places: Places, variables: Iterable[str]) -> None:
        self._observer = observer
        self._places = places
        self.watched_variables = frozenset(variables)
        self.clear()

    def clear(self) -> None:
        self.variables: dict[Caller, set[str]] = {caller: set() for caller in Caller}
        self.opened_by_user: set[str] = set()  # only among the system's files
        self.libraries: set[str] = set()  # the loader opens these without the C library
        self.searched_for_packages: set[str] = set()
        self.listed: set[str] = set()  # for any other reason
        self.before_writing: dict[str, bytes | None] = {}

    def install(self) -> None:
        note, watched = self._note_variables, self.watched_variables

        class Environment(os._Environ[str]):
            def __getitem__(self, name: str) -> str:
                if isinstance(name, str | bytes) and os.fsdecode(name) in watched:
                    is_of_all = sys._getframe(1).f_code.co_name in ("__iter__", "copy")
                    note([os.fsdecode(name)], is_of_all)
                return super().__getitem__(name)

            def __iter__(self) -> Iterator[str]:
                note(watched, True)
                return super().__iter__()

        os.environ.__class__ = Environment
        os.environb.__class__ = Environment  # type: ignore[assignment]
        sys.addaudithook(self._audit)

    def _note_variables(self, names: Iterable[str], is_of_all: bool) -> None:
        caller = self._caller()
        # A package, such as tqdm, goes through all of them only to find its own.
        if caller is Caller.USER or not is_of_all:
            self.variables[caller].update(names)

    def _caller(self) -> Caller:
        """The nearest code on the stack that is not Python's own."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            module, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
            is_standard = file.startswith("<frozen ") or self._places.is_standard(file)
            if module.startswith("precast.base.inputs.") or (
                is_standard and frame.f_code.co_name != "<module>"
            ):
                frame = frame.f_back
            elif is_standard or module.partition(".")[0] in _COMPILERS:
                break
            else:
                return Caller.PACKAGE if self._places.of(file) is Place.INSTALLED else Caller.USER
        return Caller.COMPILER

    def _audit(self, event: str, arguments: tuple[object, ...]) -> None:
        if event == "open":
            self._note_open(_path_in(arguments[0]), cast(int, arguments[2]))
        elif event == "os.rename":
            self._note_open(_path_in(arguments[1]), os.O_WRONLY)
        elif event in ("os.listdir", "os.scandir"):
            is_search = str(sys._getframe(1).f_globals.get("__name__")).startswith(_PACKAGE_FINDERS)
            folders = self.searched_for_packages if is_search else self.listed
            folders.add(_path_in("." if arguments[0] is None else arguments[0]))
        elif event in ("subprocess.Popen", "os.system", "os.posix_spawn"):
            # A shell reads its variables without getenv.
            if self._caller() is Caller.USER:
                self.variables[Caller.PACKAGE].update(self.watched_variables)
        elif event == "ctypes.dlopen" and "/" in str(arguments[0]):
            path = _path_in(arguments[0])
            if path and self._caller() is Caller.USER:
                self.libraries.add(path)

    def _note_open(self, path: str, flags: int) -> None:
        place = self._places.of(path) if path else Place.IGNORED
        if place is Place.SYSTEM and self._caller() is Caller.USER:
            self.opened_by_user.add(path)
        is_written = flags & os.O_ACCMODE != os.O_RDONLY
        if is_written and place in (Place.PROJECT, Place.ELSEWHERE):
            with self._observer:
                if path not in self.before_writing:
                    self.before_writing[path] = digest_of(path)


def _path_in(argument: object) -> str:
    """Empty for a descriptor."""
    is_path = isinstance(argument, str | bytes | os.PathLike)
    return whole_path(os.fsdecode(argument)) if is_path else ""  # type: ignore[arg-type]
