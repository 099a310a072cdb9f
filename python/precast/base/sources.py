"""Finds the Python object that a manifest names."""

import ast
import hashlib
import importlib
import importlib.util
import linecache
import os
import sys
from pathlib import Path
from types import FunctionType, ModuleType

from precast.base.failures import missing_package, unknown_name
from precast.base.user_values import UserValue
from precast.messages.common import Reference

_GENERATED_TEXT = "__generated_text__"
_loaded_files: dict[Path, ModuleType] = {}


def import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not error.name or not (name + ".").startswith(error.name + "."):
            raise
        parent, _, leaf = error.name.rpartition(".")
        if not parent:
            raise missing_package(leaf, is_source=True) from None
        import pkgutil

        known = [m.name for m in pkgutil.iter_modules(getattr(sys.modules[parent], "__path__", []))]
        message = f"`{parent}` has no module `{leaf}`"
        raise unknown_name(message, leaf, known) from None


def import_file(name: str) -> ModuleType:
    path = Path(os.path.abspath(name))
    if path not in _loaded_files:
        _loaded_files[path] = _load_file(path)
    return _loaded_files[path]


def forget_files() -> None:
    """Makes `import_file` import each file again when it is next asked for."""
    _loaded_files.clear()


def _is_package(folder: Path) -> bool:
    # `is_file` would call `stat`, which makes the size of a file that may never be imported a cache
    # input.
    return os.access(folder / "__init__.py", os.F_OK)


def _load_file(path: Path) -> ModuleType:
    root = path.parent
    while _is_package(root) and root != root.parent:
        root = root.parent
    parts = path.relative_to(root).with_suffix("").parts
    # Import the package only if the file needs it, because `__init__.py` may import far more.
    if len(parts) > 1 and _imports_own_package(path, parts[0]):
        sys.path.insert(0, str(root))
        return importlib.import_module(".".join(parts).removesuffix(".__init__"))

    sys.path.insert(0, str(path.parent))
    if getattr(sys.modules.get(path.stem), "__file__", None) == str(path):
        return sys.modules[path.stem]
    name = path.stem
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _imports_own_package(path: Path, package: str) -> bool:
    for node in ast.walk(ast.parse(path.read_bytes(), str(path))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            names = [package if node.level > 0 else node.module or ""]
        if any(name.partition(".")[0] == package for name in names):
            return True
    return False


def run_generated(text: str) -> dict[str, UserValue]:
    """Runs a module that one language has written in another, and returns its globals."""
    name = f"generated_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    path = f"<{name}>"
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    scope = {"__name__": name, _GENERATED_TEXT: text}
    exec(compile(text, path, "exec", dont_inherit=True), scope)
    return scope


def generated_text_of(function: FunctionType) -> str | None:
    """The text of the function's module, if `run_generated` has defined it."""
    text: str | None = function.__globals__.get(_GENERATED_TEXT)
    return text


def module_of(reference: Reference) -> ModuleType:
    return import_file(reference.file) if reference.file else import_module(reference.module)


def resolve(reference: Reference) -> UserValue:
    found: UserValue = module_of(reference)
    for name in reference.name.split("."):
        if not hasattr(found, name):
            known = [attribute for attribute in dir(found) if not attribute.startswith("__")]
            raise unknown_name(f"{reference.file or reference.module} has no `{name}`", name, known)
        found = getattr(found, name)
    return found
