"""The job that traces a task for `precast generate`."""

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
class TracedTask:
    """Its texts are Python source for the solution. So is the `parameter` of each storage."""

    steps: list[Step]
    storages: list[Storage]
    results: list[Index]  # the storages that `forward` returns
    imports: list[str]
    constructor: str  # `ModelNew` without its `forward`, and all that it uses
    signature: str  # the parameters of `forward`
    checks: list[str]  # the first statements of `forward`
    returned: str  # an expression, in which {N} stands for the name of storage N
