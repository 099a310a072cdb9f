"""The messages of the job that compiles a __global__ function."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

from precast.messages import nvcc
from precast.messages.codec import UInt32
from precast.messages.common import Constants, Image


@dataclass
class Shape:
    """A parameter, a field or an array's element, with the parts that `bind` gives it."""

    name: str  # empty for an element
    items: list[Shape]


@dataclass
class Compile:
    """The reply is a `CompiledKernel`."""

    job: ClassVar = "cuda.compile"
    compile: nvcc.Compile
    name: str
    constants: Constants
    structs: list[Shape]


@dataclass
class Parameter:
    name: str
    type: str | None  # None if a signature cannot express the type
    is_pointer: bool
    is_const: bool
    alignment: int


LayoutKind = Literal["missing", "array", "record", "scalar"]


@dataclass
class Layout:
    """What the compiler says about a `Shape`."""

    kind: LayoutKind
    offset: UInt32  # in the struct or array that holds it
    bytes: UInt32
    alignment: UInt32
    length: UInt32  # of an array
    value: Parameter
    is_whole: bool  # it has no fields but `items`
    items: list[Layout]


@dataclass
class CompiledKernel:
    function: str
    parameters: list[Parameter]
    template_parameters: list[str]
    image: Image
    structs: list[Layout]
