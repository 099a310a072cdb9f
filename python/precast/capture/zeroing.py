"""Remembers which steps fill a tensor with zeros, for kernels that count on that."""

import math
from typing import NamedTuple

from precast.capture import layouts, recording
from precast.capture.numbers import is_symbolic, value_of
from precast.capture.tensors import Operand, Tensor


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


def span_of(tensor: Tensor) -> Span:
    sizes, strides = ([value_of(n) for n in part] for part in (tensor.sizes, tensor.strides))
    start = value_of(tensor.offset) * tensor.itemsize
    reach = layouts.reach_of(sizes, strides) * tensor.itemsize
    size = min(math.prod(sizes) * tensor.itemsize, reach)
    return Span(tensor.memory.index, start, start + reach, size)


def note_fill(tensor: Tensor, value: Operand) -> None:
    """To be called just before the step that fills the tensor is recorded."""
    if not is_symbolic(value) and value == 0:
        zero_fills[len(recording.current.steps)] = span_of(tensor)
