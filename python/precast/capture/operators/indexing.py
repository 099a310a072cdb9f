"""Operators that move elements: gathers, scatters, joins and padding."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import torch

from precast.base.user_values import UserValue
from precast.capture import layouts, recording
from precast.capture.handlers import computation, require
from precast.capture.numbers import Size, is_same
from precast.capture.operators.ordering import from_ordered_integers, ordered_integers
from precast.capture.operators.pointwise import where
from precast.capture.operators.primitives import (
    Placement,
    along,
    axes_of,
    broadcast_sizes,
    gather,
    iota,
    scatter,
)
from precast.capture.tensors import Operand, Tensor, tensor_of, view_of
from precast.capture.views import allocate
from precast.sizes.operators import Scalar

# A join of more tensors than this is made in several steps.
_MOST_JOINED = 8


def _check_index(index: Tensor) -> None:
    require(index.dtype in (torch.int32, torch.int64), "an index must be int32 or int64")


def _wrapped(index: Tensor, size: Size) -> UserValue:
    _check_index(index)
    index = index.long()
    return where(index < 0, index + size, index)


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _place_indices(x: Tensor, indices: Sequence[Tensor | None]) -> tuple[Placement, list[Size]]:
    """Follows NumPy's rules for `x[indices]`, and also returns the sizes of that."""
    if any(map(_is_mask, indices)):
        recording.refuse(
            "the number of elements that a mask selects depends on its data",
            "keep the size fixed, for example with `torch.where` or `masked_fill`",
        )
    if len(indices) > x.ndim:
        raise IndexError(f"too many indices for tensor of dimension {x.ndim}")
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    shared = broadcast_sizes([index.shape for index in given.values()])
    others = [axis for axis in range(x.ndim) if axis not in given]
    are_adjacent = max(given) - min(given) < len(given)
    before = others[: min(given)] if are_adjacent else []
    after = others[len(before) :]
    placement: list[int | Tensor] = []
    for axis, size in enumerate(x.shape):
        if axis in given:
            placement.append(_wrapped(given[axis], size)[(..., *[None] * len(after))])
        else:
            placement.append(others.index(axis) + (len(shared) if axis in after else 0))
    return placement, [*(x.shape[a] for a in before), *shared, *(x.shape[a] for a in after)]


@computation("index", "_unsafe_index")
def _index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return gather(x, *_place_indices(x, indices))


def _add_into(x: Tensor, placement: Placement, values: Tensor, widens: bool = False) -> None:
    if x.dtype.itemsize >= 4 or (x.is_floating_point() and not widens):
        return scatter(x, placement, values, "add")
    # A GPU has no atomic addition for narrower integers.
    wide = x.float() if x.is_floating_point() else x.int()
    scatter(wide, placement, values.to(wide.dtype), "add")
    x.copy_(wide)
    return None


@computation("index_put_", "_index_put_impl_")
def _index_put(
    x: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    adds: bool = False,
    unsafe: bool = False,
) -> Tensor:
    require(values.dtype == x.dtype, "index_put needs values of the tensor's own type")
    *skipped, mask = indices
    if mask is not None and _is_mask(mask) and all(each is None for each in skipped):
        covered = x.shape[len(skipped) : len(skipped) + mask.ndim]
        if list(covered) != list(mask.shape):
            raise IndexError("the shape of the mask does not match that of the tensor")
        rest = x.ndim - len(skipped) - mask.ndim
        # If the values are the same for each selected element, their number does not matter.
        if all(is_same(size, 1) for size in values.shape[: max(values.ndim - rest, 0)]):
            values = values.reshape(values.shape[max(values.ndim - rest, 0) :])
            return x.copy_(where(mask[(..., *[None] * rest)], x + values if adds else values, x))
    placement, sizes = _place_indices(x, indices)
    while values.ndim > len(sizes) and values.shape[0] == 1:
        values = values[0]
    if adds:  # unlike its other scatters, PyTorch adds these up in fp32
        _add_into(x, placement, values.expand(sizes), widens=True)
    else:
        scatter(x, placement, values.expand(sizes))
    return x


def _at_least_1d(x: UserValue) -> UserValue:
    return x.view(1) if x.ndim == 0 else x


