"""The job that compiles CUDA C++ which a language has generated. The tool runs it, not Python."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from precast.messages.codec import JsonValue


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
    nvcc: JsonValue  # identifies the compiler, for the cache key
