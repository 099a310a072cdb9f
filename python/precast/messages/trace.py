"""The job that traces a Python function.

In its reply, every size, address and condition is the text of an expression in the tool's language.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from precast.messages.codec import Index, JsonValue, UInt32
from precast.messages.common import (
    BuildWarning,
    Constant,
    ConstantArgument,
    Constants,
    Place,
    Problem,
    Reference,
    Target,
)
from precast.messages.graph import Layout, Operation


@dataclass
class Arithmetic:
    operation: str
    operands: list[Formula]


# A number, the name of a variable, or arithmetic on those.
Formula = int | str | Arithmetic


@dataclass
class Variable:
    """A dimension or a scalar, with its value in this run. An integer also has its range."""

    value: Constant
    low: int = 0
    high: int = 0


@dataclass
class NumberInput:
    formula: Formula


@dataclass
class TensorInput:
    sizes: list[Formula]
    strides: list[Formula]  # empty if it is dense
    type: str
    address: int  # in this run
    is_mutable: bool


@dataclass
class HostInput:
    """An array of integers on the host. The library reads it when it is called."""

    length: Formula
    type: str
    # By "max", "min", "sum", "last", "max_step" or an index: the variable that has that value.
    readings: dict[str, Formula]


InputValue = ConstantArgument | NumberInput | TensorInput | HostInput


@dataclass
class Input:
    name: str
    value: InputValue
    # True if the manifest itself uses this input, so the function does not have to take it.
    is_optional_to_take: bool = False
    path: str = ""  # as in "info.x", if it is a member of a Python argument


@dataclass
class Result:
    name: str
    tensor: TensorInput | None  # None if the result is one of the inputs
    is_optional: bool = False
    has_own_dimension: bool = False  # it has a dimension that no input has


@dataclass
class Replacement:
    helper: Reference
    inputs: list[str]


@dataclass
class BoundState:
    variable: Reference
    input: str


@dataclass
class Model:
    """With no `config`, the request's source is a class, or a function that returns a module."""

    method: str
    config: str = ""  # the text of config.json, for a model of transformers or timm
    class_name: str = ""
    type: str = ""  # of its floats; empty for as it is stored
    generates_text: bool = False
    quantization: str = ""
    overlaps_launches: bool = False  # its kernels may start while the one before them ends
    code: dict[str, str] = field(default_factory=dict)  # the repository's own Python, by file name
    # If given, the method returns a tensor of these sizes, with a sample of each module's result.
    probe_sizes: list[int] = field(default_factory=list)


# "dict", "list" or "tuple", or else a class.
ClassName = str | Reference


@dataclass
class Operand:
    """A tensor or a scalar in the signature of an `[operator]`."""

    name: str
    type: str
    tensor: TensorInput | None  # None for a scalar
    is_optional: bool = False


@dataclass
class Operator:
    """An `[operator]`. It has either a Python function or a signature."""

    name: str
    qualified_name: str  # as in "_C::silu_and_mul"
    python: Reference | None = None
    is_callback: bool = False
    inputs: list[Operand] = field(default_factory=list)
    results: list[Operand] = field(default_factory=list)
    dimensions: list[str] = field(default_factory=list)
    constants: Constants = field(default_factory=dict)


@dataclass
class Request:
    """The reply is a `Trace`."""

    job: ClassVar = "function.trace"
    source: Reference
    target: Target
    variables: dict[str, Variable]
    sm_count: Formula
    arguments: list[Input]
    init: Constants
    weights: list[Input] = field(default_factory=list)
    returns: list[Result | None] = field(default_factory=list)  # None for a result to drop
    replace: list[Replacement] = field(default_factory=list)
    state: list[BoundState] = field(default_factory=list)
    scratch: list[Reference] = field(default_factory=list)
    classes: dict[str, ClassName] = field(default_factory=dict)  # by an argument's path
    operators: list[Operator] = field(default_factory=list)
    model: Model | None = None  # if the function is one of its methods
    fuses: bool = False
    configs: dict[str, Constants] = field(default_factory=dict)  # by kernel
    search: dict[str, list[Constants]] = field(default_factory=dict)  # by kernel
    # The configuration to try first, by site. If it is given, each call reports its `tuning`.
    preferred: dict[str, Constants] | None = None
    choices: dict[str, Index] = field(default_factory=dict)  # a configuration index, by position
    at_run_time: dict[str, list[str]] = field(default_factory=dict)  # parameters, by kernel