def _place_along(x: Tensor, dim: Size, index: Tensor) -> Placement:
    """For `gather` and `scatter`, whose index has a coordinate for each element."""
    _check_index(index)
    axis = view_of(x).axis(dim)
    require(index.ndim == x.ndim, "the index must have as many dimensions as the tensor")
    fits = all(a == axis or index.shape[a] <= x.shape[a] for a in range(x.ndim))
    require(fits, "the index is larger than the tensor along another dimension")
    return [index if a == axis else a for a in range(x.ndim)]


@computation("gather")
def _gather(x: Tensor, dim: Size, index: Tensor, sparse_grad: bool = False) -> UserValue:
    if is_same(index.numel(), 0):
        return x.new_empty(index.shape)
    x, coordinates = _at_least_1d(x), _at_least_1d(index)
    return gather(x, _place_along(x, dim, coordinates), coordinates.shape).view(index.shape)


@computation("index_select")
def _index_select(x: Tensor, dim: Size, index: Tensor) -> UserValue:
    _check_index(index)
    require(index.ndim <= 1, "the index of index_select must be a vector")
    source, axis = _at_least_1d(x), view_of(x).axis(dim)
    coordinates = index.reshape([index.numel() if a == axis else 1 for a in range(source.ndim)])
    selected = along(source, axis, coordinates).contiguous()
    return selected.view(()) if x.ndim == 0 else selected


@computation("embedding")
def _embedding(weight: Tensor, index: Tensor, *for_training: object) -> Tensor:
    _check_index(index)
    require(weight.ndim == 2, "the weight of an embedding must be a matrix")
    return gather(weight, [index[..., None], index.ndim], [*index.shape, weight.shape[1]])


def _multiply_into(x: Tensor, axis: int, index: Tensor, values: Tensor) -> None:
    """A GPU has no atomic multiplication, so each element looks at every value of its row."""
    part = x[tuple(slice(None if a == axis else n) for a, n in enumerate(index.shape))]
    is_own = index.unsqueeze(axis) == iota(x.shape[axis], axis, x.ndim + 1)
    part.mul_(
        where(is_own, values.unsqueeze(axis), values.new_ones(())).prod(axis + 1, dtype=x.dtype)
    )


def _reduce_into(
    x: Tensor,
    dim: Size,
    index: Tensor,
    source: Operand,
    reduction: str | None,
    include_self: bool = True,
) -> Tensor:
    if is_same(index.numel(), 0):
        return x
    target, index = _at_least_1d(x), _at_least_1d(index)
    if isinstance(source, Tensor):
        require(source.dtype == x.dtype, "scatter needs values of the tensor's own type")
        source = _at_least_1d(source)
        fits = source.ndim == index.ndim and all(
            map(lambda a, b: a <= b, index.shape, source.shape)
        )
        require(fits, "the index is larger than the values")
        values = source[tuple(map(slice, index.shape))]
    else:
        values = x.new_full(index.shape, source)
    placement = _place_along(target, dim, index)
    if not include_self:
        identity = values.new_full(index.shape, int(reduction == "prod"))
        scatter(target, placement, values if reduction in ("amax", "amin") else identity)
    if reduction is None:
        scatter(target, placement, values)
    elif reduction in ("prod", "multiply"):
        _multiply_into(target, view_of(target).axis(dim), index, values)
    elif reduction in ("amax", "amin"):
        # As integers, because an atomic maximum of floats does not keep a NaN.
        keys, new = (
            ordered_integers(each, nan_is_least=reduction == "amin") for each in (target, values)
        )
        keys = keys.clone()
        scatter(keys, placement, new, reduction[1:])
        target.copy_(from_ordered_integers(keys, x.dtype))
    else:
        require(reduction in ("sum", "add", "mean"), f"there is no reduction `{reduction}`")
        _add_into(target, placement, values)
    if reduction == "mean":
        counts = torch.full_like(target, include_self, dtype=torch.int32)
        scatter(counts, placement, torch.ones_like(values, dtype=torch.int32), "add")
        target.copy_(
            target.div(
                counts.clamp(min=1), rounding_mode=None if x.is_floating_point() else "floor"
            )
        )
    return x


