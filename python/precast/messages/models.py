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
    environment: dict[str, str]  # the shell's settings for the hub, for proxies and for TLS


@dataclass
class Fetched:
    commit: str
    config: str
    folder: str


@dataclass
class Pin:
    commit: str
    config: str  # the text of config.json


@dataclass
class Pins:
    """precast-models.json. Users store it, so its JSON must stay as it is."""

    version: int
    models: dict[str, Pin] = field(default_factory=dict)  # by "name@revision"
