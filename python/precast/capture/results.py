"""Checks what the function returned against `returns`, and gets it into the caller's buffers."""

from typing import TypeGuard

import torch

from precast.base.failures import Failure, wrong_declaration
from precast.base.user_values import UserValue
from precast.capture import layouts, numbers, transfers
from precast.capture.arguments import type_name_of
from precast.capture.conditions import all_of
from precast.capture.declared import Declarations
from precast.capture.operators.allocations import clone
from precast.capture.tensors import Tensor, view_of
from precast.capture.views import View
from precast.messages.trace import Result


class WrongOutputSize(ValueError):
    """The caller gave a size that only an output has, so it is the call that is wrong."""


def _describe(value: object) -> str:
    if type(value) is Tensor:
        return f"{type_name_of(value.dtype)}[{', '.join(map(numbers.text_of, value.shape))}]"
    if isinstance(value, torch.Tensor):
        return "a tensor that is neither an input nor allocated by the function"
    return "None" if value is None else f"a value of type {value.__class__.__name__}"


def _is_alike(value: object, buffer: Tensor) -> TypeGuard[Tensor]:
    return type(value) is Tensor and (value.dtype, value.ndim) == (buffer.dtype, buffer.ndim)


def _have_same_sizes(value: Tensor, buffer: Tensor) -> bool:
    return bool(all_of(map(numbers.compare, ["=="] * value.ndim, value.shape, buffer.shape)))


def _check(value: object, buffer: Tensor, spec: Result) -> None:
    if _is_alike(value, buffer) and _have_same_sizes(value, buffer):
        return
    message = f"`{spec.name}` is declared as {_describe(buffer)}, but is {_describe(value)}"
    if _is_alike(value, buffer) and spec.has_own_dimension:
        raise WrongOutputSize(message)
    raise wrong_declaration(message, "make `returns` agree, or drop it with `_`", spec.name)


def _has_another_type(view: View) -> bool:
    layout = view.memory.entry.layout
    return layout is not None and layout.type != type_name_of(view.dtype)


def _can_be_made_in(value: View, buffer: View) -> bool:
    """Whether it is the whole of a temporary, laid out as the caller's buffer is."""
    is_row_major = layouts.is_contiguous(buffer.sizes, buffer.strides) is True
    wanted = layouts.dense_strides(value.sizes) if is_row_major else buffer.strides
    return (
        not value.memory.entry.parameter
        and numbers.is_same(value.offset, 0)
        and numbers.is_same(value.count * value.itemsize, value.memory.bytes)
        and not _has_another_type(value)
        and layouts.is_plainly_dense(value.sizes, value.strides)
        and layouts.have_same_strides(value.sizes, value.strides, wanted) is True
    )


def pair_up(result: object, specs: list[Result | None]) -> list[tuple[UserValue, Result]]:
    """Each returned value that the caller takes, with its entry in `returns`."""
    values = [] if result is None and not specs else numbers.leaves_of(result)
    if len(values) != len(specs):
        raise wrong_declaration(
            f"it returns ({', '.join(map(_describe, values))}), but `returns` lists {len(specs)}",
            "list each value in order, with `_` for those to drop",
        )
    return [
        (value, spec)
        for value, spec in zip(values, specs, strict=True)
        if spec is not None and not (value is None and spec.is_optional)
    ]


def check_assigned(value: object, buffer: Tensor, label: str) -> None:
    """Checks a value that the function has assigned to a `mut` tensor."""
    if not _is_alike(value, buffer) or not _have_same_sizes(value, buffer):
        raise Failure(
            "refused",
            f"{label} is declared as {_describe(buffer)}, but is assigned {_describe(value)}",
            hint="its memory is the caller's, so declare it at its largest, and write into a slice",
        )


def deliver(
    results: list[tuple[UserValue, Result]], declarations: Declarations, buffers: dict[str, Tensor]
) -> None:
    """`buffers` has the `mut` tensors as the caller passed them."""
    updates = []
    for value, spec in results:
        buffer = (
            buffers[spec.name]
            if spec.tensor is None
            else declarations.tensor(spec.name, spec.tensor, True)
        )
        _check(value, buffer, spec)
        source, target = view_of(value), view_of(buffer)
        if spec.tensor is None:
            # Another update may overwrite the input that this one reads.
            is_at_risk = source.memory.parameter is not None and not source.is_same(target)
            updates.append((target, view_of(clone(value)) if is_at_risk else source))
        elif _can_be_made_in(source, target):
            source.memory.entry.parameter = spec.name
        else:
            transfers.copy(target, source)
    for target, source in updates:
        transfers.copy(target, source)