def _scatter(
    x: Tensor, dim: Size, index: Tensor, source: Operand, reduce: str | None = None
) -> Tensor:
    return _reduce_into(x, dim, index, source, reduce)


def _reduce_slices(
    x: Tensor,
    dim: Size,
    index: Tensor,
    source: Tensor,
    reduction: str | None = None,
    include_self: bool = True,
) -> Tensor:
    source, axis = _at_least_1d(source), view_of(x).axis(dim)
    wanted = [index.numel() if a == axis else n for a, n in enumerate(_at_least_1d(x).shape)]
    require(list(source.shape) == wanted, "the values do not match the tensor and the index")
    coordinates = index.reshape([n if a == axis else 1 for a, n in enumerate(wanted)])
    return _reduce_into(x, dim, coordinates.expand(wanted), source, reduction, include_self)


def _index_add(x: Tensor, dim: Size, index: Tensor, source: Tensor, alpha: Scalar = 1) -> Tensor:
    return _reduce_slices(x, dim, index, (source * alpha).to(x.dtype), "sum")


def _put(x: Tensor, index: Tensor, source: Tensor, adds: bool = False) -> Tensor:
    flat = x.flatten()
    _index_put(flat, [index.flatten()], source.flatten(), adds)
    return x.copy_(flat.view(x.shape))


def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    selected = mask.expand(x.shape).flatten()
    values = gather(source.flatten(), [selected.cumsum(0) - 1], [x.numel()])
    return x.copy_(where(mask, values.view(x.shape), x))


def _on_a_copy(in_place: UserValue, x: Tensor, *rest: object, **keywords: object) -> UserValue:
    return in_place(x.clone(), *rest, **keywords)


_UPDATES: dict[str, Callable[..., Tensor]] = {
    "scatter": _scatter,
    "scatter_add": partial(_scatter, reduce="sum"),
    "scatter_reduce": _reduce_into,
    "index_copy": _reduce_slices,
    "index_reduce": _reduce_slices,
    "index_add": _index_add,
    "index_put": _index_put,
    "put": _put,
}
for _name, _in_place in _UPDATES.items():
    computation(f"{_name}_")(_in_place)
    computation(_name)(partial(_on_a_copy, _in_place))
computation("_unsafe_index_put")(partial(_on_a_copy, _index_put))
computation("masked_scatter_")(_masked_scatter)


