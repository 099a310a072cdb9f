"""Sorting, selecting by rank, and searching in sorted rows."""

import math

import torch

from precast.base.user_values import UserValue
from precast.capture import numbers
from precast.capture.handlers import computation, require
from precast.capture.numbers import Size, is_same
from precast.capture.operations import emit
from precast.capture.operators.pointwise import as_tensor, common_type, where
from precast.capture.operators.primitives import bitcast, gather, wide_type, widened
from precast.capture.tensors import Operand, Tensor, refuse_computation, tensor_of, view_of
from precast.capture.views import allocate
from precast.messages import graph

Pair = tuple[UserValue, UserValue]  # values, and their positions


def _flip_negatives(bits: UserValue) -> UserValue:
    return bits ^ ((bits >> (8 * bits.dtype.itemsize - 1)) & torch.iinfo(bits.dtype).max)


def ordered_integers(x: Tensor, nan_is_least: bool = False) -> UserValue:
    """Integers of 32 or 64 bits that are in the same order as the elements."""
    if x.dtype == torch.uint64:
        refuse_computation()
    if not x.is_floating_point():
        return x.long() if x.dtype in (torch.int64, torch.uint32) else x.int()
    bits = bitcast(widened(x), torch.int64 if x.dtype == torch.float64 else torch.int32)
    limits = torch.iinfo(bits.dtype)
    return where(x.isnan(), limits.min if nan_is_least else limits.max, _flip_negatives(bits))


def from_ordered_integers(keys: Tensor, dtype: torch.dtype) -> UserValue:
    return (
        bitcast(_flip_negatives(keys), wide_type(dtype)) if dtype.is_floating_point else keys
    ).to(dtype)


def _first_positions(keys: UserValue, axis: int, count: Size) -> UserValue:
    if keys.dtype == torch.int64:
        # A stable sort by the high half keeps the order of the low half.
        by_low = _first_positions((keys - (1 << 31)).int(), axis, keys.shape[axis])
        return by_low.gather(
            axis, _first_positions((keys >> 32).int().gather(axis, by_low), axis, count)
        )
    view = view_of(keys)
    require(view.sizes[axis] < 1 << 31, "a row to sort must have fewer than 2**31 elements")
    made = allocate(torch.int64, [count if a == axis else n for a, n in enumerate(view.sizes)])
    emit(graph.Sort(axis), made, [view])
    return tensor_of(made)


def _sorted(x: Tensor, dim: Size, descending: bool, count: Size | None = None) -> Pair:
    axis = view_of(x).axis(dim)
    if x.ndim == 0 or (count is None and is_same(x.shape[axis], 1)):
        return x.clone(), torch.zeros_like(x, dtype=torch.int64)
    # The two zeros are equal, so a stable sort keeps their order.
    keys = ordered_integers(where(x == 0, 0, x) if x.is_floating_point() else x)
    positions = _first_positions(
        ~keys if descending else keys, axis, x.shape[axis] if count is None else count
    )
    return x.gather(axis, positions), positions


@computation("sort")
def _sort(x: Tensor, dim: Size = -1, descending: bool = False, stable: bool | None = None) -> Pair:
    return _sorted(x, dim, descending)


def _length(x: Tensor, dim: Size) -> Size:
    return 1 if x.ndim == 0 else x.shape[view_of(x).axis(dim)]


@computation("topk")
def _topk(
    x: Tensor, count: Size, dim: Size = -1, largest: bool = True, is_sorted: bool = True
) -> Pair:
    require(0 <= count <= _length(x, dim), "selected index k out of range")
    return _sorted(x, dim, largest, count)


def _picked(pair: Pair, dim: Size, rank: UserValue, keepdim: bool) -> Pair:
    if pair[0].ndim == 0:
        return pair
    values, positions = (each.gather(dim, rank) for each in pair)
    return (values, positions) if keepdim else (values.squeeze(dim), positions.squeeze(dim))


@computation("kthvalue")
def _kthvalue(x: Tensor, rank: Size, dim: Size = -1, keepdim: bool = False) -> Pair:
    require(1 <= rank <= _length(x, dim), "selected number k out of range")
    ranks = torch.full_like(x.sum(dim, keepdim=True), rank - 1, dtype=torch.int64)
    return _picked(_sorted(x, dim, False, rank), dim, ranks, keepdim)


def _median(
    ignores_nan: bool, x: Tensor, dim: Size | None = None, keepdim: bool = False
) -> UserValue:
    if dim is None:
        return (
            x.new_full((), math.nan) if x.numel() == 0 else _median(ignores_nan, x.flatten(), 0)[0]
        )
    length = _length(x, dim)
    require(length > 0, "median needs at least one element along its dimension")
    count = (~x.isnan()).sum(dim, keepdim=True)  # the NaNs are sorted after these
    rank = (count - 1).clamp(min=0) >> 1
    return _picked(
        _sorted(x, dim, False),
        dim,
        rank if ignores_nan else where(count < length, count, rank),
        keepdim,
    )


computation("median")(lambda *arguments: _median(False, *arguments))
computation("nanmedian")(lambda *arguments: _median(True, *arguments))


@computation("mode")
def _mode(x: Tensor, dim: Size = -1, keepdim: bool = False) -> Pair:
    """The least of the most frequent values, and its last position."""
    require(_length(x, dim) > 0, "mode needs at least one element along its dimension")
    pair = _sorted(x, dim, False)
    if x.ndim == 0:
        return pair
    rows = pair[0].movedim(dim, -1)
    ends = _search(rows, rows, right=True).movedim(-1, dim)
    counts = ends - _search(rows, rows).movedim(-1, dim)
    return _picked(pair, dim, ends.gather(dim, counts.argmax(dim, keepdim=True)) - 1, keepdim)


@computation("searchsorted")
def _search(
    rows: Tensor,
    given: Operand,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> UserValue:
    dtype = common_type(rows, given)
    wanted = as_tensor(given, dtype).to(dtype)
    require(
        rows.ndim == 1 or rows.shape[:-1] == wanted.shape[:-1], "the rows do not match the values"
    )
    rows = rows.to(dtype) if sorter is None else rows.to(dtype).gather(-1, sorter)
    length, found = rows.shape[-1], torch.zeros_like(wanted, dtype=torch.int64)
    # A binary search, with as many steps as the longest row needs.
    for bit in reversed(range(int(min(numbers.bounds_of(length)[1], 1 << 62)).bit_length())):
        further = found + (1 << bit)
        seen = gather(rows, [*range(rows.ndim - 1), further - 1], wanted.shape)
        is_after = ~(seen > wanted) if right or side == "right" else ~(seen >= wanted)
        found = where((further <= length) & is_after, further, found)
    return found.to(torch.int32 if out_int32 else torch.int64).contiguous()


@computation("bucketize")
def _bucketize(
    x: Operand, boundaries: Tensor, out_int32: bool = False, right: bool = False
) -> UserValue:
    require(boundaries.ndim == 1, "the boundaries must be a vector")
    return _search(boundaries, x, out_int32, right)
