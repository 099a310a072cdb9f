"""Tells the project's paths from installed and system paths, and writes them for the tool."""

import enum
import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

_TOOL_FOLDER = str(Path(os.path.abspath(__file__)).parents[3])
_NOT_FILES = ("/proc/", "/sys/", "/dev/", "/run/")
_SYSTEM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share", "etc")
_GPU_TOOLKITS = ("/usr/local/cuda", "/opt/cuda", "/opt/rocm", "/opt/nvidia")


class Place(enum.Enum):
    IGNORED = enum.auto()  # temporary files, the kernel's files, and Python's standard library
    INSTALLED = enum.auto()  # packages, the interpreter and Precast
    PROJECT = enum.auto()  # also the folders that the manifest or PYTHONPATH names
    SYSTEM = enum.auto()  # where libraries look for programs, drivers and settings
    ELSEWHERE = enum.auto()


def whole_path(path: str) -> str:
    """Unlike `abspath`, it keeps `..`, which after a link leads to the parent of its target."""
    whole = path if path.startswith("/") else os.path.join(os.getcwd(), path)
    if "/." not in whole and "//" not in whole and not whole.endswith("/"):
        return whole
    return "/" + "/".join(part for part in whole.split("/") if part not in ("", "."))


def _folders(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(os.path.join(os.path.abspath(path), "") for path in paths)


def _with_real_paths(folders: tuple[str, ...]) -> tuple[str, ...]:
    return folders + _folders(map(os.path.realpath, folders))


class Places:
    def __init__(self, scratch: list[str]) -> None:
        self._project = os.path.join(os.getcwd(), "")
        self.interpreter = os.path.realpath(sys.executable)
        self.packages = _folders([*site.getsitepackages(), site.getusersitepackages()])
        library = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
        archive = "python{}{}.zip".format(*sys.version_info)
        library += [folder for folder in sys.path if os.path.basename(folder) == archive]
        self._library = _with_real_paths(_folders(library))
        self._scratch = _with_real_paths(_folders(scratch))
        # What the interpreter finds by itself is the same for every copy of the project.
        self.tool = _with_real_paths(_folders([_TOOL_FOLDER]))
        self._installed = self.packages + self.tool + _folders([self.interpreter])
        self._behind_links = _with_real_paths(self._installed)
        self._fixed = self._installed + _folders(filter(None, sys.path))
        self._own: tuple[str, ...] = (self._project,)
        prefixes = {"/", "/usr", "/usr/local", sys.prefix, sys.base_prefix}
        system = _folders(os.path.join(p, name) for p in prefixes for name in _SYSTEM_FOLDERS)
        system += _folders([os.path.join(sys.prefix, "pyvenv.cfg")])
        self._system = tuple(f for f in system if not self._project.startswith(f)) + _GPU_TOOLKITS
        self._environment = tuple(f for f in system if f.startswith(_folders([sys.prefix])))
        searched = (os.environ.get(name, "").split(":") for name in ("PATH", "LD_LIBRARY_PATH"))
        self._searched = {os.path.abspath(folder) for path in searched for folder in path}
        self._home = os.path.join(os.path.expanduser("~"), "")

    def add_folder(self, written: str) -> None:
        """One that the manifest names. If it does so relatively, it moves with the project."""
        if os.path.isabs(written):
            self._fixed += _folders([written])
        else:
            self._own += _folders([written])

    def of(self, path: str) -> Place:
        inside = path + "/"
        if inside.startswith(self._scratch) or self.is_standard(path):
            return Place.IGNORED
        if inside.startswith(self._installed):
            return Place.INSTALLED
        # A virtual environment may lie inside the project.
        is_of_python = inside.startswith(self._environment) and inside.startswith(self._system)
        if is_of_python or "/.git/" in inside:
            return Place.SYSTEM
        if inside.startswith(self._own + self._fixed):
            return Place.PROJECT
        if inside.startswith(_NOT_FILES):
            return Place.IGNORED
        is_searched = path in self._searched or os.path.dirname(path) in self._searched
        if is_searched or inside.startswith(self._system + self._behind_links):
            return Place.SYSTEM
        return Place.ELSEWHERE

    def is_standard(self, path: str) -> bool:
        inside = path + "/"
        return inside.startswith(self._library) and not inside.startswith(self._behind_links)

    def has_bytecode(self, path: str) -> bool:
        """Whether a module is one that nobody edits, so that its bytecode can be trusted."""
        return path.startswith(self.packages + self._library)

    def is_on_the_way(self, path: str) -> bool:
        """Whether it is a folder above the project, Python or the temporary files."""
        ends = (self._project, *self._behind_links, *self._library, *self._scratch)
        return any(end.startswith(os.path.join(path, "")) for end in ends)

    def is_home_setting(self, path: str) -> bool:
        return path.startswith(self._home + ".") or path + "/" == self._home

    def spell(self, paths: Iterable[str]) -> list[str]:
        """The project's own files are relative, so that a copy of it finds the same results."""
        spellings = set()
        for path in paths:
            inside = path + "/"
            in_project, is_fixed = inside.startswith(self._own), inside.startswith(self._fixed)
            if is_fixed or not in_project:
                spellings.add(path)
            # Outside the project it may have been reached either way, so both must stay the same.
            if not is_fixed or (in_project and not inside.startswith(self._installed)):
                start, climb, rest = inside.partition("/../")
                relative = os.path.relpath(start or "/", self._project) + climb + rest
                spellings.add(relative.removeprefix("./").removesuffix("/"))
        return sorted(spellings)

    def spell_local(self, paths: Iterable[str]) -> list[str]:
        own = {path for path in paths if self.of(path) is Place.PROJECT}
        return sorted({*paths} - own) + self.spell(own)
