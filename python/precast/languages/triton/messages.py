"""The messages of Triton's jobs.

The argument types of `Compile` are also stored in outlines, so their JSON must stay as it is.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from precast.messages import trace
from precast.messages.codec import Index, Int32, JsonValue, Key, UInt32
from precast.messages.common import (
    BuildWarning,
    ConstantArgument,
    Constants,
    Image,
    Place,
    Problem,
    Reference,
    Target,
)

NumberKind = Literal["bool", "int", "float"]


@dataclass
class NumberPlaceholder:
    kind: NumberKind
    expression: str


@dataclass
class PointerPlaceholder:
    element_type: str
    expression: str


@dataclass
class DescriptorPlaceholder:
    base: PointerPlaceholder
    shape: list[str]
    strides: list[str]
    block: list[int]
    pads_with_nan: bool


@dataclass
class TuplePlaceholder:
    items: list[Placeholder]
    fields: list[str]


# An argument for the decorators. A value that is known only at run time is an expression.
Placeholder = (
    ConstantArgument
    | NumberPlaceholder
    | PointerPlaceholder
    | DescriptorPlaceholder
    | TuplePlaceholder
)


@dataclass
class Call:
    arguments: dict[str, Placeholder]
    options: Constants


@dataclass
class Describe:
    """The reply is a `Description`."""

    job: ClassVar = "triton.describe"
    source: Reference
    target: Target
    skip_hooks: list[str]
    config: Constants | None  # the one autotune configuration to use
    calls: list[Call]
    at_run_time: list[str] = field(default_factory=list)


@dataclass
class Parameter:
    name: str
    is_constexpr: bool
    annotation: str  # a type such as "i64" or "*fp32", or empty
    may_specialize: bool
    may_specialize_on_alignment: bool
    is_set_by_decorator: bool = False
    default_value: ConstantArgument | None = None
    # A tl.constexpr that the manifest's `at_run_time` names. `is_constexpr` is then false.
    is_run_time_constant: bool = False


@dataclass
class ComputedValue:
    expression: str


DecoratorValue = ConstantArgument | ComputedValue


@dataclass
class Zeroed:
    name: str
    expression: str
    hook: str = ""


@dataclass
class DecoratorPath:
    """One code path through a kernel's decorators, and what they do on it."""

    conditions: list[str] = field(default_factory=list)
    # The conditions up to the first autotuner, and the configuration that each autotuner took.
    region: list[str] | None = None
    candidate: list[Index] = field(default_factory=list)
    is_pruned: bool = False
    problem: Problem | None = None
    values: dict[str, DecoratorValue] = field(default_factory=dict)
    zeroed: list[Zeroed] = field(default_factory=list)
    # The block shapes that hooks set, by descriptor.
    blocks: dict[str, list[int]] = field(default_factory=dict)


@dataclass
class Description:
    name: str
    place: Place
    parameters: list[Parameter]
    options: list[str]  # the compile options that the target's back end accepts
    warnings: list[BuildWarning]
    paths: list[list[DecoratorPath]] | None = None  # by call; None if there are no decorators


@dataclass
class ListConfigs:
    """The reply is `Configs`, with the configurations that agree with the constants."""

    job: ClassVar = "triton.configs"
    source: Reference
    target: Target
    constants: Constants


@dataclass
class ValueType:
    type: str
    is_multiple_of_16: bool


@dataclass
class DescriptorType:
    element_type: Annotated[str, Key("descriptor")]
    block: list[int]
    swizzle_bytes: int


@dataclass
class TupleType:
    items: list[ArgumentType]
    fields: list[str]


ArgumentType = ConstantArgument | ValueType | DescriptorType | TupleType


@dataclass
class GeneratedKernel:
    """Source that Precast or another language has written."""

    name: str
    text: str


@dataclass
class LaunchDetails:
    """The `details` of a traced call."""

    parameters: list[Parameter]
    options: Constants
    grid: list[str]
    # One of these three says which kernel it is.
    captured: JsonValue = None  # a description from which another process can rebuild the kernel
    generated: GeneratedKernel | None = None
    identity: str = ""  # a hash, if the kernel can be found only by running the function again


@dataclass
class Retrace:
    request: trace.Request
    position: Index


@dataclass
class Compile:
    """The reply is a `CompiledKernel`. `captured`, `generated` or `retrace` overrides `source`."""

    job: ClassVar = "triton.compile"
    source: Reference
    target: Target
    arguments: list[ArgumentType]
    options: Constants
    captured: JsonValue = None
    generated: GeneratedKernel | None = None
    retrace: Retrace | None = None


@dataclass
class FindUsefulHints:
    """The reply is `UsefulHints`. The arguments' other hints are true of every call."""

    job: ClassVar = "triton.hints"
    compile: Compile
    hints: list[list[Index]]


SlotPart = Literal[
    "value", "scratch", "tensor_map", "base", "shape", "stride", "pads_with_nan", "rounds_to_tf32"
]


@dataclass
class Slot:
    """One parameter of the binary. A descriptor takes several."""

    part: SlotPart
    path: list[Index] = field(default_factory=list)  # the argument's index, then tuple indices
    written_by: str = ""  # the operation that writes through it
    bytes_per_block: int = 0  # for scratch memory
    # These are for a descriptor's shape, strides and flags.
    axis: Index = 0
    type: str = ""
    # These are for a tensor map.
    box: list[UInt32] = field(default_factory=list)
    data_type: Int32 = 0
    swizzle: Int32 = 0
    values_per_element: int = 1


@dataclass
class CompiledKernel:
    function: str
    image: Image
    threads: UInt32
    cluster_blocks: UInt32
    shared_bytes: UInt32
    tensor_memory_columns: UInt32
    is_cooperative: bool
    is_dependent_launch: bool
    has_hidden_accesses: bool
    slots: list[Slot]
    recipe: JsonValue  # for the outline: how `precast test` can run the source instead
    # Conditions under which run-time constants act as compiled ones. Argument N is called pN.
    assumptions: list[str] = field(default_factory=list)