@computation("masked_scatter")
def _masked_scatter_on_a_copy(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    return _masked_scatter(
        x.expand(broadcast_sizes([x.shape, mask.shape])).contiguous().clone(), mask, source
    )


def _joined(tensors: Sequence[Tensor], axis: int) -> UserValue:
    """As one expression, so that it fuses with what comes before it and after it."""
    ends = list(itertools.accumulate(tensor.shape[axis] for tensor in tensors))
    position = iota(ends[-1], axis, tensors[0].ndim)
    parts = [
        along(tensor, axis, position - (end - tensor.shape[axis]), 0)
        for tensor, end in zip(tensors, ends, strict=True)
    ]
    result = parts[-1]
    for part, end in zip(parts[-2::-1], ends[-2::-1], strict=True):
        result = where(position < end, part, result)
    return result


@computation("cat")
def _cat(given: Sequence[Tensor], dim: Size = 0) -> UserValue:
    dtype = reduce(torch.promote_types, (tensor.dtype for tensor in given))
    # For old code's sake, PyTorch skips an empty vector whatever the rank of the others.
    tensors = [t for t in given if not (t.ndim == 1 and is_same(t.shape[0], 0))] or given[:1]
    first, axis = (
        tensors[0],
        0
        if is_same(tensors[0].numel(), 0) and tensors[0].ndim == 1
        else view_of(tensors[0]).axis(dim),
    )
    require(first.ndim > 0, "a 0-d tensor cannot be joined")
    for tensor in tensors:
        fits = tensor.ndim == first.ndim and all(
            a == axis or tensor.shape[a] == first.shape[a] for a in range(first.ndim)
        )
        require(fits, f"the sizes of the tensors must match, except in dimension {axis}")
    sizes = [
        sum(t.shape[a] for t in tensors) if a == axis else n for a, n in enumerate(first.shape)
    ]
    is_channels_last = first.ndim in (4, 5) and all(
        is_same(t.stride(1), 1) and not is_same(t.stride(-1), 1) for t in tensors
    )
    strides = layouts.strides_in_order(sizes, first.stride()) if is_channels_last else None
    result, start = tensor_of(allocate(dtype, sizes, strides)), 0
    is_bytes = dtype.is_floating_point and dtype.itemsize == 1
    # A copy of a computed part fuses with its producer, which then writes the result in place.
    # Parts of rows are joined by one expression instead, which fuses with its reader.
    given_count = sum(view_of(tensor).memory.parameter is not None for tensor in tensors)
    is_in_place = first.ndim > 2 and axis < first.ndim - 1 and given_count <= 1
    step = 1 if is_bytes or is_in_place else _MOST_JOINED
    for at in range(0, len(tensors), step):
        batch = [tensor.to(dtype) for tensor in tensors[at : at + step]]
        part = batch[0] if len(batch) == 1 else _joined(batch, axis)
        result.narrow(axis, start, part.shape[axis]).copy_(part)
        start += part.shape[axis]
    return result


@computation("stack")
def _stack(tensors: Sequence[Tensor], dim: Size = 0) -> UserValue:
    axis = view_of(tensors[0]).axis(dim, 1)
    return _cat([tensor.unsqueeze(axis) for tensor in tensors], axis)


@computation("flip", "prims.rev")
def _flip(x: Tensor, dims: Sequence[Size]) -> Tensor:
    axes = axes_of(x, dims) if dims else []
    placement = [n - 1 - iota(n, a, x.ndim) if a in axes else a for a, n in enumerate(x.shape)]
    return gather(x, placement, x.shape, order=x.stride())


@computation("constant_pad_nd")
def _pad(x: Tensor, amounts: Sequence[Size], value: Scalar = 0) -> Tensor:
    require(
        len(amounts) % 2 == 0 and len(amounts) <= 2 * x.ndim, "the padding does not fit the tensor"
    )
    sizes: list[Size] = list(x.shape)
    placement: list[int | Tensor] = list(range(x.ndim))
    for axis, before, after in zip(
        reversed(range(x.ndim)), amounts[::2], amounts[1::2], strict=False
    ):
        if not (is_same(before, 0) and is_same(after, 0)):
            sizes[axis] += before + after
            placement[axis] = iota(sizes[axis], axis, x.ndim) - before
    return gather(x, placement, sizes, value, x.stride())


@computation("repeat")
def _repeat(x: Tensor, counts: Sequence[Size]) -> UserValue:
    require(len(counts) >= x.ndim, "repeat needs a count for each dimension")
    sizes = [*[1] * (len(counts) - x.ndim), *x.shape]
    pairs = list(zip(counts, sizes, strict=True))
    spread = x.reshape([n for size in sizes for n in (1, size)]).expand(
        [n for pair in pairs for n in pair]
    )
    return spread.clone(memory_format=torch.contiguous_format).view(list(map(math.prod, pairs)))


@computation("repeat_interleave.Tensor")
def _repeat_positions(counts: Tensor, output_size: Size | None = None) -> UserValue:
    if output_size is None:
        return NotImplemented
    return torch.searchsorted(counts.cumsum(0), iota(output_size), right=True).to(counts.dtype)


@computation("one_hot")
def _one_hot(x: Tensor, classes: Size = -1) -> UserValue:
    return NotImplemented if classes == -1 else (x[..., None] == iota(classes)).long()


@computation("as_strided_scatter")
def _as_strided_scatter(
    x: Tensor,
    values: Tensor,
    sizes: Sequence[Size],
    strides: Sequence[Size],
    offset: Size | None = None,
) -> UserValue:
    if not (x.is_contiguous() and x.storage_offset() == 0):
        return NotImplemented
    result = x.clone()
    result.as_strided(sizes, strides, offset).copy_(values)
    return result


@computation("tensor_split.tensor_indices_or_sections")
def _split_by_tensor(x: Tensor, sections: Tensor, dim: Size = 0) -> UserValue:
    return x.tensor_split(sections.tolist(), dim)
