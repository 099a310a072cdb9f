"""Interpolation, to a new size or at the points of a grid."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

import torch

from precast.base.user_values import UserValue
from precast.capture import numbers
from precast.capture.handlers import Handler, computation, require
from precast.capture.numbers import Size, is_same
from precast.capture.operators.pointwise import where
from precast.capture.operators.primitives import gather, iota, wide_type, widened
from precast.capture.tensors import Tensor


def _nearest_positions(
    size: Size, count: Size, scale: float | None, is_exact: bool, axis: int, rank: int
) -> UserValue:
    positions = iota(count, axis, rank)
    if is_same(count, 2 * size) and scale in (None, 2):
        return positions.div(2, rounding_mode="trunc")
    # PyTorch computes these in fp32, whatever the type of the tensor.
    step = torch.full(
        (), 1 / scale if scale else size, device=positions.device, dtype=torch.float32
    )
    step = step if scale else step / count
    return ((positions + 0.5 if is_exact else positions) * step).long().clamp(max=size - 1)


def _nearest(is_exact: bool, x: Tensor, wanted: Sequence[Size], *scales: float | None) -> UserValue:
    require(x.ndim == len(wanted) + 2, "the input does not have the rank of this resampling")
    require(
        all(n > 0 for n in (*wanted, *x.shape[2:])), "the sizes of a resampling must be positive"
    )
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


def _linear(
    x: Tensor, wanted: Sequence[Size], aligns_corners: bool, *scales: float | None
) -> UserValue:
    require(x.ndim == len(wanted) + 2, "the input does not have the rank of this resampling")
    require(
        all(n > 0 for n in (*wanted, *x.shape[2:])), "the sizes of a resampling must be positive"
    )
    if not x.is_floating_point():
        return NotImplemented
    if list(x.shape[2:]) == list(wanted):
        return x.clone()
    result, scales = x.to(wide_type(x.dtype)), scales + (None,) * len(wanted)
    for i in reversed(range(len(wanted))):
        result = _blend(result, 2 + i, wanted[i], scales[i], aligns_corners)
    return result.to(x.dtype)


def _by_size_or_scale(
    handler: Handler, x: Tensor, wanted: Sequence[Size] | None, *rest: UserValue
) -> UserValue:
    *flags, scales = rest
    wanted = wanted or [
        size * int(scale) if scale == int(scale) else math.trunc(size * scale)
        for size, scale in zip(x.shape[2:], scales, strict=True)
    ]
    return handler(x, wanted, *flags, *(scales or ()))


def _smooth(
    x: UserValue, axis: int, count: Size, scale: float | None, aligns_corners: bool, is_cubic: bool
) -> UserValue:
    """Resamples one axis with a filter that widens as the axis shrinks."""
    size = x.shape[axis]
    step = (
        (size - 1) / max(count - 1, 1) if aligns_corners else 1 / scale if scale else size / count
    )
    stretch = max(step, 1.0)
    reach = (2 if is_cubic else 1) * stretch
    centres = (iota(count, 0, 2).to(x.dtype) + 0.5) * step
    taps = (centres - reach + 0.5).long().clamp(min=0) + iota(2 * math.ceil(reach) + 1)
    distance = ((taps - centres + 0.5) / stretch).abs()
    weights = 1 - distance
    if is_cubic:
        near = (1.5 * distance - 2.5) * distance**2 + 1
        weights = where(distance < 1, near, (((distance - 5) * distance + 8) * distance - 4) * -0.5)
    is_used = (distance < (2 if is_cubic else 1)) & (
        taps < (centres + reach + 0.5).long().clamp(max=size)
    )
    weights = where(is_used, weights, 0)
    rows = x.movedim(axis, -1)
    windows = gather(
        rows, [*range(x.ndim - 1), where(is_used, taps, -1)], [*rows.shape[:-1], *taps.shape], 0
    )
    return (windows * (weights / weights.sum(-1, keepdim=True))).sum(-1).movedim(-1, axis)


def _antialiased(
    is_cubic: bool, x: Tensor, wanted: Sequence[Size], aligns_corners: bool, *scales: float | None
) -> UserValue:
    if not x.is_floating_point():
        return NotImplemented
    result, scales = widened(x), (*scales, None, None)
    for i in (1, 0):
        if x.shape[2 + i] != wanted[i]:
            result = _smooth(result, 2 + i, wanted[i], scales[i], aligns_corners, is_cubic)
    return result.to(x.dtype).clone(memory_format=torch.contiguous_format)


def _grid_position(given: UserValue, size: Size, padding: int, aligns_corners: bool) -> UserValue:
    """Maps [-1, 1] to a coordinate. Paddings 0, 1 and 2 are zeros, border and reflection."""
    at = (given + 1) / 2 * (size - 1) if aligns_corners else ((given + 1) * size - 1) / 2
    if padding == 2:
        low, span = (0, numbers.min_or_max("max", size - 1, 1)) if aligns_corners else (-0.5, size)
        folded = (at - low).abs().fmod(2 * span)
        at = where(folded > span, 2 * span - folded, folded) + low
    return at.clamp(0, size - 1) if padding else at


@computation("grid_sampler", "grid_sampler_3d")
def _sample_grid(
    x: Tensor, grid: Tensor, mode: int, padding: int, aligns_corners: bool
) -> UserValue:
    """The mode is 0 for linear, 1 for nearest or 2 for cubic."""
    rank = x.ndim - 2
    require(
        grid.ndim == x.ndim and grid.shape[0] == x.shape[0] and grid.shape[-1] == rank,
        "the grid does not fit the input",
    )
    if mode == 2:
        return torch.ops.aten.grid_sampler_2d(
            widened(x), widened(grid), mode, padding, aligns_corners
        ).to(x.dtype)
    points = widened(grid).unsqueeze(1)
    positions = [
        _grid_position(points[..., rank - 1 - i], x.shape[2 + i], padding, aligns_corners)
        for i in range(rank)
    ]
    sizes = [*x.shape[:2], *grid.shape[1:-1]]
    if mode == 1:
        return gather(x, [0, 1, *(at.round().long() for at in positions)], sizes, 0)
    total: UserValue = 0
    for corner in itertools.product((0, 1), repeat=rank):
        places = [at.floor() + step for at, step in zip(positions, corner, strict=True)]
        share = math.prod(
            1 - (at - place).abs() for at, place in zip(positions, places, strict=True)
        )
        total = (
            total
            + widened(gather(x, [0, 1, *(place.long() for place in places)], sizes, 0)) * share
        )
    return total.to(x.dtype)


_HANDLERS: dict[str, Handler] = {
    **{f"upsample_nearest{rank}d": partial(_nearest, False) for rank in (1, 2, 3)},
    **{f"_upsample_nearest_exact{rank}d": partial(_nearest, True) for rank in (1, 2, 3)},
    **{f"upsample_{name}": _linear for name in ("linear1d", "bilinear2d", "trilinear3d")},
    "_upsample_bilinear2d_aa": partial(_antialiased, False),
    "_upsample_bicubic2d_aa": partial(_antialiased, True),
}
for _name, _handler in _HANDLERS.items():
    computation(_name)(_handler)
    computation(f"{_name}.vec")(partial(_by_size_or_scale, _handler))
