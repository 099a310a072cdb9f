"""The messages of the job that compiles a __global__ function."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from precast.messages import nvcc
from precast.messages.common import Constants, Image


@dataclass
class Compile:
    """The reply is a `CompiledKernel`."""

    job: ClassVar = "cuda.compile"
    compile: nvcc.Compile
    name: str
    constants: Constants


@dataclass
class Parameter:
    name: str
    type: str | None  # None if a signature cannot express the type
    is_pointer: bool
    is_const: bool
    alignment: int


@dataclass
class CompiledKernel:
    function: str
    parameters: list[Parameter]
    template_parameters: list[str]
    image: Image
