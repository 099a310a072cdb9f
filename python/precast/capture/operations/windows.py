"""Pooling and interpolation, written as gathers followed by arithmetic or a reduction."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

import torch

from precast.capture import recording
from precast.capture.numbers import Size, cdiv
from precast.capture.operations.indexing import gather, located, positions, remapped
from precast.capture.operations.products import PerAxis, per_axis
from precast.capture.operations.steps import COMPUTATIONS, narrowed, widened
from precast.capture.tensors import Operand, Tensor


def _windows(x: Tensor, indices: list[Tensor], sizes: list[Size], other: float) -> Tensor:
    """`indices` are for the last axes. Each depends on the window and on the position in it."""
    first = x.ndim - len(indices)
    strides = [*x.strides[:first], *[0] * len(sizes)]
    return gather(
        x, [*x.sizes[:first], *sizes], strides, located(x, dict(enumerate(indices, first))), other
    )


def _pool(
    rank: int,
    x: Tensor,
    size: PerAxis,
    stride: PerAxis | None,
    padding: PerAxis,
    dilation: PerAxis,
    ceil_mode: bool,
) -> tuple[list[Tensor], list[Size]]:
    indices, extents, sizes = [], [], per_axis(size, rank)
    axes = zip(
        x.sizes[-rank:],
        sizes,
        *(per_axis(each, rank) for each in (stride or size, padding, dilation)),
        strict=True,
    )
    for axis, (length, taps, step, before, spacing) in enumerate(axes):
        room = length + 2 * before - spacing * (taps - 1) - 1
        count = (cdiv(room, step) if ceil_mode else room // step) + 1
        extents.append(count - 1 if ceil_mode and (count - 1) * step >= length + before else count)
        indices.append(
            positions(2 * rank, axis, extents[-1], step, -before)
            + positions(2 * rank, rank + axis, taps, spacing)
        )
    return indices, extents + sizes


def _max_pool(
    rank: int,
    x: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
) -> Tensor:
    if not x.is_floating_point():
        recording.refuse("no template pools integers")
    indices, sizes = _pool(rank, x, kernel_size, stride, padding, dilation, ceil_mode)
    return _windows(x, indices, sizes, -math.inf).amax(list(range(-rank, 0)))


def _avg_pool(
    rank: int,
    x: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Size | None = None,
) -> Tensor:
    indices, sizes = _pool(rank, x, kernel_size, stride, padding, 1, ceil_mode)
    total = _windows(x, indices, sizes, 0).sum(list(range(-rank, 0)), dtype=torch.float32)
    count: Operand = 1
    for axis, (length, taps, step, before) in enumerate(
        zip(
            x.sizes[-rank:],
            sizes[rank:],
            per_axis(stride or kernel_size, rank),
            per_axis(padding, rank),
            strict=True,
        )
    ):
        margin, start = (
            before if count_include_pad else 0,
            positions(rank, axis, sizes[axis], step, -before),
        )
        is_whole = not ceil_mode and margin == before
        count = count * (
            taps
            if is_whole
            else (start + taps).clamp(max=length + margin) - start.clamp(min=-margin)
        )
    return narrowed(total / (divisor_override or count), x.dtype)


def _adaptive_avg_pool(rank: int, x: Tensor, output_size: PerAxis) -> Tensor:
    pairs = [
        (length, count or length)
        for length, count in zip(x.sizes[-rank:], per_axis(output_size, rank), strict=True)
    ]
    if all(length % count == 0 for length, count in pairs):
        split = x.reshape(
            *x.sizes[:-rank], *(n for length, count in pairs for n in (count, length // count))
        )
        return split.mean(list(range(1 - 2 * rank, 0, 2)))
    indices = []
    area: Operand = 1
    taps = [length // count + 2 for length, count in pairs]
    for axis, (length, count) in enumerate(pairs):
        place = positions(2 * rank, axis, count)
        start, end = place * length // count, (place * length + (length + count - 1)) // count
        at = start + positions(2 * rank, rank + axis, taps[axis])
        indices.append(at.masked_fill(at >= end, -1))
        area = area * (end - start)
    total = _windows(x, indices, [count for _, count in pairs] + taps, 0).sum(
        list(range(-rank, 0)), True, dtype=torch.float32
    )
    return narrowed(total / area, x.dtype).squeeze(list(range(-rank, 0)))


def _resized(
    x: Tensor, size: Sequence[Size] | None, factors: Sequence[float]
) -> list[tuple[int, Size, Size, float]]:
    """For each axis: its index, its old and new lengths, and the step in the input per output."""
    lengths = x.sizes[2:]
    if size is not None:
        return [
            (a, old, new, old / new)
            for a, (old, new) in enumerate(zip(lengths, size, strict=True), 2)
        ]
    pairs = enumerate(zip(lengths, factors, strict=True), 2)
    return [
        (a, old, old * int(f) if f == int(f) else math.floor(old * f), 1 / f)
        for a, (old, f) in pairs
    ]


def _nearest(
    shift: float, x: Tensor, size: Sequence[Size] | None, factors: Sequence[float]
) -> Tensor:
    indices = {}
    for axis, old, new, step in _resized(x, size, factors):
        indices[axis] = ((positions(x.ndim, axis, new) + shift) * step).long().clamp(max=old - 1)
    return remapped(x, indices)


def _linear(
    x: Tensor, size: Sequence[Size] | None, align_corners: bool, factors: Sequence[float]
) -> Tensor:
    corners = []
    for axis, old, new, step in _resized(x, size, factors):
        place = positions(x.ndim, axis, new)
        at = (
            place * ((old - 1) / (new - 1) if new > 1 else 0.0)
            if align_corners
            else ((place + 0.5) * step - 0.5).clamp(min=0)
        )
        low = at.long().clamp(max=old - 1)
        share = at - low
        corners.append(((axis, low, 1 - share), (axis, (low + 1).clamp(max=old - 1), share)))
    terms = [
        math.prod(
            (weight for _, _, weight in corner),
            start=widened(remapped(x, {axis: index for axis, index, _ in corner})),
        )
        for corner in itertools.product(*corners)
    ]
    return narrowed(sum(terms[1:], terms[0]), x.dtype)


for _rank, _linear_name in ((1, "linear"), (2, "bilinear"), (3, "trilinear")):
    COMPUTATIONS[f"max_pool{_rank}d"] = partial(_max_pool, _rank)
    COMPUTATIONS[f"avg_pool{_rank}d"] = partial(_avg_pool, _rank)
    COMPUTATIONS[f"adaptive_avg_pool{_rank}d"] = partial(_adaptive_avg_pool, _rank)
    COMPUTATIONS[f"upsample_nearest{_rank}d"] = partial(_nearest, 0.0)
    COMPUTATIONS[f"_upsample_nearest_exact{_rank}d"] = partial(_nearest, 0.5)
    COMPUTATIONS[f"upsample_{_linear_name}{_rank}d"] = _linear
