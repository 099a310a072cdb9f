"""Remembers which steps fill a tensor with zeros, for kernels that count on that."""

import math
from typing import NamedTuple

from precast.capture import layouts, recording
from precast.capture.numbers import is_symbolic, value_of
from precast.capture.views import View
from precast.sizes.operators import Scalar


class Span(NamedTuple):
    """The bytes that a tensor has, at the sizes of this run."""

    storage: int
    start: int
    end: int
    size: int  # less than `end - start` if it has gaps

    def covers(self, other: "Span") -> bool:
        is_around = self.start <= other.start and self.end >= other.end
        return self.storage == other.storage and is_around and self.size >= other.size


zero_fills: dict[int, Span] = {}  # by the index of the step


def span_of(view: View) -> Span:
    sizes, strides = ([value_of(n) for n in part] for part in (view.sizes, view.strides))
    start = value_of(view.offset) * view.itemsize
    reach = layouts.reach_of(sizes, strides) * view.itemsize
    size = min(math.prod(sizes) * view.itemsize, reach)
    return Span(view.memory.index, start, start + reach, size)


def note_fill(view: View, value: Scalar) -> None:
    """To be called just before the step that fills the tensor is recorded."""
    if not is_symbolic(value) and value == 0:
        zero_fills[len(recording.current.steps)] = span_of(view)
