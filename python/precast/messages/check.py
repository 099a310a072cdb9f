"""The jobs that call an entry point with test data, for `precast test`, `tune` and `bench`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from precast.messages import trace, tune
from precast.messages.codec import Int32, JsonValue, UInt32
from precast.messages.common import Constants, Problem, Reference, Target


@dataclass
class DescribeGpu:
    """The reply is a `Gpu`."""

    job: ClassVar = "test.device"


@dataclass
class Gpu:
    name: str
    is_amd: bool
    architecture: Int32
    shared_bytes: UInt32
    sm_count: Int32


@dataclass
class Parameter:
    name: str
    type: str  # for a pointer, that of its elements
    is_pointer: bool
    is_const: bool
    is_dimension: bool
    is_reading: bool = False  # the library reads it from a host array, so no caller passes it


@dataclass
class EntryPoint:
    """What is the same in every call of an entry point."""

    name: str
    parameters: list[Parameter]
    inputs: Reference | None
    reference: Reference | None
    tolerance: float | None
    types: dict[str, str] = field(default_factory=dict)  # the value of each type variable
    constants: Constants = field(default_factory=dict)  # those that all variants of a kernel share
    function: trace.Request | None = None  # None for a kernel
    saved_inputs: str = ""  # a file of `precast record`, in place of `inputs`
    model: str = ""  # the name of the model, if the function is a method
    checkpoint: str = ""  # its weights; empty for those that its constructor makes


@dataclass
class Case:
    """One call. The worker makes its tensors."""

    scalars: Constants
    # For each pointer that is not NULL: how many bytes it lies past an aligned address.
    misalignments: dict[str, int]
    seed: int = 0


@dataclass
class Library:
    path: str
    prefix: str  # of its symbols


@dataclass
class CpuDevice:
    """The GPU that the CPU driver reports to the library."""

    driver_folder: str
    target: Target
    architecture: int
    sm_count: int
    shared_bytes: int


@dataclass
class RunCases:
    """The reply is `CaseResults`."""

    job: ClassVar = "test.cases"
    library: Library
    entry: EntryPoint
    recipes: dict[str, JsonValue]  # from the outline, by the digest of a binary
    seconds: float  # for one case
    cpu: CpuDevice | None = None  # None to run on the GPU
    cases: list[Case] = field(default_factory=list)


@dataclass
class CaseResult:
    scalars: Constants = field(default_factory=dict)  # as they ran, since `inputs` may change them
    variant: str | None = None  # that the library took
    skipped: str | None = None  # the reason
    problem: Problem | None = None


@dataclass
class CaseResults:
    results: list[CaseResult]  # it ends early after a case that may have made the GPU fault


@dataclass
class WriteSamples:
    """The reply is `Samples`."""

    job: ClassVar = "tune.inputs"
    source: Reference
    target: Target
    entry: EntryPoint
    call: Case
    folder: str


@dataclass
class Samples:
    scalars: Constants
    buffers: dict[str, tune.Buffer]  # for each pointer that is not NULL
    tolerance: float
    weights: str | None = None  # for a model, the sample that is repeated in place of its weights


@dataclass
class MeasureCeilings:
    """The reply is `tune.Ceilings`."""

    job: ClassVar = "bench.ceilings"


@dataclass
class JitLaunch:
    """What Triton's JIT needs to make the same launch as the library."""

    recipe: JsonValue
    launch: tune.Launch


@dataclass
class TimeCase:
    """The reply is `CaseTimes`."""

    job: ClassVar = "bench.case"
    library: Library
    entry: EntryPoint
    call: Case
    is_cold: bool
    jit_launch: JitLaunch | None = None


@dataclass
class CaseTimes:
    scalars: Constants
    precast: tune.Times
    original: tune.Times | None
    reference: tune.Times | None
    kernel_us: dict[str, float]  # in one call of the library, by name
