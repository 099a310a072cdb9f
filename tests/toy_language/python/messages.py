from dataclasses import dataclass
from typing import ClassVar

from precast.messages.common import Reference, Target


@dataclass
class CallDetails:
    operation: str


@dataclass
class Compile:
    """The reply is an `Image`. Without an operation, the source is the kernel."""

    job: ClassVar = "toy.compile"
    source: Reference
    target: Target
    operation: str = ""
