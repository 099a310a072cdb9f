"""The job of `precast verify`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from precast.messages.codec import Index
from precast.messages.common import Place, Target

DeviceChoice = Literal["gpu", "cpu", "gpu_if_present"]


@dataclass
class Request:
    """The reply is a `Verdict`."""

    job: ClassVar = "verify"
    task: str
    solution: str
    device: DeviceChoice
    target: Target  # the GPU that user code is told of, if it runs on the CPU
    is_for_ascend: bool
    seconds: float
    memory_bytes: float
    tolerance: float | None = None
    ascend_python: str = ""  # an interpreter with Triton-Ascend, to compile the kernels with


# "code" if a change to the solution could fix the failure.
FailureClass = Literal["code", "environment"]


@dataclass
class Rejection:
    """One reason why a solution has not passed."""

    rule: str
    message: str
    failure_class: FailureClass = "code"
    place: Place | None = None  # line 0 means the whole file
    case_label: str = ""  # the inputs that it failed on
    # `--json` leaves out a None, and prints an empty string.
    hint: str | None = None
    details: str | None = None
    # If a file lacks a name: that name, and the names that it has.
    name: str = ""
    known: list[str] = field(default_factory=list)
    is_of_verifier: bool = False  # the verifier's own process has failed


@dataclass
class Speed:
    microseconds: float
    eager_microseconds: float


@dataclass
class Verdict:
    failures: list[Rejection] = field(default_factory=list)  # empty if the solution has passed
    cases: Index | None = None  # how many have passed; None if the solution never started
    launches: Index | None = None  # in the last case that ran
    gpu: str | None = None
    speed: Speed | None = None
    is_lowered_for_ascend: bool = False
