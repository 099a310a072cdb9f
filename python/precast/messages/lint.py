"""The job of `precast lint`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from precast.messages.common import Place


@dataclass
class Request:
    """The reply is a `Report`."""

    job: ClassVar = "lint"
    files: list[str]
    is_for_ascend: bool


@dataclass
class Finding:
    rule: str
    message: str
    place: Place | None = None  # None if the file cannot be read


@dataclass
class Report:
    findings: list[list[Finding]]  # for each file of the request
