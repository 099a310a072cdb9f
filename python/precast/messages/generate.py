"""The jobs of `precast generate`, which trace a task and time its solutions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from precast.messages.codec import Index
from precast.messages.common import Reference, Target
from precast.messages.trace import Step, Storage


@dataclass
class TraceTask:
    """The reply is a `TracedTask`."""

    job: ClassVar = "generate.trace"
    source: Reference  # the task's `Model`
    target: Target


@dataclass
class Dimension:
    name: str
    low: int
    high: int
    traced_value: int


@dataclass
class TracedForward:
    """Its texts are Python source for the solution. So is the `parameter` of each storage."""

    steps: list[Step]
    storages: list[Storage]
    integers: list[Dimension]  # the variables in its formulas
    floats: list[str]
    dtypes: dict[str, str]  # PyTorch's name for each type
    results: list[Index]  # the storages that it returns
    checks: list[str]  # its first statements
    returned: str  # an expression, in which {N} stands for the name of storage N


@dataclass
class TracedTask:
    forward: TracedForward
    imports: list[str]
    constructor: str  # `ModelNew` without its `forward`, and all that it uses
    signature: str  # the parameters of `forward`


@dataclass
class TimeLaunches:
    """The reply is `LaunchTimes`."""

    job: ClassVar = "generate.time"
    task: str
    solutions: list[str]
    lock: str  # a file that is locked while launches are timed, so that commands take turns


@dataclass
class LaunchTimes:
    # By solution, and then by launch. A kernel that does not fit the GPU has none.
    microseconds: list[list[float | None]]
