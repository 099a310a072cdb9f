"""PyTorch's computations as tile operations, and the jobs that turn them into kernels."""

from __future__ import annotations

from dataclasses import dataclass

from precast.messages.codec import JsonValue
from precast.messages.common import Place


@dataclass
class Layout:
    """Of a temporary, as it was allocated."""

    sizes: list[str]
    strides: list[str]
    dtype: str


@dataclass
class Operation:
    operation: JsonValue
    place: Place | None = None
