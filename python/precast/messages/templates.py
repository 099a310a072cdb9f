"""The jobs that consult users' own templates. The built-in templates are in src/compiler."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

from precast.messages.codec import Index
from precast.messages.common import Constants
from precast.messages.graph import Operation

Family = Literal["gpu", "ascend"]


@dataclass
class TileTarget:
    """Users' templates get it as a dict, so the names of these fields must stay as they are."""

    family: Family
    backend: str  # the language to write: "triton" or "tilelang"
    sm_count: int
    shared_bytes: int
    has_tf32: bool
    allows_tf32: bool = False  # the user lets fp32 products round their inputs to it
    has_tma: bool = False  # the tensor memory accelerator
    has_wgmma: bool = False  # Hopper's asynchronous products


@dataclass
class Query:
    """An operation, with what the tool knows about it."""

    operation: Operation
    name: str  # as `--dump-ir` prints it
    limits: list[int]  # the most that each size can be
    elements: list[str]  # in the storage of each operand, and then of the result
    is_wide: bool  # it needs 64-bit offsets


@dataclass
class FindCandidates:
    """The reply is `Candidates`."""

    job: ClassVar = "tile.candidates"
    tile_target: TileTarget
    template_files: list[str]
    queries: list[Query]


@dataclass
class Candidate:
    id: str  # of a template
    fits: list[str]  # the kinds of loop nest in which it can be used
    priority: int = 0
    unmet_constraint: str | None = None
    expression: str = ""  # if it is a user's
    writes_kernel: bool = False  # it has a `render` function of its own


@dataclass
class Candidates:
    by_query: list[list[Candidate]]
    ids: list[str]  # of all the user's templates, which replace built-in ones with these ids


@dataclass
class Render:
    """Asks a user's template to write the kernel of one operation. The reply is a `Kernel`."""

    job: ClassVar = "tile.render"
    tile_target: TileTarget
    template_files: list[str]
    query: Query
    template_id: str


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


@dataclass
class DescriptorParameter:
    base: Index
    name: str
    type: str
    shape: list[str]
    strides: list[str]
    block: list[int]
    offset: str = "0"  # in elements of the storage


Parameter = PointerParameter | NumberParameter | DescriptorParameter


@dataclass
class Kernel:
    text: str  # in which the kernel is called KERNEL_NAME
    parameters: list[Parameter]
    grid: str
    options: Constants
    uses_dot: bool
