"""The one release of a language's package whose internals Precast knows. This imports none."""

import sys
from dataclasses import dataclass

from precast.base.failures import Failure, missing_package
from precast.messages.worker import PackageStatus


@dataclass(frozen=True)
class Release:
    title: str  # for messages, such as "TileLang"
    distribution: str  # its name for pip
    module: str
    version: str

    @property
    def requirement(self) -> str:
        return f"{self.distribution}=={self.version}"

    def installed(self) -> str | None:
        from importlib import metadata

        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return None

    def _is_supported(self, version: str) -> bool:
        return version.partition("+")[0] == self.version

    def examine(self) -> PackageStatus:
        name, version, fix = self.distribution, self.installed(), f"pip install {self.requirement}"
        if version is None:
            hint = f"only {self.title} kernels need it: {fix}"
            return PackageStatus(name, False, False, "not installed", hint)
        if not self._is_supported(version):
            return PackageStatus(name, False, False, f"{version} is not supported", fix)
        return PackageStatus(name, False, True, version)

    def require(self) -> None:
        version = self.installed()
        if version is None:
            raise missing_package(self.module)
        if not self._is_supported(version):
            message = (
                f"{sys.executable} has {self.title} {version}, and Precast needs {self.version}"
            )
            raise Failure("missing_package", message, hint=f"pip install {self.requirement}")
