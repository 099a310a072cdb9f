"""Operations that move elements: gathers, scatters, concatenation, padding and sorting."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import torch

from precast.base.user_values import UserValue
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
from precast.capture.tensors import OPERATIONS, Operand, Operation, Tensor
from precast.capture.transfers import allocate
from precast.messages import fusion
from precast.sizes.operators import Scalar

_view_by_index: Callable[[Tensor, object], Tensor] = OPERATIONS["__getitem__"]
# For each element to access: its offset, and whether its indices are in range.
_Location = tuple[Tensor | None, Tensor | bool]


def positions(rank: int, axis: int, size: Size, step: Size = 1, offset: Size = 0) -> Tensor:
    """Integers along one axis of a tensor of that rank."""
    sizes = [size if a == axis % rank else 1 for a in range(rank)]
    return pointwise("copy", Index.along(sizes, axis, step, offset), result_dtype=torch.int64)


def located(tensor: Tensor, indices: dict[int, Tensor], is_checked: bool = True) -> _Location:
    """The offset of the elements with these indices on these axes, and whether they exist."""
    offset: Tensor | None = None
    is_inside: Tensor | Literal[True] = True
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
    location: _Location,
    other: Scalar | None = None,
) -> Tensor:
    """An index that is out of range gives `other`, which is NaN unless given, or 0 for integers."""
    result = allocate(source.dtype, list(sizes))
    other = (math.nan if source.dtype.is_floating_point else 0) if other is None else other
    emit(
        "gather",
        sizes,
        [Indirect(source, strides), *location],
        result,
        source.dtype,
        attributes=fusion.Gather(text_of(other)),
    )
    return result


def scatter(
    target: Tensor,
    sizes: Sequence[Size],
    strides: list[Size],
    location: _Location,
    value: Operand,
    adds: bool,
) -> Tensor:
    target.check_writable("this scatter")
    emit(
        "scatter",
        sizes,
        [plain(value), *location],
        Indirect(target, strides),
        target.dtype,
        attributes=fusion.Scatter(adds),
    )
    return target


def _zeroed_at(strides: Sequence[Size], *axes: int) -> list[Size]:
    return [0 if axis in axes else stride for axis, stride in enumerate(strides)]


@computation("gather")
def take_along(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return gather(
        x, index.sizes, _zeroed_at(x.strides, x.axis(dim)), located(x, {x.axis(dim): index})
    )


def _scatter_along(
    x: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    value: Operand | None = None,
    adds: bool = False,
) -> Tensor:
    src = value if src is None else src
    assert src is not None
    src = src.as_strided(index.sizes, src.strides) if type(src) is Tensor else src
    return scatter(
        x,
        index.sizes,
        _zeroed_at(x.strides, x.axis(dim)),
        located(x, {x.axis(dim): index}),
        src,
        adds,
    )


def _advanced_index(x: Tensor, key: UserValue) -> tuple[Tensor, list[Size], list[Size], _Location]:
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
        index = given[(..., *[None] * (len(rest) - first))]
        indices[axis] = pointwise("where", index < 0, index + view.sizes[axis], index)
    return view, sizes, strides, located(view, indices)


def _has_tensor(key: UserValue) -> bool:
    return any(
        isinstance(i, torch.Tensor | list) for i in (key if isinstance(key, tuple) else [key])
    )


@computation("__getitem__")
def _read(x: Tensor, key: UserValue) -> Tensor:
    return gather(*_advanced_index(x, key)) if _has_tensor(key) else _view_by_index(x, key)


def write(x: Tensor, key: UserValue, value: Operand, adds: bool = False) -> Tensor:
    if type(key) is Tensor and key.dtype == torch.bool and type(plain(value)) is not Tensor:
        return x.masked_fill_(key[(..., *[None] * (x.ndim - key.ndim))], value)
    if not _has_tensor(key):
        return _view_by_index(x, key).copy_(plain(value))
    view, sizes, strides, location = _advanced_index(x, key)
    scatter(
        view,
        sizes,
        strides,
        location,
        value.expand(sizes) if type(value) is Tensor else value,
        adds,
    )
    return x


def _key_along(x: Tensor, dim: int, index: Tensor) -> tuple[slice | Tensor, ...]:
    return (*[slice(None)] * x.axis(dim), index)


def _cat_of_two(left: Tensor, right: Tensor) -> Tensor:
    """Selects between two gathers. This fuses with later operations, as in a rotary embedding."""
    axis, start = left.ndim - 1, left.sizes[-1]

    def placed(tensor: Tensor, offset: Size) -> Tensor:
        at = positions(tensor.ndim, axis, start + right.sizes[-1], 1, -offset)
        return picked_from(tensor, lambda source: remapped(source, {axis: at}, True, 0))

    is_left = positions(left.ndim, axis, start + right.sizes[-1]) < start
    return pointwise("where", is_left, placed(left, 0), placed(right, start))


@computation("cat", "concat", "concatenate")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    axis, start = tensors[0].axis(dim), 0
    sizes = list(tensors[0].sizes)
    sizes[axis] = sum(tensor.sizes[axis] for tensor in tensors)
    if any([*t.sizes[:axis], sizes[axis], *t.sizes[axis + 1 :]] != sizes for t in tensors):
        raise RuntimeError("the tensors to concatenate differ in another dimension")
    has_dense_rows = all(is_same(tensor.strides[-1], 1) for tensor in tensors)
    if len(tensors) == 2 and axis == len(sizes) - 1 and has_dense_rows:
        return _cat_of_two(*tensors).contiguous()
    result = allocate(promoted(tensors), sizes)
    for part, tensor in enumerate(tensors):
        copy_into(result.narrow(axis, start, tensor.sizes[axis]), tensor, part)
        start += tensor.sizes[axis]
    return result


def remapped(
    x: Tensor, indices: dict[int, Tensor], is_checked: bool = False, other: Scalar | None = None
) -> Tensor:
    sizes = [indices[a].sizes[a] if a in indices else size for a, size in enumerate(x.sizes)]
    return gather(x, sizes, _zeroed_at(x.strides, *indices), located(x, indices, is_checked), other)


@computation("pad")
def _pad(
    x: Tensor, pad: Sequence[int], mode: str = "constant", value: Scalar | None = None
) -> Tensor:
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
    start: Scalar,
    end: Scalar | None = None,
    step: Scalar = 1,
    *,
    dtype: torch.dtype | None = None,
    device: object = None,
) -> Tensor:
    start, end = (0, start) if end is None else (start, end)
    if isinstance(start, int) and isinstance(end, int) and isinstance(step, int):
        return narrowed(
            positions(1, 0, -((start - end) // step), step, start), dtype or torch.int64
        )
    return narrowed(
        positions(1, 0, math.ceil((end - start) / step)) * float(step) + start,
        dtype or torch.float32,
    )


def _triangle(x: Tensor, diagonal: int, keeps: str) -> Tensor:
    return pointwise(
        "where",
        pointwise(keeps, Index(x.sizes[-2:], [-1, 1]), diagonal, result_dtype=torch.bool),
        x,
        0,
        dtype=x.dtype,
    )


def _emit_for_rows(
    name: str,
    x: Tensor,
    axis: int,
    length: Size,
    dtype: torch.dtype,
    result_dtype: torch.dtype,
    attributes_of: Callable[[str, list[str]], fusion.Attributes],
) -> Tensor:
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
def _cumsum(x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    dtype = dtype or (x.dtype if x.is_floating_point() else torch.int64)
    return _emit_for_rows("cumsum", x, x.axis(dim), x.size(dim), dtype, dtype, fusion.Scan)


def _top_k(x: Tensor, count: Size, dim: int, is_descending: bool) -> tuple[Tensor, Tensor]:
    if count > x.size(dim):
        raise RuntimeError("selected index k out of range")
    order = _emit_for_rows(
        "argsort",
        x,
        x.axis(dim),
        count,
        x.dtype,
        torch.int64,
        partial(fusion.Sort, text_of(count), limit_of(x.size(dim)), bool(is_descending)),
    )
    return take_along(x, dim, order), order


def _sort(
    x: Tensor, dim: int = -1, descending: bool = False, stable: bool = True
) -> torch.return_types.sort:
    return torch.return_types.sort(_top_k(x, x.size(dim), dim, descending))


def _listed(*values: UserValue) -> list[Size]:
    return list(values[0]) if isinstance(values[0], list | tuple) else list(values)


def _repeat(x: Tensor, *counts: Size | Sequence[Size]) -> Tensor:
    repeats = _listed(*counts)
    sizes = [1] * (len(repeats) - x.ndim) + x.sizes
    spread = x.reshape([n for size in sizes for n in (1, size)]).expand(
        [n for pair in zip(repeats, sizes, strict=True) for n in pair]
    )
    return spread.clone(memory_format=torch.contiguous_format).view(
        [a * b for a, b in zip(repeats, sizes, strict=True)]
    )


def _repeat_interleave(x: Tensor, repeats: int, dim: int) -> Tensor:
    axis = x.axis(dim)
    return (
        x.unsqueeze(axis + 1)
        .expand(*x.sizes[: axis + 1], repeats, *x.sizes[axis + 1 :])
        .flatten(axis, axis + 1)
    )


def _roll(x: Tensor, shifts: Size | Sequence[Size], dims: Size | Sequence[Size]) -> Tensor:
    pairs = zip(_listed(shifts), map(x.axis, _listed(dims)), strict=True)
    return remapped(
        x, {a: positions(x.ndim, a, x.sizes[a], 1, -shift) % x.sizes[a] for shift, a in pairs}
    )


def _flip(
    x: Tensor, *listed: Size | Sequence[Size], dims: Size | Sequence[Size] | None = None
) -> Tensor:
    axes = map(x.axis, _listed(*(listed or (dims,))))
    return remapped(x, {a: positions(x.ndim, a, x.sizes[a], -1, x.sizes[a] - 1) for a in axes})


def _index_put(
    x: Tensor, indices: Sequence[Tensor], values: Operand, accumulate: bool = False
) -> Tensor:
    return write(x, tuple(indices), values, accumulate)


IN_PLACE = {
    "scatter_": _scatter_along,
    "scatter_add_": lambda x, dim, index, src: _scatter_along(x, dim, index, src, adds=True),
    "index_put_": _index_put,
    "index_copy_": lambda x, dim, index, source: write(x, _key_along(x, dim, index), source),
    "index_add_": lambda x, dim, index, source: write(x, _key_along(x, dim, index), source, True),
}


def _on_a_copy(update: Operation) -> Operation:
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
        _top_k(x, k, dim, largest)
    ),
    index_select=lambda x, dim, index: _read(x, _key_along(x, dim, index)),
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
