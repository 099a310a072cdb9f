"""Records PyTorch's computations as tile operations, which read and write views of storages."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch

from precast.base.user_values import UserValue
from precast.capture import layouts, numbers, recording
from precast.capture.arguments import type_name_of
from precast.capture.numbers import Size, is_same, text_of
from precast.capture.tensors import Tensor
from precast.capture.transfers import allocate
from precast.messages import fusion

_Function = TypeVar("_Function", bound=Callable[..., UserValue])
COMPUTATIONS: dict[str, Callable[..., UserValue]] = {}
_LARGEST = 2**62
_WIDE = 2**30  # from this many elements on, offsets have 64 bits
_Form = tuple[torch.dtype, list[str]]  # a view's type, offset, sizes and strides


class Label:
    """The PyTorch function that is being recorded. Kernels are named after it."""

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
    """A tensor whose addresses the operation computes. `strides` are along the operation's axes."""

    tensor: Tensor
    strides: list[Size]


def limit_of(size: Size) -> int:
    return int(min(numbers.bounds_of(size)[1], _LARGEST))


def plain(value: UserValue) -> UserValue:
    """Turns a real 0-dimensional tensor into its number."""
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


def strides_over(value: Tensor | Index, sizes: Sequence[Size]) -> list[Size]:
    own = zip(value.sizes, value.strides, sizes[len(sizes) - len(value.sizes) :], strict=True)
    kept = [
        stride if not is_same(size, 1) and size == wanted else 0 for size, stride, wanted in own
    ]
    return [0] * (len(sizes) - len(kept)) + kept


def _encode(value: UserValue, sizes: Sequence[Size]) -> fusion.Operand:
    if not isinstance(value, Tensor | Index | Indirect):
        type_name = "fp32" if isinstance(value, float) else "i64"
        return fusion.Operand(type_name, text_of(value), ["0"] * len(sizes))
    tensor = value.tensor if isinstance(value, Indirect) else value
    strides = value.strides if isinstance(value, Indirect) else strides_over(value, sizes)
    texts = [
        "0" if is_same(size, 1) else text_of(s) for size, s in zip(sizes, strides, strict=True)
    ]
    operand = fusion.Operand(type_name_of(tensor.dtype), text_of(tensor.offset), texts)
    if isinstance(tensor, Index):
        return operand
    if tensor.dtype.is_floating_point and tensor.itemsize == 1:
        recording.refuse(f"no template computes with {tensor.dtype}")
    operand.storage, operand.is_indirect = tensor.memory.index, isinstance(value, Indirect)
    operand.elements = text_of(tensor.memory.bytes // tensor.itemsize)
    return operand


def _needs_wide_offsets(value: UserValue) -> bool:
    tensor = value.tensor if isinstance(value, Indirect) else value
    if not isinstance(tensor, Tensor):
        return False
    return limit_of(tensor.offset + layouts.reach_of(tensor.sizes, tensor.strides)) >= _WIDE


def emit(
    name: str,
    sizes: Sequence[Size],
    operands: Sequence[UserValue],
    result: Tensor | Indirect,
    dtype: torch.dtype,
    reduced: Sequence[int] = (),
    part: int = -1,
    attributes: fusion.Attributes | None = None,
) -> None:
    """`dtype` is the type that it computes in. Writes with different `part`s never overlap."""
    if any(is_same(size, 0) for axis, size in enumerate(sizes) if axis not in reduced):
        return
    encoded, is_wide = [], False
    for each in (*operands, result):
        encoded.append(_encode(each, sizes))
        is_wide |= _needs_wide_offsets(each)
    *inputs, output = encoded
    output.part = part
    limits = list(map(limit_of, sizes))
    has_wide_index = math.prod(limits) >= _WIDE and not isinstance(attributes, fusion.Product)
    recording.add_step(
        fusion.Operation(
            kind=name,
            type=type_name_of(dtype),
            sizes=list(map(text_of, sizes)),
            limits=limits,
            reduced=list(reduced),
            operands=inputs,
            result=output,
            is_wide=is_wide or has_wide_index,
            attributes=attributes,
            label=Label.current or name,
        )
    )


def _category(dtype: torch.dtype) -> int:
    """Booleans, integers and floats, in that order."""
    return 2 if dtype.is_floating_point else int(dtype != torch.bool)


def _dtype_of_number(number: object) -> torch.dtype:
    if isinstance(number, float):
        return torch.float32
    return torch.bool if isinstance(number, bool) else torch.int64


def promoted(values: Sequence[UserValue]) -> torch.dtype:
    """As in PyTorch, a 0-dimensional tensor or a number counts only if its category is higher."""
    tensors = [value for value in values if isinstance(value, Tensor | Index)]
    by_priority = (
        [tensor.dtype for tensor in tensors if tensor.sizes],
        [tensor.dtype for tensor in tensors if not tensor.sizes],
        [_dtype_of_number(value) for value in values if not isinstance(value, Tensor | Index)],
    )
    result = None
    for dtypes in filter(None, by_priority):
        dtype = functools.reduce(torch.promote_types, dtypes)
        result = dtype if result is None or _category(dtype) > _category(result) else result
    return result


def floating(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype.is_floating_point else torch.float32


def pointwise(
    name: str,
    *given: UserValue,
    dtype: torch.dtype | None = None,
    result_dtype: torch.dtype | None = None,
) -> Tensor:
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
    """The elementwise operation that filled a storage from one other tensor."""

    name: str
    operands: list[UserValue]
    dtype: torch.dtype
    source: Tensor
    forms: tuple[_Form, _Form]  # of the result and the source; `t_()` and the like change them
    since: int  # the index of the next step


def _form_of(tensor: Tensor) -> _Form:
    return tensor.dtype, [text_of(n) for n in (tensor.offset, *tensor.sizes, *tensor.strides)]


def picked_from(x: Tensor, pick: Callable[[Tensor], Tensor]) -> Tensor:
    """`pick(x)`. If `x` is `f(y)` elementwise, this gives `f(pick(y))`, so `x` is not stored."""
    origin = x.memory.origin
    if origin is None or origin.forms != (_form_of(x), _form_of(origin.source)):
        return pick(x)
    kept = (x.memory.index, origin.source.memory.index)
    later = recording.current.steps[origin.since :]
    if any(not isinstance(step, fusion.Operation) or step.result.storage in kept for step in later):
        return pick(x)
    inner = picked_from(origin.source, pick)
    operands = [inner if each is origin.source else each for each in origin.operands]
    return pointwise(origin.name, *operands, dtype=origin.dtype, result_dtype=x.dtype)


def copy_into(target: Tensor, source: UserValue, part: int = -1) -> None:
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
    """At least fp32, so that no value is rounded between two kernels of one PyTorch function."""
    is_wide = tensor.dtype in (torch.float32, torch.float64)
    return tensor if is_wide else pointwise("cast", tensor, result_dtype=torch.float32)


def narrowed(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor if tensor.dtype == dtype else pointwise("cast", tensor, result_dtype=dtype)
