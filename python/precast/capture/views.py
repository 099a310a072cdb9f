"""Where a traced tensor's elements are: a storage, and a layout within it."""

import math
from dataclasses import dataclass, field, replace

import torch

from precast.base import constants
from precast.base.user_values import UserValue
from precast.capture import layouts, numbers, recording
from precast.capture.numbers import Size, text_of
from precast.messages import graph, trace


@dataclass(eq=False)
class Storage:
    bytes: Size = 0
    parameter: str | None = None  # the C parameter that it is, if it is not a temporary
    address: int = 0  # of a parameter, in this run
    is_writable: bool = True
    index: int = field(init=False)

    def __post_init__(self) -> None:
        self.index = len(recording.current.storages)
        size = "" if self.parameter else text_of(self.bytes)
        entry = trace.Storage(self.parameter or "", size, place=recording.here())
        recording.current.storages.append(entry)

    @property
    def entry(self) -> trace.Storage:
        return recording.current.storages[self.index]


@dataclass(eq=False)
class View:
    memory: Storage
    dtype: torch.dtype
    sizes: list[Size]
    strides: list[Size]
    offset: Size = 0  # in elements

    @property
    def ndim(self) -> int:
        return len(self.sizes)

    @property
    def count(self) -> Size:
        return math.prod(self.sizes)

    @property
    def itemsize(self) -> int:
        return int(self.dtype.itemsize)

    def changed(self, **changes: UserValue) -> "View":
        return replace(self, **changes)

    def with_axes(self, axes: list[int]) -> "View":
        sizes, strides = ([values[axis] for axis in axes] for values in (self.sizes, self.strides))
        return self.changed(sizes=sizes, strides=strides)

    def axis(self, dim: Size, extra: int = 0) -> int:
        rank, index = max(len(self.sizes) + extra, 1), int(dim)
        if not -rank <= index < rank:
            raise IndexError(f"dimension {index} is out of range for a tensor of rank {rank}")
        return index % rank

    def is_same(self, other: "View") -> bool:
        mine, theirs = ([each.offset, *each.sizes, *each.strides] for each in (self, other))
        is_alike = (self.memory, self.dtype, len(mine)) == (other.memory, other.dtype, len(theirs))
        return is_alike and all(map(numbers.is_same, mine, theirs))

    def is_contiguous(self, memory_format: torch.memory_format = torch.contiguous_format) -> bool:
        if _RANKS.get(memory_format, self.ndim) != self.ndim:
            return False
        ordered = self.with_axes(memory_order(self.ndim, memory_format)[::-1])
        return bool(layouts.is_contiguous(ordered.sizes, ordered.strides))

    def pointer(self) -> trace.Pointer:
        """Its address, for the tool."""
        return trace.Pointer(self.memory.index, text_of(self.offset * self.itemsize))

    def check_writable(self, what: str) -> None:
        if weight := self.memory.entry.weight:
            recording.refuse(
                f"{what} writes to `{weight.path}`, and an open model is never written to",
                "pass that state as a `mut` input",
            )
        if not self.memory.is_writable:
            name = self.memory.parameter
            recording.refuse(
                f"{what} writes to the input `{name}`",
                f"if it is to be updated in place, declare it as `{name}: mut ...`",
            )


_RANKS = {torch.channels_last: 4, torch.channels_last_3d: 5}


def memory_order(rank: int, memory_format: torch.memory_format | None) -> list[int]:
    """The axes from the innermost."""
    order = list(reversed(range(rank)))
    if memory_format not in _RANKS:
        return order
    if rank != _RANKS[memory_format]:
        raise RuntimeError(f"{memory_format} needs a tensor of rank {_RANKS[memory_format]}")
    return [1, *(axis for axis in order if axis != 1)]


def whole_view(memory: Storage, dtype: torch.dtype, sizes: list[Size], strides: list[Size]) -> View:
    """The first view of a storage, which gives the storage its layout."""
    if recording.current.fuses:
        texts = [list(map(text_of, part)) for part in (sizes, strides)]
        memory.entry.layout = graph.Layout(texts[0], texts[1], graph_type(dtype))
    return View(memory, dtype, sizes, strides)


def graph_type(dtype: torch.dtype) -> str:
    name = constants.short_name(dtype)
    if name is None:
        recording.refuse(f"no template computes with {dtype}")
    return name


def allocate(dtype: torch.dtype, sizes: list[Size], strides: list[Size] | None = None) -> View:
    if any(count < 0 for count in (*sizes, *(strides or []))):
        shown = [numbers.value_of(size) for size in sizes]
        raise RuntimeError(f"trying to create a tensor with a negative dimension: {shown}")
    strides = layouts.dense_strides(sizes) if strides is None else strides
    memory = Storage(layouts.reach_of(sizes, strides) * dtype.itemsize)
    return whole_view(memory, dtype, sizes, strides)
