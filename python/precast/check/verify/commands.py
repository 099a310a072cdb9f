"""The messages between the verifier and the solution's process.

Commands hold the task's own objects, so they are pickled. The solution is not trusted, so its
replies are JSON, and the verifier checks them as it does any message.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from precast.base.user_values import UserValue
from precast.messages.codec import JsonValue
from precast.messages.common import Constants, Problem, Target


@dataclass
class Device:
    name: str  # "cuda" or "cpu"
    target: Target  # the GPU that user code is told of, if it runs on the CPU
    is_for_ascend: bool


@dataclass
class Construct:
    """The reply is `Done`."""

    file: str
    arguments: list[UserValue]
    device: Device


@dataclass
class Done:
    pass


@dataclass
class Forward:
    """The reply is `Forwarded`. Its tensors are the inputs after the call, and then the outputs."""

    arguments: list[UserValue]
    are_launches_off: bool


@dataclass
class Forwarded:
    launches: int
    uses_tf32: bool


@dataclass
class Time:
    """The reply is `Timed`."""

    arguments: list[UserValue]


@dataclass
class Timed:
    microseconds: float


@dataclass
class DigestWeights:
    """The reply is `Digests`."""


@dataclass
class Digests:
    digests: list[str]


@dataclass
class ListNpuLaunches:
    """The reply is `NpuLaunches`."""


@dataclass
class NpuLaunch:
    kernel: str
    signature: dict[str, str]
    constants: Constants


@dataclass
class NpuLaunches:
    """This is also the input of `npu_compiler.py`."""

    launches: list[NpuLaunch]


@dataclass
class NpuCompileError:
    """The output of `npu_compiler.py`, if a kernel does not compile."""

    kernel: str
    details: str


Command = Construct | Forward | Time | DigestWeights | ListNpuLaunches


@dataclass
class TensorHeader:
    dtype: str  # such as "float32"
    shape: list[int]


@dataclass
class Reply:
    """The bytes of each tensor follow it."""

    result: JsonValue = None  # the command's own reply
    problem: Problem | None = None
    tensors: list[TensorHeader] = field(default_factory=list)
