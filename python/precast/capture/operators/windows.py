"""Pooling and resampling: each result is made from a window of the input's last axes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch

from precast.base.user_values import UserValue
from precast.capture import numbers
from precast.capture.handlers import COMPUTATIONS, computation, require
from precast.capture.numbers import Size, is_same
from precast.capture.operators.pointwise import where
from precast.capture.operators.primitives import gather, iota, reduce, wide_type, widened
from precast.capture.tensors import Tensor
from precast.sizes.operators import Scalar


class _Axis(NamedTuple):
    """The windows along one axis. The tensors are integers that broadcast to [windows, taps]."""

    coordinates: UserValue  # outside the input where a window has no such tap
    counts: UserValue  # what an average divides by


def _placed(vector: UserValue, axis: int, rank: int) -> UserValue:
    """From [windows, taps] to all the axes of the windows, followed by all those of the taps."""
    sizes = [1] * (2 * rank)
    sizes[axis], sizes[rank + axis] = vector.shape
    return vector.view(sizes)


def _windows(x: Tensor, axes: Sequence[_Axis], other: Scalar) -> Tensor:
    rank = len(axes)
    require(x.ndim in (rank + 1, rank + 2), f"pooling in {rank} dimensions got a tensor of rank {x.ndim}")
    coordinates = [_placed(axis.coordinates, i, rank) for i, axis in enumerate(axes)]
    windows, taps = zip(*(axis.coordinates.shape for axis in axes), strict=True)
    return gather(x, [*range(x.ndim - rank), *coordinates], [*x.shape[:-rank], *windows, *taps], other)


def _like_input(x: Tensor, pooled: UserValue) -> UserValue:
    if x.ndim in (4, 5) and is_same(x.stride(1), 1) and not is_same(x.stride(-1), 1):
        return pooled.contiguous(torch.channels_last if x.ndim == 4 else torch.channels_last_3d)
    return pooled


def _maximum(x: Tensor, axes: Sequence[_Axis], has_indices: bool) -> UserValue:
    rank, taps = len(axes), list(range(x.ndim, x.ndim + len(axes)))
    least = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    windows = _windows(x, axes, least)
    values = reduce("amax", windows, taps)
    if not has_indices:
        return _like_input(x, values.squeeze(taps))
    positions: UserValue = 0
    is_best = (windows == values) | windows.isnan()
    for i, (axis, size) in enumerate(zip(axes, x.shape[-rank:], strict=True)):
        coordinates = _placed(axis.coordinates, i, rank)
        positions, is_best = positions * size + coordinates, is_best & (coordinates >= 0) & (coordinates < size)
    # PyTorch gives the first of equal maxima, but the last NaN.
    keys = where(is_best, where(windows.isnan(), -1 - positions, positions), 1 << 62)
    first = reduce("amin", keys, taps, keepdim=False)
    return _like_input(x, values.squeeze(taps)), where(first < 0, -1 - first, first)


def _average(x: Tensor, axes: Sequence[_Axis], divisor: Size | None = None) -> UserValue:
    rank = len(axes)
    totals = reduce("sum", widened(_windows(x, axes, 0)), list(range(x.ndim, x.ndim + rank)), False)
    counts = math.prod(
        each.counts.view(-1, *[1] * (rank - 1 - i)) if isinstance(each.counts, Tensor) else each.counts
        for i, each in enumerate(axes)
    )
    mode = None if x.is_floating_point() else "trunc"
    return _like_input(x, totals.div(counts if divisor is None else divisor, rounding_mode=mode).to(x.dtype))


def _sliding(
    x: Tensor,
    rank: int,
    settings: Sequence[Sequence[Size]],
    ceil_mode: bool,
    counts_padding: bool = True,
) -> list[_Axis]:
    """The settings are the kernel's size, the stride, the padding and the dilation."""
    kernel, stride, padding, dilation = settings
    lists = [list(each) * (rank // len(each)) for each in (kernel, stride or kernel, padding, dilation)]
    axes = []
    for size, k, s, p, d in zip(x.shape[-rank:], *lists, strict=True):
        reach = d * (k - 1) + 1
        require(k > 0 and s > 0 and d > 0 and 0 <= 2 * p <= reach, "the settings of this pooling are wrong")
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
    return _maximum(x, _sliding(x, rank, (kernel, stride, padding, dilation), ceil_mode), has_indices)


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
    return _average(x, _sliding(x, rank, (kernel, stride, padding, (1,)), ceil_mode, counts_padding), divisor)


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


def _nearest_positions(size: Size, count: Size, scale: float | None, is_exact: bool, axis: int, rank: int) -> UserValue:
    positions = iota(count, axis, rank)
    if is_same(count, 2 * size) and scale in (None, 2):
        return positions.div(2, rounding_mode="trunc")
    # PyTorch computes these in fp32, whatever the type of the tensor.
    step = torch.full((), 1 / scale if scale else size, device=positions.device, dtype=torch.float32)
    step = step if scale else step / count
    return ((positions + 0.5 if is_exact else positions) * step).long().clamp(max=size - 1)


def _nearest(is_exact: bool, x: Tensor, wanted: Sequence[Size], *scales: float | None) -> UserValue:
    require(x.ndim == len(wanted) + 2, "the input does not have the rank of this resampling")
    require(all(n > 0 for n in (*wanted, *x.shape[2:])), "the sizes of a resampling must be positive")
    if list(x.shape[2:]) == list(wanted):
        return x.clone()
    scales += (None,) * len(wanted)
    positions = [
        _nearest_positions(x.shape[2 + i], count, scales[i], is_exact, 2 + i, x.ndim)
        for i, count in enumerate(wanted)
    ]
    return gather(x, [0, 1, *positions], [*x.shape[:2], *wanted], order=x.stride())


def _blend(
    x: UserValue, axis: int, count: Size, scale: float | None, aligns_corners: bool
) -> UserValue:
    """Linear interpolation along one axis."""
    size, dtype = x.shape[axis], x.dtype
    positions = iota(count, axis, x.ndim).to(dtype)
    if aligns_corners:
        step = x.new_full((), size - 1) / numbers.min_or_max("max", count - 1, 1)
        sources = positions * step
    else:
        step = x.new_full((), 1 / scale) if scale else x.new_full((), size) / count
        sources = ((positions + 0.5) * step - 0.5).clamp(min=0)
    lower = sources.long().clamp(max=size - 1)
    share = sources - lower
    sizes = [count if a == axis else n for a, n in enumerate(x.shape)]
    below, above = (
        gather(x, [at if a == axis else a for a in range(x.ndim)], sizes, order=x.stride())
        for at in (lower, (lower + 1).clamp(max=size - 1))
    )
    return below * (1 - share) + above * share


def _linear(x: Tensor, wanted: Sequence[Size], aligns_corners: bool, *scales: float | None) -> UserValue:
    require(x.ndim == len(wanted) + 2, "the input does not have the rank of this resampling")
    require(all(n > 0 for n in (*wanted, *x.shape[2:])), "the sizes of a resampling must be positive")
    if not x.is_floating_point():
        return NotImplemented
    if list(x.shape[2:]) == list(wanted):
        return x.clone()
    result, scales = x.to(wide_type(x.dtype)), scales + (None,) * len(wanted)
    for i in reversed(range(len(wanted))):
        result = _blend(result, 2 + i, wanted[i], scales[i], aligns_corners)
    return result.to(x.dtype)


def _by_size_or_scale(name: str, x: Tensor, wanted: Sequence[Size] | None, *rest: UserValue) -> UserValue:
    *flags, scales = rest
    wanted = wanted or [
        size * int(scale) if scale == int(scale) else math.trunc(size * scale)
        for size, scale in zip(x.shape[2:], scales, strict=True)
    ]
    return COMPUTATIONS[name](x, wanted, *flags, *(scales or ()))


for _rank, _linear_name in enumerate(("linear1d", "bilinear2d", "trilinear3d"), 1):
    computation(f"max_pool{_rank}d")(partial(_max_pool, _rank, False))
    computation(f"max_pool{_rank}d_with_indices")(partial(_max_pool, _rank, True))
    computation(f"avg_pool{_rank}d")(partial(_avg_pool, _rank))
    computation(f"adaptive_max_pool{_rank}d")(lambda x, wanted: _maximum(x, _adaptive(x, wanted), True))
    computation(f"adaptive_avg_pool{_rank}d", f"_adaptive_avg_pool{_rank}d")(
        lambda x, wanted: _average(x, _adaptive(x, wanted))
    )
    for _name, _handler in {
        f"upsample_nearest{_rank}d": partial(_nearest, False),
        f"_upsample_nearest_exact{_rank}d": partial(_nearest, True),
        f"upsample_{_linear_name}": _linear,
    }.items():
        computation(_name)(_handler)
        computation(f"{_name}.vec")(partial(_by_size_or_scale, _name))
