"""The messages of cuTile's jobs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from precast.messages import trace
from precast.messages.codec import Index
from precast.messages.common import ConstantArgument, Constants, Image, Reference, Target


@dataclass
class Describe:
    """The reply is a `Description`."""

    job: ClassVar = "cutile.describe"
    source: Reference
    target: Target


@dataclass
class Parameter:
    name: str
    is_constant: bool


@dataclass
class Description:
    parameters: list[Parameter]
    options: list[str]  # the names that `Compile.options` may have


@dataclass
class Extent:
    """What the binary may assume about one size or stride."""

    value: int | None = None
    is_multiple_of_16: bool = False


@dataclass
class ArrayType:
    element_type: str
    is_aligned: bool
    shape: list[Extent]
    strides: list[Extent]
    alias_group: str  # arrays of different groups never overlap
    may_overlap_itself: bool


@dataclass
class ScalarType:
    type: str


@dataclass
class TupleType:
    items: list[ArgumentType]


ArgumentType = ConstantArgument | ArrayType | ScalarType | TupleType


@dataclass
class LaunchDetails:
    """The `details` of a traced call.

    Among its arguments, an array is a named tuple of the fields `base`, `shape`, `strides`,
    `alias_group` and `may_overlap_itself`.
    """

    identity: str  # a hash of the kernel's code, with the values that it has captured
    launch: Index  # the number of cuTile launches before the first one of this code
    parameters: list[str]
    options: Constants
    grid: list[str]


@dataclass
class Retrace:
    request: trace.Request
    launch: Index


@dataclass
class Compile:
    """The reply is a `CompiledKernel`. With `retrace`, the source is the launching function."""

    job: ClassVar = "cutile.compile"
    source: Reference
    target: Target
    arguments: list[ArgumentType]
    options: Constants
    retrace: Retrace | None = None


@dataclass
class ArrayUse:
    index_type: str  # of its sizes and strides
    written_by: str  # the operation that writes to it, if there is one


@dataclass
class CompiledKernel:
    function: str
    image: Image
    arrays: list[ArrayUse]  # in the order of the arguments
    is_dependent_launch: bool
    has_hidden_accesses: bool
