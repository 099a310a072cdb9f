"""Records one tile operation, on tensors that are views of memory like any other."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from precast.capture import layouts, numbers, recording
from precast.capture.arguments import type_name_of
from precast.capture.numbers import Size, is_same, text_of
from precast.capture.tensors import Tensor
from precast.capture.transfers import allocate

_Function = TypeVar("_Function", bound=Callable[..., Any])
COMPUTATIONS: dict[str, Callable[..., Any]] = {}
_LARGEST = 2**62


class Label:
    """PyTorch's name for what is being recorded, which kernels are named after."""

    current = ""


def computation(*names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        COMPUTATIONS.update(dict.fromkeys(names, function))
        return function

    return register


@dataclass
class Index:
    """An integer that is `offset`, plus each axis's index times its stride. It takes no memory."""

    sizes: list[Size]
    strides: list[Size]
    offset: Size = 0
    dtype = torch.int64

    @staticmethod
    def along(sizes: Sequence[Size], axis: int, step: Size = 1, offset: Size = 0) -> "Index":
        axis %= len(sizes)
        return Index(list(sizes), [step if a == axis else 0 for a in range(len(sizes))], offset)


@dataclass
class Indirect:
    """A tensor, with its strides along the operation's axes, that is reached through indices."""

    tensor: Tensor
    strides: list[Size]


def limit_of(size: Size) -> int:
    return int(min(numbers.bounds_of(size)[1], _LARGEST))


def plain(value: Any) -> Any:
    if isinstance(value, torch.Tensor) and type(value) is not Tensor:
        if value.ndim > 0 or value.is_meta:
            recording.refuse("computes with a tensor that is neither an input nor a weight")
        return value.item()
    return value


def broadcast_sizes(shapes: Sequence[Sequence[Size]]) -> list[Size]:
    result: list[Size] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if is_same(result[axis], 1):
                result[axis] = size
            elif not is_same(size, 1) and size != result[axis] and size != 1:
                if result[axis] != 1:
                    raise RuntimeError(f"the sizes of dimension {axis} do not match")
                result[axis] = size
    return result


def strides_over(value: Any, sizes: Sequence[Size]) -> list[Size]:
    own = zip(value.sizes, value.strides, sizes[len(sizes) - len(value.sizes) :], strict=True)
    kept = [
        stride if not is_same(size, 1) and size == wanted else 0 for size, stride, wanted in own
    ]
    return [0] * (len(sizes) - len(kept)) + kept


def _encode(value: Any, sizes: Sequence[Size]) -> dict[str, Any]:
    if not isinstance(value, Tensor | Index | Indirect):
        kind = "fp32" if isinstance(value, float) else "i64"
        return {"type": kind, "offset": text_of(value), "strides": ["0"] * len(sizes)}
    strides = value.strides if type(value) is Indirect else strides_over(value, sizes)
    texts = [
        "0" if is_same(size, 1) else text_of(s) for size, s in zip(sizes, strides, strict=True)
    ]
    tensor: Any = value.tensor if type(value) is Indirect else value
    encoded = {
        "type": type_name_of(tensor.dtype),
        "offset": text_of(tensor.offset),
        "strides": texts,
    }
    if type(tensor) is Index:
        return encoded
    if tensor.dtype.is_floating_point and tensor.itemsize == 1:
        recording.refuse(f"no template computes with {tensor.dtype}")
    reach = tensor.offset + layouts.reach_of(tensor.sizes, tensor.strides)
    return {
        **encoded,
        "storage": tensor.memory.index,
        "is_indirect": type(value) is Indirect,
        "elements": text_of(tensor.memory.bytes // tensor.itemsize),
        "is_wide": limit_of(reach) >= 2**30,
    }


def emit(
    name: str,
    sizes: Sequence[Size],
    operands: Sequence[Any],
    result: Any,
    dtype: Any,
    reduced: Sequence[int] = (),
    part: int = -1,
    **attributes: Any,
) -> None:
    """`dtype` is what it computes in. Writes with different `part`s never overlap."""
    if any(is_same(size, 0) for axis, size in enumerate(sizes) if axis not in reduced):
        return
    *inputs, output = (_encode(each, sizes) for each in (*operands, result))
    limits = list(map(limit_of, sizes))
    is_wide = any([each.pop("is_wide", False) for each in (*inputs, output)])  # noqa: C419
    recording.add_step(
        "tile",
        op=name,
        label=Label.current or name,
        sizes=list(map(text_of, sizes)),
        limits=limits,
        reduced=list(reduced),
        type=type_name_of(dtype),
        operands=inputs,
        result={**output, "part": part},
        attributes=attributes,
        is_wide=is_wide or (math.prod(limits) >= 2**30 and not attributes.get("depth")),
    )


def _category(dtype: Any) -> int:
    return 2 if dtype.is_floating_point else int(dtype != torch.bool)


def promoted(values: Sequence[Any]) -> Any:
    """PyTorch's rule: a tensor with no dimensions, and then a number, count only by their kind."""
    groups: list[list[Any]] = [[], [], []]
    for value in values:
        if isinstance(value, Tensor | Index):
            groups[0 if value.sizes else 1].append(value.dtype)
        else:
            groups[2].append(
                torch.float32
                if isinstance(value, float)
                else torch.bool
                if isinstance(value, bool)
                else torch.int64
            )
    result = None
    for group in filter(None, groups):
        dtype = group[0]
        for other in group:
            dtype = torch.promote_types(dtype, other)
        result = dtype if result is None or _category(dtype) > _category(result) else result
    return result


def floating(dtype: Any) -> Any:
    return dtype if dtype.is_floating_point else torch.float32


def pointwise(name: str, *given: Any, dtype: Any = None, result_dtype: Any = None) -> Tensor:
    operands = list(map(plain, given))
    dtype = dtype or promoted(operands[name == "where" :])
    shaped = [each for each in operands if isinstance(each, Tensor | Index)]
    sizes = broadcast_sizes([each.sizes for each in shaped])
    # As in PyTorch, the result is laid out as its first whole operand is.
    whole = [
        t
        for t in shaped
        if type(t) is Tensor and t.ndim == len(sizes) and all(map(is_same, t.sizes, sizes))
    ]
    is_dense = bool(whole) and layouts.is_plainly_dense(whole[0].sizes, whole[0].strides)
    result = allocate(result_dtype or dtype, sizes, list(whole[0].strides) if is_dense else None)
    if dtype.is_floating_point:
        operands = [float(each) if type(each) in (int, bool) else each for each in operands]
    emit(name, sizes, operands, result, dtype)
    if len(shaped) == len(whole) == 1:
        forms, since = (_form_of(result), _form_of(whole[0])), len(recording.current.steps)
        result.memory.origin = _Origin(name, operands, dtype, whole[0], forms, since)
    return result


@dataclass
class _Origin:
    name: str
    operands: list[Any]
    dtype: Any
    source: Tensor
    forms: Any  # of the result and the source, which a view in place could change
    since: int  # the count of steps after it


def _form_of(tensor: Tensor) -> Any:
    return tensor.dtype, [text_of(n) for n in (tensor.offset, *tensor.sizes, *tensor.strides)]


def picked_from(x: Tensor, pick: Callable[[Tensor], Tensor]) -> Tensor:
    """`pick(x)`. Where `x` is a function of one tensor, it picks first, to spare storing `x`."""
    origin = x.memory.origin
    if origin is None or origin.forms != (_form_of(x), _form_of(origin.source)):
        return pick(x)
    kept = (x.memory.index, origin.source.memory.index)
    later = recording.current.steps[origin.since :]
    if any(step["kind"] != "tile" or step["result"]["storage"] in kept for step in later):
        return pick(x)
    inner = picked_from(origin.source, pick)
    operands = [inner if each is origin.source else each for each in origin.operands]
    return pointwise(origin.name, *operands, dtype=origin.dtype, result_dtype=x.dtype)


def copy_into(target: Tensor, source: Any, part: int = -1) -> None:
    source = plain(source)
    if not isinstance(source, Tensor | Index):
        source = (
            source
            if target.dtype.is_floating_point or numbers.is_symbolic(source)
            else int(bool(source) if target.dtype == torch.bool else source)
        )
        return emit("copy", target.sizes, [source], target, target.dtype, part=part)
    name = "copy" if source.dtype == target.dtype else "cast"
    return emit(name, target.sizes, [source], target, source.dtype, part=part)


def widened(tensor: Tensor) -> Tensor:
    """So that what is stored between two kernels of one PyTorch function is not rounded."""
    is_wide = tensor.dtype in (torch.float32, torch.float64)
    return tensor if is_wide else pointwise("cast", tensor, result_dtype=torch.float32)


def narrowed(tensor: Tensor, dtype: Any) -> Tensor:
    return tensor if tensor.dtype == dtype else pointwise("cast", tensor, result_dtype=dtype)
