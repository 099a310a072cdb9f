"""Finds cuTile's compiler, where cuTile itself looks for it."""

import re

from cuda.tile import _compile

from precast.base.failures import Failure
from precast.messages.worker import PackageStatus

_FIX = (
    "it comes with CUDA 13.1 and later; or run `pip install --target FOLDER "
    '"cuda-toolkit[tileiras,nvcc,nvvm]==13.5.1"` and add FOLDER/nvidia/cu13/bin to the end of PATH'
)


def release() -> str:
    """Such as "13.5.79". Raises Failure if there is no compiler that runs."""
    try:
        found = re.search(r"\bV(\d+(?:\.\d+)+)", _compile._get_compiler_version_string() or "")
    except FileNotFoundError:
        message = "cuTile kernels need NVIDIA's compiler tileiras, and it was not found"
        raise Failure("missing_package", message, hint=_FIX) from None
    if found is None:
        message = f"`{_compile._find_compiler_bin().path} --version` names no release"
        raise Failure("missing_package", message, hint=_FIX)
    return found[1]


def examine() -> PackageStatus:
    try:
        detail = f"{release()} ({_compile._find_compiler_bin().path})"
    except Failure:
        hint = f"only cuTile kernels need it: {_FIX}"
        return PackageStatus("tileiras", False, False, "not found", hint)
    return PackageStatus("tileiras", False, True, detail)
