"""The one release of TileLang whose internals Precast knows. This does not import it."""

import sys

from precast.base.failures import Failure, missing_package
from precast.messages.worker import PackageStatus

SUPPORTED = "0.1.13"
_FIX = f"pip install tilelang=={SUPPORTED}"


def installed() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("tilelang")
    except metadata.PackageNotFoundError:
        return None


def _is_supported(version: str) -> bool:
    return version.partition("+")[0] == SUPPORTED


def examine_installation() -> PackageStatus:
    version = installed()
    if version is None:
        return PackageStatus(
            "tilelang", False, False, "not installed", f"only TileLang kernels need it: {_FIX}"
        )
    if not _is_supported(version):
        return PackageStatus("tilelang", False, False, f"{version} is not supported", _FIX)
    return PackageStatus("tilelang", False, True, version)


def require() -> None:
    version = installed()
    if version is None:
        raise missing_package("tilelang")
    if not _is_supported(version):
        message = f"{sys.executable} has TileLang {version}, and Precast needs {SUPPORTED}"
        raise Failure("missing_package", message, hint=_FIX)
