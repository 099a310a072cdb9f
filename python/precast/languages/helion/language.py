"""Helion, as the worker sees it. Importing this does not import Helion.

Helion has no job of its own. Its recorder runs the host function that Helion generates, and the
launches in that are ordinary Triton launches.
"""

import contextlib
import importlib
import sys

from precast.base.language import CallRecorder, Language
from precast.base.releases import Release
from precast.messages import trace

RELEASE = Release("Helion", "helion", "helion", "1.4.0")
# Helion's compiler imports these when it first runs, which would otherwise slow every trace.
_LAZY_MODULES = (
    "helion._compiler.device_ir",
    "helion._compiler.tile_dispatch",
    "sympy.tensor.tensor",
)


def _load() -> None:
    # Code that only tries it may do without. Code that needs it meets the failure again.
    with contextlib.suppress(Exception):
        for module in (
            "precast.languages.helion.recorder",
            "precast.languages.helion.calls",
            *_LAZY_MODULES,
        ):
            importlib.import_module(module)


def make_recorder(request: trace.Request) -> CallRecorder:
    """If Helion could not be imported, there is nothing to record."""
    if "helion" not in sys.modules:
        return CallRecorder(request)
    from precast.languages.helion.recorder import KernelRecorder

    return KernelRecorder(request)


def _prepare_original(device: str) -> None:
    if RELEASE.examine().is_present:
        from precast.languages.helion import originals

        originals.install(device)


LANGUAGE = Language(
    name="helion",
    recorder="precast.languages.helion.language:make_recorder",
    package=RELEASE.module,
    load=_load,
    examine=lambda: [RELEASE.examine()],
    requirement=RELEASE.requirement,
    prepare_original=_prepare_original,
)
