"""The messages between the tool and its Ray driver, python/precast/worker/cluster/driver.py."""

from __future__ import annotations

from dataclasses import dataclass, field

from precast.messages.codec import Index
from precast.messages.worker import Finished, InputLists, Request, Settings


@dataclass
class Start:
    """The first message. Each later one is a `Batch`."""

    python: Settings
    program: str  # the tool's own executable
    most_jobs: Index  # 0 for one on each processor of the cluster
    job_seconds: float


@dataclass
class Job:
    request: Request
    is_native: bool = False  # the tool's executable runs it, and not a Python worker
    folders: list[str] = field(default_factory=list)  # outside the project, with sources of its own


@dataclass
class Batch:
    """The answers are `Event`s. A job that gets no `Finished` is left to the tool's machine."""

    jobs: list[Job]
    sources: InputLists  # what this command's earlier jobs have used, without the compilers


@dataclass
class Notice:
    warning: str
    hint: str = ""


@dataclass
class Failure:
    """The cluster cannot be used any more."""

    failure: str
    hint: str
    details: str = ""


@dataclass
class EndOfBatch:
    is_done: bool


Event = Finished | Notice | Failure | EndOfBatch
