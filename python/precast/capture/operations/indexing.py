"""Whatever moves elements about: gathers, scatters, concatenation, padding and sorting."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from precast.capture import recording
from precast.capture.numbers import Size, is_same, text_of
from precast.capture.operations.steps import (
    COMPUTATIONS,
    Index,
    Indirect,
    broadcast_sizes,
    computation,
    copy_into,
    emit,
    limit_of,
    narrowed,
    picked_from,
    plain,
    pointwise,
    promoted,
)
from precast.capture.tensors import OPERATIONS, Tensor
from precast.capture.transfers import allocate
from precast.messages import fusion

_view_by_index = OPERATIONS["__getitem__"]


def positions(rank: int, axis: int, size: Size, step: Size = 1, offset: Size = 0) -> Any:
    """Integers along one axis of a tensor of that rank."""
    sizes = [size if a == axis % rank else 1 for a in range(rank)]
    return pointwise("copy", Index.along(sizes, axis, step, offset), result_dtype=torch.int64)


def located(tensor: Tensor, indices: dict[int, Any], is_checked: bool = True) -> tuple[Any, Any]:
    """The offset of the elements with these indices on these axes, and whether they exist."""
    offset: Any = None
    is_inside: Any = True
    for axis, index in indices.items():
        stride = tensor.strides[axis]
        term = (
            narrowed(index, torch.int64)
            if is_same(stride, 1)
            else narrowed(index, torch.int64) * stride
        )
        offset = term if offset is None else offset + term
        if is_checked:
            holds = (index >= 0) & (index < tensor.sizes[axis])
            is_inside = holds if is_inside is True else is_inside & holds
    return offset, is_inside


def gather(
    source: Tensor,
    sizes: Sequence[Size],
    strides: list[Size],
    place: tuple[Any, Any],
    other: Any = None,
) -> Any:
    """An index that is out of range gives `other`, which is NaN unless given, or 0 for integers."""
    result = allocate(source.dtype, list(sizes))
    other = (math.nan if source.dtype.is_floating_point else 0) if other is None else other
    emit(
        "gather",
        sizes,
        [Indirect(source, strides), *place],
        result,
        source.dtype,
        attributes=fusion.Gather(text_of(other)),
    )
    return result


def scatter(
    target: Any,
    sizes: Sequence[Size],
    strides: list[Size],
    place: tuple[Any, Any],
    value: Any,
    adds: bool,
) -> Any:
    target.check_writable("this scatter")
    emit(
        "scatter",
        sizes,
        [plain(value), *place],
        Indirect(target, strides),
        target.dtype,
        attributes=fusion.Scatter(adds),
    )
    return target


def _but(strides: Sequence[Size], *axes: int) -> list[Size]:
    return [0 if axis in axes else stride for axis, stride in enumerate(strides)]


@computation("gather")
def take_along(x: Any, dim: int, index: Any) -> Any:
    return gather(x, index.sizes, _but(x.strides, x.axis(dim)), located(x, {x.axis(dim): index}))


def _scatter_along(
    x: Any, dim: int, index: Any, src: Any = None, value: Any = None, adds: bool = False
) -> Any:
    src = value if src is None else src
    src = src.as_strided(index.sizes, src.strides) if type(src) is Tensor else src
    return scatter(
        x, index.sizes, _but(x.strides, x.axis(dim)), located(x, {x.axis(dim): index}), src, adds
    )


def _advanced(x: Any, key: Any) -> tuple[Any, list[Size], list[Size], tuple[Any, Any]]:
    """The view that the plain indices give, and the arguments of a gather from it."""
    items = list(key) if isinstance(key, tuple) else [key]
    if any(isinstance(i, list) or (type(i) is Tensor and i.dtype == torch.bool) for i in items):
        recording.refuse("no template indexes with a list, or reads through a mask")
    if any(item is ... for item in items):
        at = next(place for place, item in enumerate(items) if item is ...)
        items[at : at + 1] = [slice(None)] * (x.ndim - sum(i is not None for i in items) + 1)
    view = _view_by_index(x, tuple(slice(None) if type(i) is Tensor else i for i in items))
    indices = {
        axis: i
        for axis, i in enumerate(i for i in items if not isinstance(i, int))
        if type(i) is Tensor
    }
    shape = broadcast_sizes([index.sizes for index in indices.values()])
    first = min(indices) if max(indices) - min(indices) < len(indices) else 0
    rest = [axis for axis in range(view.ndim) if axis not in indices]
    sizes, strides = [view.sizes[a] for a in rest], [view.strides[a] for a in rest]
    sizes[first:first], strides[first:first] = shape, [0] * len(shape)
    for axis, given in indices.items():
        index: Any = given[(..., *[None] * (len(rest) - first))]
        indices[axis] = pointwise("where", index < 0, index + view.sizes[axis], index)
    return view, sizes, strides, located(view, indices)


def _has_tensor(key: Any) -> bool:
    return any(
        isinstance(i, torch.Tensor | list) for i in (key if isinstance(key, tuple) else [key])
    )


@computation("__getitem__")
def _read(x: Any, key: Any) -> Any:
    return gather(*_advanced(x, key)) if _has_tensor(key) else _view_by_index(x, key)


def write(x: Any, key: Any, value: Any, adds: bool = False) -> Any:
    if type(key) is Tensor and key.dtype == torch.bool and type(plain(value)) is not Tensor:
        return x.masked_fill_(key[(..., *[None] * (x.ndim - key.ndim))], value)
    if not _has_tensor(key):
        return _view_by_index(x, key).copy_(plain(value))
    view, sizes, strides, place = _advanced(x, key)
    scatter(
        view, sizes, strides, place, value.expand(sizes) if type(value) is Tensor else value, adds
    )
    return x


def _along(x: Any, dim: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * x.axis(dim), index)


def _side_by_side(left: Any, right: Any) -> Any:
    """As a choice between two reads, which fuses with what follows, as in a rotary embedding."""
    axis, start = left.ndim - 1, left.sizes[-1]

    def placed(tensor: Any, offset: Size) -> Any:
        at = positions(tensor.ndim, axis, start + right.sizes[-1], 1, -offset)
        return picked_from(tensor, lambda source: remapped(source, {axis: at}, True, 0))

    is_left = positions(left.ndim, axis, start + right.sizes[-1]) < start
    return pointwise("where", is_left, placed(left, 0), placed(right, start))


@computation("cat", "concat", "concatenate")
def cat(tensors: Sequence[Any], dim: int = 0) -> Any:
    axis, start = tensors[0].axis(dim), 0
    sizes = list(tensors[0].sizes)
    sizes[axis] = sum(tensor.sizes[axis] for tensor in tensors)
    if any([*t.sizes[:axis], sizes[axis], *t.sizes[axis + 1 :]] != sizes for t in tensors):
        raise RuntimeError("the tensors to concatenate differ in another dimension")
    is_of_rows = all(is_same(tensor.strides[-1], 1) for tensor in tensors)
    if len(tensors) == 2 and axis == len(sizes) - 1 and is_of_rows:
        return _side_by_side(*tensors).contiguous()
    result: Any = allocate(promoted(tensors), sizes)
    for part, tensor in enumerate(tensors):
        copy_into(result.narrow(axis, start, tensor.sizes[axis]), tensor, part)
        start += tensor.sizes[axis]
    return result


def remapped(x: Any, indices: dict[int, Any], is_checked: bool = False, other: Any = None) -> Any:
    sizes = [indices[a].sizes[a] if a in indices else size for a, size in enumerate(x.sizes)]
    return gather(x, sizes, _but(x.strides, *indices), located(x, indices, is_checked), other)


@computation("pad")
def _pad(x: Any, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Any:
    indices = {}
    for back, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        axis = x.ndim - 1 - back
        size = x.sizes[axis]
        at = positions(x.ndim, axis, size + before + after, 1, -before)
        if mode != "constant":
            at = (
                at.clamp(0, size - 1)
                if mode == "replicate"
                else at % size
                if mode == "circular"
                else size - 1 - (size - 1 - at.abs()).abs()
            )
        indices[axis] = at
    return remapped(x, indices, mode == "constant", value or 0)


@computation("arange")
def _arange(
    start: Any, end: Any = None, step: Any = 1, *, dtype: Any = None, device: Any = None
) -> Any:
    start, end = (0, start) if end is None else (start, end)
    if all(isinstance(number, int) for number in (start, end, step)):
        return narrowed(
            positions(1, 0, -((start - end) // step), step, start), dtype or torch.int64
        )
    return narrowed(
        positions(1, 0, math.ceil((end - start) / step)) * float(step) + start,
        dtype or torch.float32,
    )


def _triangle(x: Any, diagonal: int, keeps: str) -> Any:
    return pointwise(
        "where",
        pointwise(keeps, Index(x.sizes[-2:], [-1, 1]), diagonal, result_dtype=torch.bool),
        x,
        0,
        dtype=x.dtype,
    )


def _rows(
    name: str,
    x: Any,
    axis: int,
    length: Size,
    dtype: Any,
    result_dtype: Any,
    attributes_of: Callable[[str, list[str]], fusion.Attributes],
) -> Any:
    result = allocate(
        result_dtype, [length if a == axis else size for a, size in enumerate(x.sizes)]
    )
    sizes = [1 if a == axis else size for a, size in enumerate(x.sizes)]
    steps = [text_of(tensor.strides[axis]) for tensor in (x, result)]
    emit(
        name,
        sizes,
        [Indirect(x, x.strides)],
        Indirect(result, result.strides),
        dtype,
        attributes=attributes_of(text_of(x.sizes[axis]), steps),
    )
    return result


@computation("cumsum")
def _cumsum(x: Any, dim: int, *, dtype: Any = None) -> Any:
    dtype = dtype or (x.dtype if x.is_floating_point() else torch.int64)
    return _rows("cumsum", x, x.axis(dim), x.size(dim), dtype, dtype, fusion.Scan)


def _first(x: Any, count: Size, dim: int, is_descending: bool) -> tuple[Any, Any]:
    if count > x.size(dim):
        raise RuntimeError("selected index k out of range")
    order = _rows(
        "argsort",
        x,
        x.axis(dim),
        count,
        x.dtype,
        torch.int64,
        partial(fusion.Sort, text_of(count), limit_of(x.size(dim)), bool(is_descending)),
    )
    return take_along(x, dim, order), order


def _sort(x: Any, dim: int = -1, descending: bool = False, stable: bool = True) -> Any:
    return torch.return_types.sort(_first(x, x.size(dim), dim, descending))


def _listed(*values: Any) -> list[Any]:
    return list(values[0]) if isinstance(values[0], list | tuple) else list(values)


def _repeat(x: Any, *counts: Any) -> Any:
    repeats = _listed(*counts)
    sizes = [1] * (len(repeats) - x.ndim) + x.sizes
    spread = x.reshape([n for size in sizes for n in (1, size)]).expand(
        [n for pair in zip(repeats, sizes, strict=True) for n in pair]
    )
    return spread.clone(memory_format=torch.contiguous_format).view(
        [a * b for a, b in zip(repeats, sizes, strict=True)]
    )


def _repeat_interleave(x: Any, repeats: int, dim: int) -> Any:
    axis = x.axis(dim)
    return (
        x.unsqueeze(axis + 1)
        .expand(*x.sizes[: axis + 1], repeats, *x.sizes[axis + 1 :])
        .flatten(axis, axis + 1)
    )


def _roll(x: Any, shifts: Any, dims: Any) -> Any:
    pairs = zip(_listed(shifts), map(x.axis, _listed(dims)), strict=True)
    return remapped(
        x, {a: positions(x.ndim, a, x.sizes[a], 1, -shift) % x.sizes[a] for shift, a in pairs}
    )


def _flip(x: Any, *listed: Any, dims: Any = None) -> Any:
    axes = map(x.axis, _listed(*(listed or (dims,))))
    return remapped(x, {a: positions(x.ndim, a, x.sizes[a], -1, x.sizes[a] - 1) for a in axes})


def _index_put(x: Any, indices: Any, values: Any, accumulate: bool = False) -> Any:
    return write(x, tuple(indices), values, accumulate)


IN_PLACE = {
    "scatter_": _scatter_along,
    "scatter_add_": lambda x, dim, index, src: _scatter_along(x, dim, index, src, adds=True),
    "index_put_": _index_put,
    "index_copy_": lambda x, dim, index, source: write(x, _along(x, dim, index), source),
    "index_add_": lambda x, dim, index, source: write(x, _along(x, dim, index), source, True),
}


def _on_a_copy(update: Any) -> Any:
    return lambda x, *arguments, **keywords: update(x.clone(), *arguments, **keywords)


COMPUTATIONS.update({name[:-1]: _on_a_copy(update) for name, update in IN_PLACE.items()})
COMPUTATIONS.update(
    IN_PLACE,
    sort=_sort,
    repeat=_repeat,
    repeat_interleave=_repeat_interleave,
    roll=_roll,
    flip=_flip,
    argsort=lambda *arguments, **keywords: _sort(*arguments, **keywords)[1],
    topk=lambda x, k, dim=-1, largest=True, sorted=True: torch.return_types.topk(
        _first(x, k, dim, largest)
    ),
    index_select=lambda x, dim, index: _read(x, _along(x, dim, index)),
    embedding=lambda weight, indices, *unused: _read(weight, indices),
    stack=lambda tensors, dim=0: cat([tensor.unsqueeze(dim) for tensor in tensors], dim),
    tril=lambda x, diagonal=0: _triangle(x, diagonal, "le"),
    triu=lambda x, diagonal=0: _triangle(x, diagonal, "ge"),
    one_hot=lambda x, num_classes: narrowed(
        x[..., None] == positions(1, 0, num_classes), torch.int64
    ),
    broadcast_tensors=lambda *xs: tuple(
        x.expand(broadcast_sizes([t.sizes for t in xs])) for x in xs
    ),
)
