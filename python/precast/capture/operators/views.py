"""The operators that give another view of the same memory."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from precast.base.user_values import UserValue
from precast.capture import layouts, numbers
from precast.capture.handlers import BASIC, require
from precast.capture.numbers import Size
from precast.capture.tensors import Tensor, become, tensor_of, view_of
from precast.capture.views import View

_Function = TypeVar("_Function", bound=Callable[..., View | list[View]])
Dims = Size | Sequence[Size] | None


def _views(*names: str) -> Callable[[_Function], _Function]:
    """Registers a function of views as the handler of these operators and their in-place forms."""

    def register(function: _Function) -> _Function:
        def handler(tensor: Tensor, *rest: object, **keywords: object) -> object:
            found = function(view_of(tensor), *rest, **keywords)
            return tensor_of(found) if isinstance(found, View) else list(map(tensor_of, found))

        def in_place(tensor: Tensor, *rest: object) -> Tensor:
            found = function(view_of(tensor), *rest)
            assert isinstance(found, View)
            return become(tensor, found)

        for name in names:
            BASIC[name], BASIC[f"{name}_"] = handler, in_place
        return function

    return register


def as_list(dims: Size | Sequence[Size]) -> list[Size]:
    return [dims] if isinstance(dims, int) else list(dims)


def _replaced(values: list[Size], axis: int, value: Size) -> list[Size]:
    return [*values[:axis], value, *values[axis + 1 :]]


def try_view(view: View, wanted: Sequence[Size]) -> tuple[list[Size], View | None]:
    sizes = layouts.infer_sizes(wanted, view.count)
    strides = layouts.view_strides(view.sizes, view.strides, sizes)
    return sizes, None if strides is None else view.changed(sizes=sizes, strides=strides)


@_views("view.dtype", "prims.view_of_dtype")
def reinterpreted(view: View, dtype: torch.dtype) -> View:
    old, new = view.itemsize, dtype.itemsize
    if old == new:
        return view.changed(dtype=dtype)
    require(
        view.sizes and view.strides[-1] == 1,
        f"the last stride must be 1 to view {view.dtype} as {dtype}",
    )
    counts = [view.offset, view.sizes[-1], *view.strides[:-1]]
    if any(count * old % new != 0 for count in counts):
        raise RuntimeError(f"this tensor of {view.dtype} does not divide into {dtype}")
    offset, last, *strides = (count * old // new for count in counts)
    sizes = [*view.sizes[:-1], last]
    return view.changed(dtype=dtype, sizes=sizes, strides=[*strides, 1], offset=offset)


@_views("view", "_unsafe_view")
def with_sizes(view: View, sizes: Sequence[Size]) -> View:
    found = try_view(view, sizes)[1]
    if found is None:
        raise RuntimeError("view size is not compatible with input tensor's size and stride")
    return found


@_views("alias", "detach", "lift_fresh", "prims.view_of")
def _alias(view: View) -> View:
    return view


@_views("unflatten")
def _unflatten(view: View, dim: Size, sizes: Sequence[Size]) -> View:
    axis = view.axis(dim)
    parts = layouts.infer_sizes(sizes, view.sizes[axis])
    return with_sizes(view, [*view.sizes[:axis], *parts, *view.sizes[axis + 1 :]])


@_views("permute")
def _permute(view: View, dims: Sequence[Size]) -> View:
    axes = [view.axis(dim) for dim in dims]
    require(
        sorted(axes) == list(range(view.ndim)),
        f"{axes} is no permutation of {view.ndim} dimensions",
    )
    return view.with_axes(axes)


@_views("transpose", "swapaxes", "swapdims")
def _transpose(view: View, dim0: Size, dim1: Size) -> View:
    swaps = {view.axis(dim0): view.axis(dim1), view.axis(dim1): view.axis(dim0)}
    return view.with_axes([swaps.get(axis, axis) for axis in range(view.ndim)])


@_views("t")
def _t(view: View) -> View:
    require(view.ndim <= 2, "t() expects a tensor with at most 2 dimensions")
    return _transpose(view, 0, -1)


@_views("unsqueeze")
def unsqueeze(view: View, dim: Size) -> View:
    axis, sizes, strides = view.axis(dim, 1), list(view.sizes), list(view.strides)
    strides.insert(axis, sizes[axis] * strides[axis] if axis < view.ndim else 1)
    sizes.insert(axis, 1)
    return view.changed(sizes=sizes, strides=strides)


@_views("squeeze", "prims.squeeze")
def _squeeze(view: View, dims: Dims = None) -> View:
    axes = range(view.ndim) if dims is None else [view.axis(dim) for dim in as_list(dims)]
    return view.with_axes([a for a in range(view.ndim) if a not in axes or view.sizes[a] != 1])


@_views("expand", "broadcast_to")
def expand(view: View, wanted: Sequence[Size], implicit: bool = False) -> View:
    sizes = [view.sizes[i - len(wanted)] if s == -1 else s for i, s in enumerate(wanted)]
    strides = layouts.broadcast_strides(view.sizes, view.strides, sizes)
    return view.changed(sizes=sizes, strides=strides)


@_views("as_strided", "prims.as_strided")
def _as_strided(
    view: View, sizes: Sequence[Size], strides: Sequence[Size], offset: Size | None = None
) -> View:
    offset = view.offset if offset is None else offset
    result = view.changed(sizes=list(sizes), strides=list(strides), offset=offset)
    require(len(sizes) == len(strides), "as_strided needs as many strides as sizes")
    if any(count < 0 for count in (offset, *sizes, *strides)):
        raise RuntimeError("as_strided takes no negative size, stride or offset")
    end = (offset + layouts.reach_of(sizes, strides)) * view.itemsize
    if view.memory.parameter is None and result.count != 0 and end > view.memory.bytes:
        raise RuntimeError("as_strided reaches past the end of the storage")
    return result


def narrowed(view: View, axis: int, start: Size, length: Size, step: Size = 1) -> View:
    stride = view.strides[axis]
    return view.changed(
        sizes=_replaced(view.sizes, axis, length),
        strides=_replaced(view.strides, axis, stride * step),
        offset=view.offset + start * stride,
    )


@_views("narrow.default")
def _narrow(view: View, dim: Size, start: Size, length: Size) -> View:
    axis = view.axis(dim)
    start = start + view.sizes[axis] if start < 0 else start
    if start < 0 or length < 0 or start + length > view.sizes[axis]:
        raise RuntimeError(f"narrow reaches outside dimension {axis}")
    return narrowed(view, axis, start, length)


@_views("select")
def select(view: View, dim: Size, index: Size) -> View:
    axis = view.axis(dim)
    position = index + view.sizes[axis] if index < 0 else index
    if position < 0 or position >= view.sizes[axis]:
        raise IndexError(f"index {numbers.value_of(index)} is out of bounds for dimension {axis}")
    return narrowed(view, axis, position, 1).with_axes([a for a in range(view.ndim) if a != axis])


@_views("slice")
def _slice(
    view: View, dim: Size = 0, start: Size | None = None, stop: Size | None = None, step: Size = 1
) -> View:
    axis = view.axis(dim)
    size = view.sizes[axis]
    if step <= 0:
        raise ValueError("step must be greater than zero")

    def clamped(end: Size | None, default: Size) -> Size:
        if end is None:
            return default
        if end < 0:
            return numbers.min_or_max("max", end + size, 0)
        # C++ writes the largest integer for a slice that has no end.
        return size if type(end) is int and end >= 2**62 else numbers.min_or_max("min", end, size)

    first = clamped(start, 0)
    length = numbers.min_or_max("max", clamped(stop, size) - first, 0)
    return narrowed(view, axis, first, numbers.cdiv(length, step), step)


@_views("unfold")
def _unfold(view: View, dim: Size, size: Size, step: Size) -> View:
    axis = view.axis(dim)
    length, stride = (view.sizes[axis], view.strides[axis]) if view.ndim else (1, 1)
    require(0 <= size <= length and step > 0, "the window of unfold does not fit the dimension")
    if view.ndim:
        view = narrowed(view, axis, 0, (length - size) // step + 1, step)
    return view.changed(sizes=[*view.sizes, size], strides=[*view.strides, stride])


@_views("diagonal.default")
def _diagonal(view: View, offset: Size = 0, dim1: Size = 0, dim2: Size = 1) -> View:
    axes = view.axis(dim1), view.axis(dim2)
    require(axes[0] != axes[1], "the two dimensions of a diagonal must differ")
    starts = (0, offset) if offset >= 0 else (-offset, 0)
    lengths = [view.sizes[axis] - start for axis, start in zip(axes, starts, strict=True)]
    length = numbers.min_or_max("max", numbers.min_or_max("min", *lengths), 0)
    rest = view.with_axes([axis for axis in range(view.ndim) if axis not in axes])
    return rest.changed(
        sizes=[*rest.sizes, length],
        strides=[*rest.strides, sum(view.strides[axis] for axis in axes)],
        offset=view.offset + sum(view.strides[a] * s for a, s in zip(axes, starts, strict=True)),
    )


@_views("split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes")
def _split(view: View, lengths: Size | Sequence[Size], dim: Size = 0) -> list[View]:
    axis = view.axis(dim)
    size = view.sizes[axis]
    if isinstance(lengths, int):
        count = 1 if size == 0 else numbers.pinned(numbers.cdiv(size, lengths))
        lengths = [lengths] * (count - 1) + [size - lengths * (count - 1)]
    if sum(lengths) != size or any(length < 0 for length in lengths):
        raise RuntimeError(f"the split's sizes do not add up to dimension {axis}")
    starts = itertools.accumulate(lengths, initial=0)
    return [narrowed(view, axis, s, n) for s, n in zip(starts, lengths, strict=False)]


@_views("chunk", "unsafe_chunk")
def _chunk(view: View, chunks: Size, dim: Size = 0) -> list[View]:
    size = view.sizes[view.axis(dim)]
    return _split(view, [0] * int(chunks) if size == 0 else numbers.cdiv(size, chunks), dim)


@_views("unbind")
def _unbind(view: View, dim: Size = 0) -> list[View]:
    return [select(view, dim, index) for index in range(view.sizes[view.axis(dim)])]


def _bound(end: UserValue) -> Size | None:
    return end if end is None or numbers.is_symbolic(end) else end.__index__()  # type: ignore[no-any-return]


def _rank_of_index(item: UserValue) -> int:
    """The number of dimensions that one item of an index takes."""
    if item is None or item is ... or isinstance(item, bool):
        return 0
    is_mask = isinstance(item, torch.Tensor) and item.dtype in (torch.bool, torch.uint8)
    return int(item.ndim) if is_mask else 1


def index_with_slices(view: View, items: Sequence[UserValue]) -> tuple[View, list[UserValue]]:
    """Applies the integers, slices, `None` and `...` of an index.

    It also returns the other items as `aten.index` takes them, or an empty list if there are none.
    """
    named = sum(map(_rank_of_index, items))
    if named > view.ndim:
        raise IndexError(f"too many indices for tensor of dimension {view.ndim}")
    axis, skipped = 0, view.ndim - named
    others: list[UserValue] = []
    for item in items:
        if item is ...:
            axis, others = axis + skipped, others + [None] * skipped
        elif item is None:
            view, axis, others = unsqueeze(view, axis), axis + 1, [*others, None]
        elif isinstance(item, slice):
            step = 1 if item.step is None else item.step
            view = _slice(view, axis, _bound(item.start), _bound(item.stop), step)
            axis, others = axis + 1, [*others, None]
        elif isinstance(item, int):
            view = select(view, axis, item)
        else:
            axis, others = axis + _rank_of_index(item), [*others, item]
    while others and others[-1] is None:
        others.pop()
    return view, others
