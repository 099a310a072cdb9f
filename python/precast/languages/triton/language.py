"""Triton, as the worker sees it. Importing this does not import Triton."""

import importlib

from precast.base.language import Language
from precast.messages.worker import PackageStatus


def _load() -> None:
    from precast.languages.triton import versions

    # Imported here so that no job pays for it, and no user's file can shadow what they import.
    for job in ("describe", "compile", "useful_hints"):
        importlib.import_module(f"precast.languages.triton.{job}")
    versions.warm_up()


def _examine() -> list[PackageStatus]:
    try:
        from precast.languages.triton import versions

        return versions.examine_installation()
    except ImportError as error:
        hint = "pip install triton==3.6.0, or set PRECAST_PYTHON to a Python that has it"
        return [PackageStatus("triton", True, False, str(error), hint)]


LANGUAGE = Language(
    name="triton",
    jobs={
        "triton.describe": "precast.languages.triton.describe:describe_kernel",
        "triton.configs": "precast.languages.triton.describe:list_configs",
        "triton.compile": "precast.languages.triton.compile:compile_kernel",
        "triton.hints": "precast.languages.triton.useful_hints:find_useful_hints",
    },
    recorder="precast.languages.triton.recorder:LaunchRecorder",
    load=_load,
    examine=_examine,
)
