"""The job that compiles CUDA C++ which a language has generated. The tool runs it, not Python."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar


@dataclass
class Executable:
    """The nvcc that the tool has found. The job runs this one, on whichever machine it is."""

    program: str  # empty if there is none
    variables: dict[str, str]  # those of the environment that change what it does


@dataclass
class Source:
    text: str
    flags: list[str]
    include_folders: list[str]
    library_folders: list[str] = field(default_factory=list)  # the headers of installed packages


@dataclass
class Compile:
    """The reply is an `Image`."""

    job: ClassVar = "nvcc.compile"
    code: Source
    architecture: str
    nvcc: Executable