@dataclass
class Guard:
    """A condition that this run met: the expression was true, or was equal to `value`.

    A value is clamped to 64 bits. The tool then finds the guard false, and reports the overflow.
    """

    expression: str
    value: int | None = None
    place: Place | None = None


@dataclass
class Piece:
    """A tensor of a checkpoint that is a part of a weight, such as the matrix of one expert."""

    names: list[str]
    sizes: list[int]
    start: int  # in the weight's elements


@dataclass
class Weight:
    """A tensor that a model takes from its checkpoint, or prepares from such tensors."""

    path: str  # in the module; for a prepared one, a digest of how it is computed
    names: list[str]  # that a checkpoint may have for it, the best first
    type: str
    sizes: list[int]
    pieces: list[Piece] = field(default_factory=list)  # in place of `names`
    staged_at: int | None = None  # its offset in the staging buffer, while others are prepared


@dataclass
class Storage:
    """The memory of a C parameter or of a model's weight, or else a temporary."""

    parameter: str = ""
    bytes: str = ""  # if it was allocated
    alignment: int | None = None  # the alignment that the function relied on
    layout: Layout | None = None
    place: Place | None = None
    weight: Weight | None = None  # `parameter` is then only a name for generated code
    is_in_table: bool = False  # a table of pointers has its address, so any kernel may use it
    is_hinted: bool = False  # the generated kernels need its address to be a multiple of 16


@dataclass
class Pointer:
    storage: Index
    offset: str  # in bytes


@dataclass
class NumberArgument:
    number: str
    type: str
    is_opaque: bool = False  # an opaque number gets no hint


@dataclass
class PointerArgument:
    pointer: Pointer
    type: str


@dataclass
class DescriptorArgument:
    base: PointerArgument
    shape: list[str]
    strides: list[str]
    block: list[int]
    pads_with_nan: bool
    swizzle_bytes: int  # -1 for the default


@dataclass
class TupleArgument:
    items: list[Argument]
    fields: list[str]  # of a named tuple


Argument = ConstantArgument | NumberArgument | PointerArgument | DescriptorArgument | TupleArgument


@dataclass
class Tuning:
    site: str  # how the tuning file names this call
    configs: list[Constants]


@dataclass
class Work:
    """The least that a generated kernel must do. The counts are formulas."""

    bytes: str
    flops: str
    lines: list[str]  # of the user's code, as "file.py:12"


@dataclass
class KernelCall:
    language: str
    name: str
    arguments: list[Argument]
    details: JsonValue  # a message that the language defines
    position: Index = 0  # the key of this call in `choices`
    config_count: Index = 1
    tuning: Tuning | None = None
    place: Place | None = None
    work: Work | None = None
    # It may start early, but reads only a model's weights until the step before it has ended.
    waits_first: bool = False


@dataclass
class Fill:
    pattern: UInt32
    element_bytes: UInt32
    target: Pointer
    count: str
    place: Place | None = None


@dataclass
class Copy:
    source: Pointer
    target: Pointer
    bytes: str
    place: Place | None = None


@dataclass
class OperatorCall:
    """A call of the kernel or the callback that stands for a compiled operator."""

    name: str  # of its `[operator]`
    arguments: list[Argument]  # its inputs, its results, and then its dimensions
    place: Place | None = None


Step = KernelCall | Fill | Copy | OperatorCall | Operation


@dataclass
class AddressPair:
    first: Pointer
    second: Pointer


@dataclass
class Trace:
    guards: list[Guard]
    rejection: Problem | None = None  # set, with no steps, if the function raises for these values
    steps: list[Step] = field(default_factory=list)
    storages: list[Storage] = field(default_factory=list)
    tuned: list[str] = field(default_factory=list)  # the autotuned kernels that it launched
    replaced: list[Index] = field(default_factory=list)  # the entries of `replace` that it called
    warnings: list[BuildWarning] = field(default_factory=list)
    unequal: list[AddressPair] = field(default_factory=list)  # addresses that it took to differ
    readings: list[str] = field(default_factory=list)  # the values of host arrays that it used
    result_sizes: dict[str, list[str]] = field(default_factory=dict)  # for `precast record`
