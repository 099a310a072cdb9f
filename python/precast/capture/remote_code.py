"""Imports the Python files that come with a model of transformers."""

import importlib
import sys
import tempfile
import types
from pathlib import Path

from precast.base.failures import Failure
from precast.base.user_values import UserValue

_PACKAGE = "remote_code"


def find_class(entry: str, code: dict[str, str]) -> UserValue:
    """`entry` is a value of the config's `auto_map`, such as "modeling_net.Net"."""
    module, _, name = entry.rpartition(".")
    if f"{module}.py" not in code:
        raise Failure(
            "refused",
            f"the config names `{entry}`, which is not in the files that come with the model",
            "code from elsewhere is never run; put the class into your project, and use `python`",
        )
    if _PACKAGE not in sys.modules:
        # transformers reads the source of a model's class, so the files must exist.
        folder = Path(tempfile.mkdtemp())
        for file, text in code.items():
            (folder / Path(file).name).write_text(text, encoding="utf-8")
        sys.modules[_PACKAGE] = types.ModuleType(_PACKAGE)
        sys.modules[_PACKAGE].__path__ = [str(folder)]
    return getattr(importlib.import_module(f"{_PACKAGE}.{module}"), name)
