"""The data of `precast tune` and `precast bench`: the plan, the journal and the report.

Only the release that wrote a plan or a journal reads it, so their form may change. The report is
what `precast bench --json` prints, so its form must stay.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from precast.messages.codec import Index, Int32, JsonValue, UInt32
from precast.messages.common import Float

# A string is an expression in `sm_count` and `shared_memory`, which only the measured GPU gives.
Number = bool | int | Float | str


@dataclass
class Kernel:
    """A row of the runtime's kernel table (`RtKernel`)."""

    image: str  # the digest of its binary
    function: str
    block: list[UInt32]
    cluster: list[UInt32]
    shared_bytes: UInt32
    flags: list[str]  # such as "RT_DEPENDENT_LAUNCH"


@dataclass
class Address:
    buffer: str
    offset: Number


@dataclass
class TensorMap:
    """Dimensions run from the outermost. The last three fields are CUDA's enumerators."""

    box: list[UInt32]
    buffer: str
    offset: Number
    type: str
    shape: list[Number]
    stride_bytes: list[Number]
    data_type: Int32
    swizzle: Int32
    fill: Int32


@dataclass
class Pointer:
    buffer: str
    offset: Number
    type: str


@dataclass
class Scalar:
    value: Number
    type: str


@dataclass
class Field:
    offset: UInt32
    value: Argument  # a Pointer or a Scalar


@dataclass
class Struct:
    bytes: UInt32
    fields: list[Field]


Argument = TensorMap | Pointer | Scalar | Struct


@dataclass
class Launch:
    kernel: str  # a key of `Plan.kernels`
    grid: list[Number]
    arguments: list[Argument]


@dataclass
class Fill:
    address: Address
    count: Number
    element_bytes: UInt32
    pattern: UInt32


@dataclass
class Copy:
    destination: Address
    source: Address
    bytes: Number


Step = Launch | Fill | Copy


@dataclass
class Buffer:
    bytes: Number
    sample: str = ""  # the digest of a file whose bytes are repeated to fill it


@dataclass
class Candidate:
    setting: JsonValue  # as the tuning file stores it
    dropped: str = ""  # why it cannot run; if this is given, the fields below are not
    blocks: str = ""  # the number of thread blocks, as an expression in the sizes
    guard: Number | None = None
    scratch: dict[str, Buffer] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)  # the buffers that its steps may write


@dataclass
class LaunchCandidates:
    site: str | None  # the launch's name in the tuning file, or None if there is nothing to choose
    candidates: list[Candidate]


@dataclass
class Case:
    """One call of an entry point on one target."""

    entry: str
    target: str
    sizes: dict[str, int]
    buffers: dict[str, Buffer]
    tolerance: float
    launches: list[LaunchCandidates]


@dataclass
class Plan:
    cases: list[Case]
    kernels: dict[str, Kernel]


@dataclass
class PlanFile:
    """This form stays, so that any release can tell which one wrote the plan."""

    precast: str
    plan: JsonValue


@dataclass
class Card:
    """The GPU that is measured."""

    name: str
    architecture: Int32
    sm_count: Int32


@dataclass
class Progress:
    is_done: bool


@dataclass
class Timing:
    microseconds: float
    spread: float
    dropped: str


@dataclass
class CaseMeasured:
    timings: list[list[Timing]]  # for each launch, and each of its candidates
    key: str


@dataclass
class CaseFailed:
    reason: str
    key: str


@dataclass
class CandidateFaulted:
    fault: str
    key: str
    launch: Index
    candidate: Index


# A line of the journal. Its key is a hash of the case, the card and the state of the cache.
JournalEntry = CaseMeasured | CaseFailed | CandidateFaulted


@dataclass
class Times:
    device_us: float
    spread: float
    call_us: float


@dataclass
class Rate:
    count: float
    per_second: float
    of_ceiling: float


@dataclass
class KernelShare:
    name: str
    launches: int = 0
    device_us: float = 0  # of all its launches in one call
    of_call: float = 0
    of_roofline: float | None = None
    lines: list[str] = field(default_factory=list)


@dataclass
class BenchRow:
    symbol: str
    sizes: dict[str, int]
    precast: Times
    original: Times | None = None
    reference: Times | None = None
    bytes: Rate | None = None
    flops: Rate | None = None
    kernels: list[KernelShare] = field(default_factory=list)


@dataclass
class Ceilings:
    bytes_per_second: float
    flops_per_second: dict[str, float]  # by data type


@dataclass
class BenchReport:
    library: str
    gpu: str
    cache: str
    ceilings: Ceilings
    results: list[BenchRow]
