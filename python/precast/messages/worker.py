"""What is around every request and reply, and the jobs that concern the worker itself."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from precast.messages.codec import JsonValue
from precast.messages.common import Problem, Reference, Target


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
class Reply:
    result: JsonValue = None  # the job's own message
    problem: Problem | None = None
    inputs: list[JsonValue] = field(default_factory=list)
    wants: str = ""  # inside a worker: a package that must be added to the setup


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
