"""The messages of TileLang's jobs.

In expressions, a program's parameters are called p0, p1... and its temporaries t0, t1...
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from precast.messages import nvcc, trace
from precast.messages.codec import Index, Int32, UInt32
from precast.messages.common import Constants, Reference, Target


@dataclass
class DeclaredProgram:
    source: Reference
    target: Target
    constants: Constants
    config: Constants | None = None  # the one autotune configuration to use
    # The integers in `signature`. A factory gets a dynamic size for each one that it needs.
    sizes: list[str] = field(default_factory=list)


@dataclass
class ListConfigs(DeclaredProgram):
    """The reply is `Configs`."""

    job: ClassVar = "tilelang.configs"


@dataclass
class Describe(DeclaredProgram):
    """The reply is an `Interface`."""

    job: ClassVar = "tilelang.describe"


@dataclass
class Lower(DeclaredProgram):
    """The reply is a `LoweredProgram`, with its interface."""

    job: ClassVar = "tilelang.lower"


@dataclass
class CallDetails:
    """The `details` of a traced call."""

    program: Index  # an index into the distinct programs that the function calls


@dataclass
class LowerTraced:
    """Runs the function again to find the program. The reply is a `LoweredProgram`."""

    job: ClassVar = "tilelang.lower_traced"
    source: Reference
    target: Target
    request: trace.Request
    program: Index


@dataclass
class Parameter:
    name: str
    type: str
    is_pointer: bool
    is_written: bool
    is_loosely_typed: bool
    note: str


@dataclass
class Interface:
    parameters: list[Parameter]
    constants: list[str]  # the names of the constants that the program accepts


@dataclass
class TensorMap:
    shape: list[str]
    stride_bytes: list[str]
    box: list[UInt32]
    data_type: Int32
    swizzle: Int32
    fill: Int32


@dataclass
class Argument:
    name: str
    value: str
    type: str = "u8"
    alignment: int | None = None  # given for a pointer, and for a tensor map's base
    tensor_map: TensorMap | None = None


@dataclass
class Launch:
    function: str
    arguments: list[Argument]
    assumptions: list[str]
    grid: list[str]
    block: list[UInt32]
    cluster: list[UInt32]
    shared_bytes: UInt32
    is_cooperative: bool
    is_dependent_launch: bool


@dataclass
class LoweredProgram:
    launches: list[Launch]
    temporaries: list[str]  # their sizes in bytes
    code: nvcc.Source
    generators: list[str]
    interface: Interface | None = None
