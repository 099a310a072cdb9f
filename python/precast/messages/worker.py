"""What is around every request and reply, and the jobs that concern the worker itself."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from precast.messages.codec import Index, JsonValue
from precast.messages.common import Problem, Reference, Target


@dataclass
class Settings:
    """The first message that a worker gets. It answers with an empty `Reply`."""

    path: list[str] = field(default_factory=list)  # these three are the manifest's `[python]`
    env: dict[str, str] = field(default_factory=dict)
    preload: list[str] = field(default_factory=list)
    uses_gpu: bool = False
    # On a Ray node: the folders that `.pth` files add to the search path on the tool's machine.
    last_path: list[str] = field(default_factory=list)


@dataclass
class Setup:
    """What a job needs imported. Jobs with equal setups are forked from one process."""

    packages: list[str] = field(default_factory=list)  # "torch", or the names of languages
    target: Target | None = None
    source: Reference | None = None


@dataclass
class Request:
    job: str
    setup: Setup
    arguments: JsonValue = None  # the job's own message


@dataclass
class InputLists:
    """Paths and variables, by what a job learned of them. src/cache/input.hpp explains each list.

    A relative path starts at the project's folder.
    """

    read: list[str] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)  # looked for, and not found
    status: list[str] = field(default_factory=list)
    presence: list[str] = field(default_factory=list)
    listing: list[str] = field(default_factory=list)
    link: list[str] = field(default_factory=list)
    variable: list[str] = field(default_factory=list)


@dataclass
class Inputs:
    """The inputs of one job, or of one of the imports before it."""

    portable: InputLists = field(default_factory=InputLists)  # must be equal on every machine
    local: InputLists = field(default_factory=InputLists)  # only this machine's cache checks them
    generators: list[str] = field(default_factory=list)  # the paths that belong to a compiler
    settled: list[str] = field(default_factory=list)  # written to, and left as they were
    is_whole: bool = True  # false if some could not be recorded


@dataclass
class InputGroup:
    id: str
    inputs: Inputs | None = None  # left out if an earlier reply to this command had them


@dataclass
class Reply:
    result: JsonValue = None  # the job's own message
    problem: Problem | None = None
    inputs: list[InputGroup] = field(default_factory=list)
    # From a job that has failed and so has no `inputs`: the files that it could not find.
    not_found: list[str] = field(default_factory=list)
    wants: str = ""  # inside a worker: a package that must be added to the setup


@dataclass
class Finished:
    """How the daemon and the Ray driver pass on the reply to one request of a batch."""

    index: Index
    reply: Reply
    output: str  # what the job printed


@dataclass
class Renew:
    """Prepares a worker for another command. If it cannot be used again, it exits instead."""

    job: ClassVar = "renew"


@dataclass
class Import:
    """Does nothing but its setup, so that later jobs find the imports done."""

    job: ClassVar = "import"
    copy: int = 0  # equal requests run only once, so this number tells them apart


@dataclass
class FindRoots:
    job: ClassVar = "layout"


@dataclass
class Roots:
    """The interpreter, and the folders of its search path."""

    roots: list[str]


@dataclass
class Doctor:
    job: ClassVar = "doctor"


@dataclass
class PackageStatus:
    name: str
    is_required: bool
    is_present: bool
    detail: str
    hint: str = ""


@dataclass
class Installation:
    python: str
    packages: list[PackageStatus]
