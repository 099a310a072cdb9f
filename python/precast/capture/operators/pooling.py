"""Pooling: each result is made from a window of the input's last axes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch

from precast.base.user_values import UserValue
from precast.capture import numbers
from precast.capture.handlers import computation, require
from precast.capture.numbers import Size, is_same
from precast.capture.operators.pointwise import where
from precast.capture.operators.primitives import (
    broadcast_sizes,
    gather,
    iota,
    reduce,
    wide_type,
    widened,
)
from precast.capture.tensors import Tensor
from precast.sizes.operators import Scalar


class _Axis(NamedTuple):
    """The windows along one axis. The tensors are integers that broadcast to [windows, taps]."""

    coordinates: UserValue  # outside the input where a window has no such tap
    counts: UserValue  # what an average divides by


def _coordinates_of(axes: Sequence[_Axis]) -> list[Tensor]:
    """Each has an axis for the windows of every dimension, and then one for the taps of each."""
    placed = []
    for i, axis in enumerate(axes):
        sizes: list[Size] = [1] * (2 * len(axes))
        sizes[i], sizes[len(axes) + i] = axis.coordinates.shape
        placed.append(axis.coordinates.view(sizes))
    return placed


def _windows(x: Tensor, coordinates: Sequence[Tensor], other: Scalar) -> Tensor:
    rank = len(coordinates)
    require(
        x.ndim in (rank + 1, rank + 2),
        f"pooling in {rank} dimensions got a tensor of rank {x.ndim}",
    )
    sizes = broadcast_sizes([each.shape[-2 * rank :] for each in coordinates])
    return gather(x, [*range(x.ndim - rank), *coordinates], [*x.shape[:-rank], *sizes], other)


def _like_input(x: Tensor, pooled: UserValue) -> UserValue:
    if x.ndim in (4, 5) and is_same(x.stride(1), 1) and not is_same(x.stride(-1), 1):
        return pooled.contiguous(
            memory_format=torch.channels_last if x.ndim == 4 else torch.channels_last_3d
        )
    return pooled


def _maximum(x: Tensor, axes: Sequence[Tensor], has_indices: bool) -> UserValue:
    rank, taps = len(axes), list(range(x.ndim, x.ndim + len(axes)))
    least = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    windows = _windows(x, axes, least)
    values = reduce("amax", windows, taps)
    if not has_indices:
        return _like_input(x, values.squeeze(taps))
    positions: UserValue = 0
    is_best = (windows == values) | windows.isnan()
    for coordinates, size in zip(axes, x.shape[-rank:], strict=True):
        positions, is_best = (
            positions * size + coordinates,
            is_best & (coordinates >= 0) & (coordinates < size),
        )
    # PyTorch gives the first of equal maxima, but the last NaN.
    keys = where(is_best, where(windows.isnan(), -1 - positions, positions), 1 << 62)
    first = reduce("amin", keys, taps, keepdim=False)
    return _like_input(x, values.squeeze(taps)), where(first < 0, -1 - first, first)


def _average(x: Tensor, axes: Sequence[_Axis], divisor: Size | None = None) -> UserValue:
    rank = len(axes)
    totals = reduce(
        "sum",
        widened(_windows(x, _coordinates_of(axes), 0)),
        list(range(x.ndim, x.ndim + rank)),
        False,
    )
    counts = math.prod(
        each.counts.view(-1, *[1] * (rank - 1 - i))
        if isinstance(each.counts, Tensor)
        else each.counts
        for i, each in enumerate(axes)
    )
    mode = None if x.is_floating_point() else "trunc"
    return _like_input(
        x, totals.div(counts if divisor is None else divisor, rounding_mode=mode).to(x.dtype)
    )


def _sliding(
    x: Tensor,
    rank: int,
    settings: Sequence[Sequence[Size]],
    ceil_mode: bool,
    counts_padding: bool = True,
) -> list[_Axis]:
    """The settings are the kernel's size, the stride, the padding and the dilation."""
    kernel, stride, padding, dilation = settings
    lists = [
        list(each) * (rank // len(each)) for each in (kernel, stride or kernel, padding, dilation)
    ]
    axes = []
    for size, k, s, p, d in zip(x.shape[-rank:], *lists, strict=True):
        reach = d * (k - 1) + 1
        require(
            k > 0 and s > 0 and d > 0 and 0 <= 2 * p <= reach,
            "the settings of this pooling are wrong",
        )
        count = (size + 2 * p - reach + (s - 1 if ceil_mode else 0)) // s + 1
        if ceil_mode:  # the last window must start inside the input or its left padding
            count = numbers.min_or_max("min", count, numbers.cdiv(size + p, s))
        require(count > 0 and size > 0, "the result of this pooling would be empty")
        starts = iota(count, 0, 2) * s - p
        if counts_padding:
            counts = (starts + k).clamp(max=size + p) - starts if ceil_mode else k
        else:
            counts = (starts + k).clamp(max=size) - starts.clamp(min=0)
        axes.append(_Axis(starts + iota(k, 1, 2) * d, counts))
    return axes


def _max_pool(
    rank: int,
    has_indices: bool,
    x: Tensor,
    kernel: Sequence[Size],
    stride: Sequence[Size] = (),
    padding: Sequence[Size] = (0,),
    dilation: Sequence[Size] = (1,),
    ceil_mode: bool = False,
) -> UserValue:
    axes = _sliding(x, rank, (kernel, stride, padding, dilation), ceil_mode)
    return _maximum(x, _coordinates_of(axes), has_indices)


def _avg_pool(
    rank: int,
    x: Tensor,
    kernel: Sequence[Size],
    stride: Sequence[Size] = (),
    padding: Sequence[Size] = (0,),
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: Size | None = None,
) -> UserValue:
    return _average(
        x, _sliding(x, rank, (kernel, stride, padding, (1,)), ceil_mode, counts_padding), divisor
    )


def _adaptive(x: Tensor, wanted: Sequence[Size]) -> list[_Axis]:
    axes = []
    for size, count in zip(x.shape[-len(wanted) :], wanted, strict=True):
        require(size > 0, "adaptive pooling needs an input that is not empty")
        windows, parts = iota(count, 0, 2), numbers.min_or_max("max", count, 1)
        if is_same(size % parts, 0):
            taps = size // parts
            axes.append(_Axis(windows * taps + iota(taps, 1, 2), taps))
            continue
        starts = (windows * size).div(parts, rounding_mode="trunc")
        ends = (windows * size + (size + parts - 1)).div(parts, rounding_mode="trunc")
        coordinates = starts + iota(numbers.cdiv(size, parts) + 1, 1, 2)
        axes.append(_Axis(where(coordinates < ends, coordinates, -1), ends - starts))
    return axes


def _fractional(
    x: Tensor, kernel: Sequence[Size], wanted: Sequence[Size], samples: Tensor
) -> UserValue:
    """The starts of the windows are spaced unevenly, by a random sample for each channel."""
    rank, planes = len(kernel), x.shape[: -len(kernel)]
    samples = widened(samples).reshape(*planes, rank)
    coordinates = []
    for i, (size, k, count) in enumerate(zip(x.shape[-rank:], kernel, wanted, strict=True)):
        require(0 < count <= size - k + 1, "the windows of this pooling do not fit the input")
        # With two dimensions, the first sample is that of the width.
        sample = samples[(..., 1 - i if rank == 2 else i, *[None] * (2 * rank))]
        step = samples.new_full((), size - k) / numbers.min_or_max("max", count - 1, 1)
        windows = iota(count, i, 2 * rank)
        starts = ((windows + sample) * step).long() - (sample * step).long()
        coordinates.append(
            where(windows == count - 1, size - k, starts) + iota(k, rank + i, 2 * rank)
        )
    return _maximum(x, coordinates, True)


@computation("max_pool2d_with_indices_backward")
def _spread_to_maxima(gradient: Tensor, x: Tensor, *settings: UserValue) -> UserValue:
    totals = x.new_zeros(x.shape, dtype=wide_type(x.dtype)).flatten(-2)
    totals.scatter_add_(-1, settings[-1].flatten(-2), widened(gradient).flatten(-2))
    return totals.view(x.shape).to(x.dtype)


for _rank in (1, 2, 3):
    computation(f"max_pool{_rank}d")(partial(_max_pool, _rank, False))
    computation(f"max_pool{_rank}d_with_indices")(partial(_max_pool, _rank, True))
    computation(f"avg_pool{_rank}d")(partial(_avg_pool, _rank))
    computation(f"fractional_max_pool{_rank}d")(_fractional)
    computation(f"adaptive_max_pool{_rank}d")(
        lambda x, wanted: _maximum(x, _coordinates_of(_adaptive(x, wanted)), True)
    )
    computation(f"adaptive_avg_pool{_rank}d", f"_adaptive_avg_pool{_rank}d")(
        lambda x, wanted: _average(x, _adaptive(x, wanted))
    )
