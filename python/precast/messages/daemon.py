"""The messages between a command and the daemon. Both are the tool, so Python never uses these.

A daemon of another build may still be running. So the JSON of `Command`, `Status` and `Refusal`
must stay as it is: they are how a command notices such a daemon, and stops it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from precast.messages.codec import Index, JsonValue, Key
from precast.messages.worker import Finished, Request, Settings


@dataclass
class Command:
    """The answer to "status" and "stop" is a `Status`. The answers to "run" are `Event`s."""

    action: Annotated[str, Key("do")]
    tool: str = ""  # with "run": the signature of the sender's program
    batch: JsonValue = None  # with "run": a `Batch`, which is read only if `tool` is the daemon's


@dataclass
class Batch:
    project: str
    python: Settings
    most_workers: Index
    job_seconds: float
    environment: dict[str, str]
    requests: list[Request]


@dataclass
class Status:
    pid: int
    socket: str
    python: str
    version: str
    tool: str
    warm_workers: Index
    most_workers: Index
    commands: Index
    jobs: Index
    idle_timeout: float


@dataclass
class Heartbeat:
    """Shows that the daemon is alive while a job runs."""

    is_busy: bool


@dataclass
class Refusal:
    """The daemon closes the connection after this."""

    reason: Annotated[str, Key("trouble")]


Event = Finished | Heartbeat | Refusal
