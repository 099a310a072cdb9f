"""PyTorch's computations as tile operations, and the jobs that turn them into kernels.

A size, a stride or an offset is the text of a formula, and counts elements.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from precast.messages.codec import Index, Int32
from precast.messages.common import Constants, Place


@dataclass
class Layout:
    """Of a temporary, as it was allocated."""

    sizes: list[str]
    strides: list[str]
    dtype: str


@dataclass
class Operand:
    """A view of a storage. With none, it is the number `offset` plus each index times a stride."""

    type: str
    offset: str
    strides: list[str]  # along the operation's axes
    storage: Index | None = None
    is_indirect: bool = False  # the operation computes addresses, so it may touch any element
    elements: str = "0"  # of the whole storage
    part: Int32 = -1  # two results with different parts, neither of them -1, do not overlap


# The attributes that some kinds of operation have. Users' templates get them as a dict, so the
# names of these fields must stay as they are. A "step" is a stride along an axis that the
# operation loops over itself, and that is therefore not among its `sizes`.


@dataclass
class Gather:
    other: str  # the value for an index that is out of range


@dataclass
class Scatter:
    adds: bool


@dataclass
class Reduction:
    keeps_nan: bool  # a reduction with no attributes does


@dataclass
class WindowAxis:
    size: str
    extent: str  # of the image
    image_step: str
    weight_step: str
    dilation: str
    spacing: int  # the stride of a transposed convolution, or else 1


@dataclass
class Product:
    """A matrix product or a convolution."""

    depth: str
    steps: list[str]  # of the two operands, along the depth or the channels
    # The axes that have each role.
    batch: list[int]
    row: list[int]
    column: list[int]
    window: list[WindowAxis] = field(default_factory=list)


@dataclass
class AttentionSteps:
    query: str  # within a head
    k: list[str]  # from one key to the next, and within a head
    v: list[str]
    bias: str = ""  # from one key to the next


@dataclass
class Attention:
    widths: list[int]  # of a head of the keys, and of the values
    length: str  # the number of keys
    steps: AttentionSteps
    is_causal: bool


@dataclass
class Sort:
    count: str  # how many of the first indices are wanted
    longest: int  # the most that `length` can be
    is_descending: bool
    length: str  # of a row
    steps: list[str]  # of the operand and the result, along a row


@dataclass
class Scan:
    length: str
    steps: list[str]


Attributes = Gather | Scatter | Reduction | Product | Attention | Sort | Scan


@dataclass
class Operation:
    kind: str  # such as "add" or "matmul"
    type: str  # that it computes in
    sizes: list[str]
    limits: list[int]  # the most that each size can be
    reduced: list[Index]  # axes
    operands: list[Operand]
    result: Operand
    is_wide: bool  # it needs 64-bit offsets
    attributes: Attributes | None = None
    label: str = ""  # the PyTorch function that it is a part of
    place: Place | None = None


Family = Literal["gpu", "ascend"]


@dataclass
class TileTarget:
    """Users' templates get it as a dict, so the names of these fields must stay as they are."""

    family: Family
    backend: str  # the language to write: "triton" or "tilelang"
    sm_count: int
    shared_bytes: int
    has_tf32: bool


@dataclass
class FindCandidates:
    """The reply is `Candidates`."""

    job: ClassVar = "tile.candidates"
    tile_target: TileTarget
    template_files: list[str]
    operations: list[Operation]


@dataclass
class Candidate:
    id: str  # of a template
    fits: list[str]  # the kinds of loop nest in which it can be used
    unmet_constraint: str | None = None


@dataclass
class Candidates:
    by_operation: list[list[Candidate]]  # each from the highest priority down


@dataclass
class Member:
    """An operation in a fused group."""

    operation: Operation
    axes: list[Int32]  # the group's axis for each of its own, or -1 for one of size 1
    template_id: str
    is_stored: bool  # or else its result stays in registers


@dataclass
class Render:
    """Asks for the kernel of one fused group. The reply is a `Kernel`."""

    job: ClassVar = "tile.render"
    tile_target: TileTarget
    template_files: list[str]
    sizes: list[str]
    members: list[Member]
    lead: Index  # the member whose template writes the kernel


@dataclass
class PointerParameter:
    storage: Index
    name: str
    type: str


@dataclass
class NumberParameter:
    number: str
    name: str
    type: str


Parameter = PointerParameter | NumberParameter


@dataclass
class Kernel:
    text: str  # in which the kernel is called KERNEL_NAME
    parameters: list[Parameter]
    grid: str
    options: Constants
    uses_dot: bool
