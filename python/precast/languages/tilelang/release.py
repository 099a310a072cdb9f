"""The one release of TileLang whose internals Precast knows. This does not import it."""

import sys

from precast.base.failures import Failure, missing_package

SUPPORTED = "0.1.13"
_MEND = f"pip install tilelang=={SUPPORTED}"


def installed() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("tilelang")
    except metadata.PackageNotFoundError:
        return None


def _is_supported(version: str) -> bool:
    return version.partition("+")[0] == SUPPORTED


def examine_installation() -> tuple[str, bool, str, str]:
    version = installed()
    if version is None:
        return "tilelang", False, "not installed", f"only TileLang kernels need it: {_MEND}"
    if not _is_supported(version):
        return "tilelang", False, f"{version} is not supported", _MEND
    return "tilelang", True, version, ""


def require() -> None:
    version = installed()
    if version is None:
        raise missing_package("tilelang")
    if not _is_supported(version):
        message = f"{sys.executable} has TileLang {version}, and Precast needs {SUPPORTED}"
        raise Failure("missing_package", message, hint=_MEND)
