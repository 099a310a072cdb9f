"""The operations that give another view of the same memory."""

import itertools
import math
from collections.abc import Sequence

import torch

from precast.base.user_values import UserValue
from precast.capture import layouts, numbers
from precast.capture.numbers import Size
from precast.capture.tensors import (
    OPERATIONS,
    Dims,
    Operation,
    Tensor,
    operation,
    refuse_computation,
)


def sizes_from(arguments: Sequence[UserValue]) -> list[Size]:
    """The sizes in the arguments of either `f(2, 3)` or `f((2, 3))`."""
    sizes = arguments[0] if len(arguments) == 1 and not isinstance(arguments[0], int) else arguments
    return [size if numbers.is_symbolic(size) else int(size) for size in sizes]


def _with_axes(tensor: Tensor, axes: Sequence[int]) -> Tensor:
    sizes, strides = ([values[axis] for axis in axes] for values in (tensor.sizes, tensor.strides))
    return tensor.viewed(sizes=sizes, strides=strides)


def _replaced(values: list[Size], axis: int, value: Size) -> list[Size]:
    return [*values[:axis], value, *values[axis + 1 :]]


def try_view(tensor: Tensor, wanted: Sequence[Size]) -> tuple[list[Size], Tensor | None]:
    sizes = layouts.infer_sizes(wanted, math.prod(tensor.sizes))
    strides = layouts.view_strides(tensor.sizes, tensor.strides, sizes)
    return sizes, None if strides is None else tensor.viewed(sizes=sizes, strides=strides)


