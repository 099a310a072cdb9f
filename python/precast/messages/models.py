"""The job that fetches a model from its hub, and the file that pins what it fetched."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar


@dataclass
class Fetch:
    """The reply is `Fetched`."""

    job: ClassVar = "model.fetch"
    name: str
    revision: str
    wants_weights: bool
    wants_code: bool
    environment: dict[str, str]  # the shell's settings for the hub, for proxies and for TLS


@dataclass
class Fetched:
    commit: str
    config: str
    folder: str
    code: dict[str, str]


@dataclass
class Pin:
    commit: str
    config: str  # the text of config.json
    code: dict[str, str] | None = None  # the Python files by name, if the manifest trusts them


@dataclass
class Pins:
    """precast-models.json. Users store it, so its JSON must stay as it is."""

    version: int
    models: dict[str, Pin] = field(default_factory=dict)  # by "name@revision"


@dataclass
class Describe:
    """Asks for the usual inputs of a model in bf16, and its first result. The reply is `Usage`."""

    job: ClassVar = "model.describe"
    config: str
    is_of_timm: bool


@dataclass
class Argument:
    name: str
    type: str
    sizes: list[str]  # each a number, or the name of a dimension


@dataclass
class Dimension:
    name: str
    most: int


@dataclass
class Usage:
    inputs: list[Argument]
    result: Argument
    dimensions: list[Dimension]  # in order of first appearance


@dataclass
class MeasureText:
    """Asks for the sizes that the methods of a text model have. The reply is `TextSizes`."""

    job: ClassVar = "model.measure_text"
    config: str
    class_name: str
    type: str  # empty for as it is stored
    code: dict[str, str]


@dataclass
class TextSizes:
    type: str
    sizes: dict[str, int]
