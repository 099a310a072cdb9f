"""TileLang, as the worker sees it. Importing this does not import TileLang."""

import contextlib
import importlib
import sys

from precast.base.language import CallRecorder, Language
from precast.base.releases import Release
from precast.messages import trace

RELEASE = Release("TileLang", "tilelang", "tilelang", "0.1.13")
_RECORDER = "precast.languages.tilelang.recorder"


def _load() -> None:
    # Code that only tries it may do without. Code that needs it meets the failure again.
    with contextlib.suppress(Exception):
        for module in ("jobs", "programs"):
            importlib.import_module(f"precast.languages.tilelang.{module}")
        importlib.import_module("precast.languages.tilelang.capture").install()
        importlib.import_module(_RECORDER)


def make_recorder(request: trace.Request) -> CallRecorder:
    """If TileLang could not be imported, there is nothing to record."""
    if _RECORDER not in sys.modules:
        return CallRecorder(request)
    from precast.languages.tilelang.recorder import ProgramRecorder

    return ProgramRecorder(request)


LANGUAGE = Language(
    name="tilelang",
    jobs={
        "tilelang.configs": "precast.languages.tilelang.jobs:list_configs",
        "tilelang.describe": "precast.languages.tilelang.jobs:describe",
        "tilelang.lower": "precast.languages.tilelang.jobs:lower",
        "tilelang.lower_traced": "precast.languages.tilelang.jobs:lower_traced",
    },
    recorder="precast.languages.tilelang.language:make_recorder",
    package="tilelang",
    load=_load,
    requirement=RELEASE.requirement,
    examine=lambda: [RELEASE.examine()],
)
