"""cuTile, as the worker sees it. Importing this does not import cuTile."""

import contextlib
import importlib
import sys

from precast.base.language import CallRecorder, Language
from precast.base.releases import Release
from precast.messages import trace
from precast.messages.worker import PackageStatus

RELEASE = Release("cuTile", "cuda-tile", "cuda.tile", "1.9.0")
_LAUNCHES = "precast.languages.cutile.launches"


def _load() -> None:
    # Code that only tries it may do without. Code that needs it meets the failure again.
    with contextlib.suppress(Exception):
        importlib.import_module(_LAUNCHES).install()
        importlib.import_module("precast.languages.cutile.compiler")


def make_recorder(request: trace.Request) -> CallRecorder:
    """If cuTile could not be imported, there is nothing to record."""
    if _LAUNCHES not in sys.modules:
        return CallRecorder(request)
    from precast.languages.cutile.recorder import LaunchRecorder

    return LaunchRecorder(request)


def _examine() -> list[PackageStatus]:
    package = RELEASE.examine()
    if not package.is_present:
        return [package]
    try:
        from precast.languages.cutile import tileiras
    except ImportError as error:
        fix = f"pip install --force-reinstall {RELEASE.requirement}"
        return [PackageStatus(package.name, False, False, str(error), fix)]
    return [package, tileiras.examine()]


LANGUAGE = Language(
    name="cutile",
    jobs={
        "cutile.describe": "precast.languages.cutile.jobs:describe",
        "cutile.compile": "precast.languages.cutile.jobs:compile_kernel",
    },
    recorder="precast.languages.cutile.language:make_recorder",
    package=RELEASE.module,
    load=_load,
    examine=_examine,
    requirement=RELEASE.requirement,
    needs_torch=False,
)
