"""Tells when a module has been imported, without importing it earlier than the script does."""

import os
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import FrameType, ModuleType

from precast.messages.common import Reference

# The folders that any script would import from. Python adds the script's own folder later.
_USUAL_FOLDERS = {os.path.realpath(folder) for folder in sys.path}


def after_each_import(callback: Callable[[ModuleType], None]) -> None:
    run = SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        run(loader, module)
        callback(module)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign,assignment]


def is_module_of(reference: Reference, module: ModuleType) -> bool:
    if not reference.file:
        return getattr(module.__spec__, "name", None) == reference.module
    path = vars(module).get("__file__")
    has_same_name = isinstance(path, str) and path.endswith(os.path.basename(reference.file))
    return has_same_name and os.path.realpath(str(path)) == os.path.realpath(reference.file)


def may_be_in_script(reference: Reference) -> bool:
    """Returns whether the command line names the file or the module that has this function."""
    if not reference.file:
        return reference.module in sys.orig_argv
    name = os.path.basename(reference.file)
    return any(word.endswith(name) or word == name.removesuffix(".py") for word in sys.orig_argv)


def after_each_line_of_script(is_done: Callable[[ModuleType], bool]) -> None:
    """The script itself is never imported, and it calls its functions before it ends."""

    def on_line(frame: FrameType, event: str, argument: object) -> object:
        if is_done(sys.modules["__main__"]):
            sys.settrace(None)
            return None
        return on_line

    def on_call(frame: FrameType, event: str, argument: object) -> object:
        is_script = frame.f_globals.get("__name__") == "__main__"
        return on_line if is_script and frame.f_code.co_name == "<module>" else None

    sys.settrace(on_call)  # type: ignore[arg-type]


def unusual_folder_of(module: ModuleType) -> str:
    """The folder to add to the path so that another process can import the module, if any."""
    path, spec = vars(module).get("__file__"), module.__spec__
    if not isinstance(path, str) or spec is None:
        return ""
    folder = os.path.abspath(path)
    for _ in range(spec.name.count(".") + 1 + (spec.submodule_search_locations is not None)):
        folder = os.path.dirname(folder)
    folder = os.path.realpath(folder)
    is_searched = any(os.path.realpath(each) == folder for each in sys.path)
    return folder if is_searched and folder not in _USUAL_FOLDERS else ""
