"""The entries that the tool keeps in its cache. Python never uses these.

An entry that does not have its form is a miss.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from precast.messages.codec import UInt64


@dataclass
class States:
    """For each aspect, the state of each input by its name. See src/cache/input.hpp."""

    read: dict[str, str] = field(default_factory=dict)  # an absent path has an empty state
    status: dict[str, str] = field(default_factory=dict)
    presence: dict[str, str] = field(default_factory=dict)
    listing: dict[str, str] = field(default_factory=dict)
    link: dict[str, str] = field(default_factory=dict)
    variable: dict[str, str] = field(default_factory=dict)


@dataclass
class InputSet:
    """A worker's `Inputs`, as they were when the job ran."""

    portable: States
    generators: list[str]
    local: States = field(default_factory=States)


@dataclass
class Run:
    """A job's key leads to a list of these. Both fields hold keys of other entries."""

    inputs: list[str]
    result: str


@dataclass
class HostCompiler:
    family: int  # a `Compiler::Family`
    is_for_windows: bool
    version: str
    programs: list[str]  # those that it runs in turn
    signatures: list[str]  # one for each program


@dataclass
class Totals:
    """The file `statistics`."""

    hits: UInt64
    shared_hits: UInt64
    misses: UInt64
    bytes: UInt64
