"""Works out the inputs of imports.

Python lists each folder of the search path, and tries names that hold its own version. As inputs,
those would make any new file a miss, and tie a lock to one interpreter. So the observer is paused
during a search, and the files that would change its outcome are worked out here.
"""

import importlib.util
import io
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    FileFinder,
    ModuleSpec,
    PathFinder,
    SourceFileLoader,
)
from types import CodeType, ModuleType

from precast.base.inputs.observer import Observer
from precast.base.inputs.places import Place, Places, whole_path


class Imports:
    def __init__(self, observer: Observer, places: Places) -> None:
        self._observer = observer
        self._places = places
        self._loaded: set[str] = set()
        self._searches: set[tuple[str, tuple[str, ...], str]] = set()
        self._known_modules: set[str] = set()

    def install(self, before_import: Callable[[str], None]) -> None:
        load, search = SourceFileLoader.get_code, PathFinder.find_spec
        search_folder = FileFinder.find_spec

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            before_import(name)
            path = whole_path(os.fspath(loader.path))
            self._loaded.add(path)
            if not self._places.has_bytecode(path):
                return _compile_afresh(loader, path)
            with self._observer:
                return load(loader, name)

        def find_spec(
            name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
        ) -> ModuleSpec | None:
            with self._observer:
                spec = search(name, path, target)
                entries = sys.path if path is None else path
                folders = tuple(whole_path(entry) for entry in entries if isinstance(entry, str))
            found = whole_path(spec.origin) if spec and spec.origin else ""
            self._searches.add((name.rpartition(".")[2], folders, found))
            return spec

        def find_in_folder(
            finder: FileFinder, name: str, target: ModuleType | None = None
        ) -> ModuleSpec | None:
            with self._observer:  # a namespace package searches again by itself
                return search_folder(finder, name, target)

        setattr(SourceFileLoader, "get_code", get_code)  # noqa: B010
        setattr(PathFinder, "find_spec", staticmethod(find_spec))  # noqa: B010
        setattr(FileFinder, "find_spec", find_in_folder)  # noqa: B010

    def take(self) -> set[tuple[str, str]]:
        """Each aspect and path since the last call. `compiled` is an absent extension module."""
        for name in sys.modules.keys() - self._known_modules:
            # Not getattr, which makes lazy modules import more.
            path = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if isinstance(path, str):
                self._loaded.add(whole_path(path))
        self._known_modules = set(sys.modules)
        inputs = {("read", path) for path in self._loaded if os.path.isfile(path)}
        inputs.update(entry for search in self._searches for entry in self._inputs_of(*search))
        self._loaded, self._searches = set(), set()
        return inputs

    def _inputs_of(
        self, leaf: str, folders: tuple[str, ...], found: str
    ) -> Iterator[tuple[str, str]]:
        for folder in folders:
            base = os.path.join(folder, leaf)
            is_settled = base.startswith(self._places.tool) or (
                found and base.startswith(self._places.packages)
            )
            if not (is_settled or self._places.is_standard(base)):
                yield from self._candidates(folder, base, is_found=bool(found))
            if found.startswith((base + ".", base + os.sep)):
                yield "presence", found
                return

    def _candidates(self, folder: str, base: str, is_found: bool) -> Iterator[tuple[str, str]]:
        if not os.path.isdir(folder):  # it is missing, or is a zip file
            yield "read" if os.path.isfile(folder) else "absent", folder
            return
        for candidate in (os.path.join(base, "__init__.py"), base + ".py"):
            if os.path.exists(candidate):
                return
            yield "absent", candidate
        if not is_found:  # even a bare folder would do, as a namespace package
            yield "presence" if os.path.exists(base) else "absent", base
            if self._places.of(base) is Place.PROJECT:
                yield from (("compiled", base + suffix) for suffix in EXTENSION_SUFFIXES)


def _compile_afresh(loader: SourceFileLoader, path: str) -> CodeType:
    """Bytecode is judged by whole seconds and size, which a quick edit can leave unchanged."""
    data = loader.get_data(path)
    code = loader.source_to_code(data, path)
    # Triton reads a kernel's source again later. Make that the text that was run.
    lines = io.StringIO(importlib.util.decode_source(data)).readlines()
    if lines and not lines[-1].endswith("\n"):
        lines[-1] += "\n"
    linecache.cache[path] = (len(data), None, lines, path)
    return code
