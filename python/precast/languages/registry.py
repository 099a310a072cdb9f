"""Every language that has a Python side. Each is the `LANGUAGE` of its folder's language.py."""

import importlib

from precast.base.language import Language

_NAMES = [
    "triton",
    "tilelang",
    "helion",
    "cutile",
]

LANGUAGES: list[Language] = [
    importlib.import_module(f"precast.languages.{name}.language").LANGUAGE for name in _NAMES
]
