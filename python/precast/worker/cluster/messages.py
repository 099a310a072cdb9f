"""The messages between the driver and the actors on the nodes."""

from __future__ import annotations

from dataclasses import dataclass, field

from precast.messages.ray import Job
from precast.messages.worker import Reply, Settings


@dataclass
class Origin:
    """The tool's machine, and how it would start a worker. The reply is a `Layout`."""

    project: str
    tool: str  # the folder of Precast's Python files
    search_path: list[str]
    first_path: list[str]  # the folders of the search path that come from PYTHONPATH
    python: Settings
    variables: dict[str, str]
    job_seconds: float


@dataclass
class Layout:
    """Where things are on a node."""

    python: str  # its version and processor
    interpreter: str
    search_path: list[str]
    folder: str  # a temporary one, which holds the next two
    tool: str
    mirror: str


@dataclass
class Entry:
    """A file or folder for the mirror. A file whose content is not sent is filled with zeros."""

    path: str
    size: int | None = None  # None for a folder
    is_executable: bool = False


@dataclass
class Task:
    """The reply is `Answers`."""

    entries: list[Entry]  # those that this actor has not been sent before
    mirrored: list[str]  # a request's paths below these folders are moved into the mirror
    jobs: list[Job]


@dataclass
class Answer:
    reply: Reply
    output: str = ""
    # The state of each of the reply's inputs on the node, by aspect and then by name.
    states: dict[str, dict[str, str]] = field(default_factory=dict)
    refusal: str = ""  # why the node cannot run this kind of job at all


@dataclass
class Answers:
    answers: list[Answer]
