"""Operators that put elements into groups which the data decides, while the sizes stay fixed."""

import math

import torch

from precast.base.user_values import UserValue
from precast.capture.handlers import computation, require
from precast.capture.numbers import Size
from precast.capture.operators.pointwise import where
from precast.capture.operators.primitives import iota, scatter, widened
from precast.capture.tensors import Tensor, view_of
from precast.sizes.operators import Scalar


@computation("embedding_renorm_")
def _renormalise(weight: Tensor, index: Tensor, most: float, power: float) -> UserValue:
    rows = widened(weight[index.flatten()])
    norms = torch.linalg.vector_norm(rows, power, 1, keepdim=True)
    return weight.index_put_(
        (index.flatten(),),
        where(norms > most, rows * (most / (norms + 1e-7)), rows).to(weight.dtype),
    )


@computation("embedding_bag")
def _embedding_bag(
    weight: Tensor,
    index: Tensor,
    offsets: Tensor,
    scales_gradient: bool = False,
    mode: int = 0,
    is_sparse: bool = False,
    factors: Tensor | None = None,
    has_last_offset: bool = False,
    padding: int | None = None,
) -> UserValue:
    """Modes 0, 1 and 2 are sum, mean and maximum. Only training uses the other results."""
    count = offsets.shape[0] - has_last_offset
    bags = torch.searchsorted(offsets.long(), iota(index.shape[0]), right=True) - 1
    if padding is not None:
        bags = where(index == padding % weight.shape[0], -1, bags)
    rows = widened(weight.index_select(0, index))
    rows = rows if factors is None else rows * factors[:, None]
    sizes = bags.new_zeros(count)
    scatter(sizes, [bags], torch.ones_like(bags), "add")
    result = rows.new_zeros(count, weight.shape[1])
    result.scatter_reduce_(
        0,
        bags[:, None].expand(rows.shape),
        rows,
        "amax" if mode == 2 else "sum",
        include_self=False,
    )
    result = result / sizes.clamp(min=1)[:, None] if mode == 1 else result
    return result.to(weight.dtype), bags, sizes, sizes


@computation("segment_reduce")
def _reduce_segments(
    data: Tensor,
    reduction: str,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: Size = 0,
    unsafe: bool = False,
    initial: Scalar | None = None,
) -> UserValue:
    axis = view_of(data).axis(axis)
    if offsets is None:
        require(lengths is not None, "segment_reduce needs lengths or offsets")
        offsets = torch.nn.functional.pad(torch.cumsum(lengths, -1), (1, 0))
    positions = iota(data.shape[axis]).expand(*data.shape[:axis], -1)
    rest = (..., *[None] * (data.ndim - axis - 1))
    segments = (torch.searchsorted(offsets.long(), positions, right=True) - 1)[rest].expand(
        data.shape
    )
    counts = offsets.diff()[rest]
    start = (
        {"max": -math.inf, "min": math.inf, "prod": 1}.get(reduction, 0)
        if initial is None
        else initial
    )
    wide = widened(data)
    result = wide.new_full([*data.shape[:axis], counts.shape[axis], *data.shape[axis + 1 :]], start)
    result.scatter_reduce_(
        axis,
        segments,
        wide,
        {"max": "amax", "min": "amin", "mean": "sum"}.get(reduction, reduction),
    )
    if reduction == "mean":
        result = result / (counts if initial is None else counts.clamp(min=1))
    return result.to(data.dtype)


@computation("histc")
def _histc(x: Tensor, bins: int = 100, low: UserValue = 0, high: UserValue = 0) -> UserValue:
    values = widened(x).flatten()
    if low == high and x.numel() > 0:
        low, high = values.min(), values.max()
        low, high = where(low == high, low - 1, low), where(low == high, high + 1, high)
    scaled = ((values - low) * bins).div(
        high - low, rounding_mode=None if x.is_floating_point() else "trunc"
    )
    places = where((values >= low) & (values <= high), scaled.long().clamp(max=bins - 1), -1)
    counts = places.new_zeros(bins)
    scatter(counts, [places], torch.ones_like(places), "add")
    return counts.to(x.dtype)


@computation("nonzero_static")
def _nonzero_static(x: Tensor, size: Size, fill_value: int = -1) -> UserValue:
    is_set = x.flatten() != 0
    result = torch.full((size, x.ndim), fill_value, dtype=torch.int64, device=x.device)
    places, positions = where(is_set, is_set.cumsum(0) - 1, -1), iota(x.numel())
    for axis in reversed(range(x.ndim) if x.numel() > 0 else ()):
        scatter(result[:, axis], [places], positions.fmod(x.shape[axis]))
        positions = positions.div(x.shape[axis], rounding_mode="trunc")
    return result