def _reinterpreted(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    old, new = tensor.itemsize, dtype.itemsize
    if old == new:
        return tensor.viewed(dtype=dtype)
    if not tensor.sizes or tensor.strides[-1] != 1:
        raise RuntimeError(f"the last stride must be 1 to view {tensor.dtype} as {dtype}")
    counts = [tensor.offset, tensor.sizes[-1], *tensor.strides[:-1]]
    if any(count * old % new != 0 for count in counts):
        raise RuntimeError(f"this tensor of {tensor.dtype} does not divide into {dtype}")
    offset, last, *strides = (count * old // new for count in counts)
    sizes = [*tensor.sizes[:-1], last]
    return tensor.viewed(dtype=dtype, sizes=sizes, strides=[*strides, 1], offset=offset)


@operation("view")
def view(
    tensor: Tensor,
    *arguments: UserValue,
    size: Sequence[Size] | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    arguments = arguments or (size if dtype is None else dtype,)
    if isinstance(arguments[0], torch.dtype):
        return _reinterpreted(tensor, arguments[0])
    found = try_view(tensor, sizes_from(arguments))[1]
    if found is None:
        raise RuntimeError("view size is not compatible with input tensor's size and stride")
    return found


@operation("unflatten")
def _unflatten(tensor: Tensor, dim: Size, sizes: Sequence[Size]) -> Tensor:
    axis = tensor.axis(dim)
    parts = layouts.infer_sizes(sizes, tensor.sizes[axis])
    return view(tensor, [*tensor.sizes[:axis], *parts, *tensor.sizes[axis + 1 :]])


@operation("permute")
def permute(tensor: Tensor, *arguments: UserValue, dims: Sequence[Size] | None = None) -> Tensor:
    axes = [tensor.axis(dim) for dim in sizes_from(arguments or (dims,))]
    if sorted(axes) != list(range(tensor.ndim)):
        raise RuntimeError(f"{axes} is no permutation of {tensor.ndim} dimensions")
    return _with_axes(tensor, axes)


@operation("transpose", "swapaxes", "swapdims")
def _transpose(tensor: Tensor, dim0: Size, dim1: Size) -> Tensor:
    swaps = {tensor.axis(dim0): tensor.axis(dim1), tensor.axis(dim1): tensor.axis(dim0)}
    return _with_axes(tensor, [swaps.get(axis, axis) for axis in range(tensor.ndim)])


@operation("movedim", "moveaxis")
def _movedim(tensor: Tensor, source: Dims, destination: Dims) -> Tensor:
    origins, places = ([tensor.axis(d) for d in sizes_from([e])] for e in (source, destination))
    moved = dict(zip(places, origins, strict=True))
    rest = (axis for axis in range(tensor.ndim) if axis not in origins)
    return _with_axes(tensor, [moved[p] if p in moved else next(rest) for p in range(tensor.ndim)])


@operation("unsqueeze")
def _unsqueeze(tensor: Tensor, dim: Size) -> Tensor:
    axis, sizes, strides = tensor.axis(dim, 1), list(tensor.sizes), list(tensor.strides)
    strides.insert(axis, sizes[axis] * strides[axis] if axis < tensor.ndim else 1)
    sizes.insert(axis, 1)
    return tensor.viewed(sizes=sizes, strides=strides)


@operation("squeeze")
def _squeeze(tensor: Tensor, *arguments: UserValue, dim: Dims = None) -> Tensor:
    named = sizes_from(arguments or [range(tensor.ndim) if dim is None else dim])
    axes = [tensor.axis(dim) for dim in named]
    kept = [a for a in range(tensor.ndim) if a not in axes or tensor.sizes[a] != 1]
    return _with_axes(tensor, kept)


@operation("expand", "broadcast_to")
def expand(tensor: Tensor, *arguments: UserValue, size: Sequence[Size] | None = None) -> Tensor:
    wanted = sizes_from(arguments or (size,))
    sizes = [tensor.sizes[i - len(wanted)] if s == -1 else s for i, s in enumerate(wanted)]
    strides = layouts.broadcast_strides(tensor.sizes, tensor.strides, sizes)
    return tensor.viewed(sizes=sizes, strides=strides)


@operation("as_strided")
def _as_strided(
    tensor: Tensor, size: Sequence[Size], stride: Sequence[Size], storage_offset: Size | None = None
) -> Tensor:
    offset = tensor.offset if storage_offset is None else storage_offset
    result = tensor.viewed(sizes=sizes_from([size]), strides=sizes_from([stride]), offset=offset)
    if any(count < 0 for count in (offset, *result.sizes, *result.strides)):
        raise RuntimeError("as_strided takes no negative size, stride or offset")
    end = (offset + layouts.reach_of(result.sizes, result.strides)) * tensor.itemsize
    if tensor.memory.parameter is None and result.numel() != 0 and end > tensor.memory.bytes:
        raise RuntimeError("as_strided reaches past the end of the storage")
    return result


def _narrowed(tensor: Tensor, axis: int, start: Size, length: Size, step: Size = 1) -> Tensor:
    stride = tensor.strides[axis]
    return tensor.viewed(
        sizes=_replaced(tensor.sizes, axis, length),
        strides=_replaced(tensor.strides, axis, stride * step),
        offset=tensor.offset + start * stride,
    )


@operation("narrow")
def _narrow(tensor: Tensor, dim: Size, start: Size, length: Size) -> Tensor:
    axis = tensor.axis(dim)
    start = start + tensor.sizes[axis] if start < 0 else start
    if start < 0 or length < 0 or start + length > tensor.sizes[axis]:
        raise RuntimeError(f"narrow reaches outside dimension {axis}")
    return _narrowed(tensor, axis, start, length)


@operation("select")
def _select(tensor: Tensor, dim: Size, index: Size) -> Tensor:
    axis = tensor.axis(dim)
    position = index + tensor.sizes[axis] if index < 0 else index
    if position < 0 or position >= tensor.sizes[axis]:
        raise IndexError(f"index {numbers.value_of(index)} is out of bounds for dimension {axis}")
    others = [other for other in range(tensor.ndim) if other != axis]
    return _with_axes(_narrowed(tensor, axis, position, 1), others)


def _sliced(tensor: Tensor, axis: int, part: slice) -> Tensor:
    size, step = tensor.sizes[axis], 1 if part.step is None else part.step
    if step <= 0:
        raise ValueError("step must be greater than zero")

    def clamped(end: Size | None, default: Size) -> Size:
        if end is None:
            return default
        end = sizes_from([[end]])[0]
        return (
            numbers.min_or_max("max", end + size, 0)
            if end < 0
            else numbers.min_or_max("min", end, size)
        )

    start = clamped(part.start, 0)
    length = numbers.min_or_max("max", clamped(part.stop, size) - start, 0)
    return _narrowed(tensor, axis, start, numbers.cdiv(length, step), step)


@operation("__getitem__")
def _index(tensor: Tensor, index: UserValue) -> Tensor:
    items = index if isinstance(index, tuple) else (index,)
    named = sum(item is not None and item is not ... for item in items)
    if named > tensor.ndim:
        raise IndexError(f"too many indices for tensor of dimension {tensor.ndim}")
    result, axis = tensor.viewed(), 0
    for item in items:
        if item is ...:
            axis += tensor.ndim - named
        elif item is None:
            result, axis = _unsqueeze(result, axis), axis + 1
        elif isinstance(item, slice):
            result, axis = _sliced(result, axis, item), axis + 1
        elif isinstance(item, int) and not isinstance(item, bool):
            result = _select(result, axis, item)
        else:
            refuse_computation("indexing with a tensor, a list or a mask")
    return result


@operation("split", "split_with_sizes")
def _split(
    tensor: Tensor, split_size_or_sections: Size | Sequence[Size], dim: Size = 0
) -> tuple[Tensor, ...]:
    axis, lengths = tensor.axis(dim), split_size_or_sections
    size = tensor.sizes[axis]
    if isinstance(lengths, int):
        count = 1 if size == 0 else numbers.pinned(numbers.cdiv(size, lengths))
        lengths = [lengths] * (count - 1) + [size - lengths * (count - 1)]
    if sum(lengths) != size or any(length < 0 for length in lengths):
        raise RuntimeError(f"the split's sizes do not add up to dimension {axis}")
    starts = itertools.accumulate(lengths, initial=0)
    return tuple(_narrowed(tensor, axis, s, n) for s, n in zip(starts, lengths, strict=False))


@operation("chunk")
def _chunk(tensor: Tensor, chunks: Size, dim: Size = 0) -> tuple[Tensor, ...]:
    size = tensor.size(dim)
    return _split(tensor, [0] * int(chunks) if size == 0 else numbers.cdiv(size, chunks), dim)


@operation("unbind")
def _unbind(tensor: Tensor, dim: Size = 0) -> tuple[Tensor, ...]:
    return tuple(_select(tensor, dim, index) for index in range(tensor.size(dim)))


def _in_place(name: str) -> Operation:
    return lambda tensor, *rest, **named: tensor.become(OPERATIONS[name](tensor, *rest, **named))


OPERATIONS.update(
    {
        "view_as": lambda tensor, other: view(tensor, other.shape),
        "expand_as": lambda tensor, other: expand(tensor, other.shape),
        "t": lambda tensor: _transpose(tensor, 0, -1),
        "T": lambda tensor: _with_axes(tensor, range(tensor.ndim)[::-1]),
        "mT": lambda tensor: _transpose(tensor, -2, -1),
        "data": Tensor.viewed,
        "detach": Tensor.viewed,
    }
)
for _name in ("squeeze", "unsqueeze", "transpose", "t", "detach"):
    OPERATIONS[f"{_name}_"] = _in_place(_name)
