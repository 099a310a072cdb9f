"""The jobs that find sources in installed packages, for the lock."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar


@dataclass
class Identify:
    """Asks which package each file belongs to. The reply is `Identified`."""

    job: ClassVar = "packages.identify"
    paths: list[str]


@dataclass
class File:
    package: str
    version: str
    path: str  # as it is imported


@dataclass
class Identified:
    files: dict[str, File]  # by absolute path; a file of no package is left out


@dataclass
class Locate:
    """Asks where the files of packages are on this machine. The reply is `Located`."""

    job: ClassVar = "packages.locate"
    packages: dict[str, list[str]]  # the files of each, as they are imported


@dataclass
class Package:
    version: str
    files: dict[str, str]  # the absolute path of each file that was found


@dataclass
class Located:
    packages: dict[str, Package]
