"""Fills and copies: by the driver where memory is dense, and by the built-in kernel elsewhere."""

import math
from typing import NamedTuple

import torch
import triton.language as tl

from precast.capture import float8, numbers, recording, zeroing
from precast.capture.arguments import Typed
from precast.capture.copy_kernel import precast_strided_copy
from precast.capture.numbers import Size, is_same, is_symbolic, text_of
from precast.capture.operations import emit_copy
from precast.capture.operators.views import expand, reinterpreted, select
from precast.capture.tensors import refuse_computation, tensor_of
from precast.capture.views import View, allocate
from precast.messages import trace
from precast.sizes.operators import Scalar

_TILE_ELEMENTS = 2048


class DenseFill(NamedTuple):
    step: trace.Fill
    target: View  # of integers
    bits: int


_last_fill: list[DenseFill] = []


def fill_recorded_by(step: trace.Step) -> DenseFill | None:
    """Only the latest of the driver's fills is remembered."""
    return next((each for each in _last_fill if each.step is step), None)


_INTEGERS_BY_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def _merged_axes(*views: View) -> list[list[Size]]:
    """For each axis from the innermost: its size, then each view's stride.

    Neighbouring axes are merged if every view steps through them evenly.
    """
    axes = list(zip(views[0].sizes, *(view.strides for view in views), strict=True))[::-1]
    # Every order is correct, so the example values may choose the one that writes in sequence.
    axes.sort(key=lambda axis: (not is_same(axis[1], 1), numbers.value_of(axis[1])))
    merged: list[list[Size]] = []
    for size, *strides in axes:
        if is_same(size, 1):
            continue
        spans = [merged[-1][0], numbers.min_or_max("max", merged[-1][0], 1)] if merged else []
        if any(
            all(is_same(span * inner, outer) for inner, outer in zip(merged[-1][1:], strides))  # noqa: B905
            for span in spans
        ):
            merged[-1][0] *= size
        else:
            merged.append([size, *strides])
    return merged or [[1] * (1 + len(views))]


def _is_one_run(axes: list[list[Size]]) -> bool:
    return len(axes) == 1 and all(is_same(stride, 1) for stride in axes[0][1:])


def _launch_kernel(target: View, source: View | Typed, axes: list[list[Size]]) -> None:
    inner, rows = axes[0][0], math.prod(axis[0] for axis in axes[1:])
    width = min(numbers.next_pow2(inner), 256) if not is_symbolic(inner) and inner else 128
    width = _TILE_ELEMENTS if len(axes) == 1 else width
    height = _TILE_ELEMENTS // width
    sizes, *strides = (
        tuple(Typed(n, "i64") if is_symbolic(n) else tl.constexpr(n) for n in column)
        for column in zip(*axes, strict=True)
    )
    grid = (numbers.cdiv(inner, width) * numbers.cdiv(rows, height),)
    values, source_strides = (
        (tensor_of(source), strides[1]) if isinstance(source, View) else (source, None)
    )
    precast_strided_copy[grid](
        tensor_of(target), values, sizes, strides[0], source_strides, height, width
    )


def _as_integers(view: View) -> View:
    if view.itemsize not in _INTEGERS_BY_SIZE:
        refuse_computation(f"copying {view.dtype}")
    return reinterpreted(view, _INTEGERS_BY_SIZE[view.itemsize])


def _check_convertible(dtype: torch.dtype) -> None:
    # PyTorch and Triton treat values beyond an 8-bit float's range differently.
    if dtype.is_complex or float8.is_float8(dtype):
        refuse_computation(f"converting to or from {dtype}")


def fill(target: View, value: Scalar) -> None:
    target.check_writable("this fill")
    axes = _merged_axes(target)
    if is_same(target.count, 0):
        return None
    zeroing.note_fill(target, value)
    fuses = recording.current.fuses
    if is_symbolic(value):
        _check_convertible(target.dtype)
        if fuses:
            return emit_copy(target, value)
        type_name = "fp64" if isinstance(value, float) else "i64"
        return _launch_kernel(target, Typed(value, type_name, True), axes)
    element = torch.full([1], value, dtype=target.dtype, device="cpu")
    pattern = bytes(element.view(torch.uint8).tolist())
    bits = int.from_bytes(pattern, "little", signed=True)
    unit = next(n for n in (1, 2, 4, 8, 16) if pattern == pattern[:n] * (len(pattern) // n))
    if fuses and float8.is_float8(target.dtype):
        emit_copy(_as_integers(target), bits)
    elif fuses:
        _check_convertible(target.dtype)
        emit_copy(target, element.item())
    elif unit <= 4 and _is_one_run(axes):
        word, count = (
            int.from_bytes(pattern[:unit], "little"),
            target.count * target.itemsize // unit,
        )
        step = trace.Fill(word, unit, target.pointer(), text_of(count))
        recording.add_step(step)
        if target.itemsize in _INTEGERS_BY_SIZE:
            _last_fill[:] = [DenseFill(step, _as_integers(target), bits)]
    else:
        _launch_kernel(_as_integers(target), Typed(bits, "i64", True), axes)
    return None


def _copy_by_compiler(target: View, source: View) -> None:
    if source.dtype != target.dtype and float8.is_float8(source.dtype):
        _copy_by_compiler(target, float8.widened(source))
    elif source.dtype != target.dtype and float8.is_float8(target.dtype):
        emit_copy(_as_integers(target), float8.narrowed_bits(source, target.dtype))
    elif float8.is_float8(source.dtype):
        emit_copy(_as_integers(target), _as_integers(source))
    else:
        emit_copy(target, source)


def copy(target: View, source: View) -> None:
    if target.is_same(source) or is_same(target.count, 0):
        return
    target.check_writable("this copy")
    if source.memory is target.memory:  # they may overlap
        source, original = allocate(source.dtype, source.sizes), source
        copy(source, original)
    while source.ndim > target.ndim and source.sizes[0] == 1:
        source = select(source, 0, 0)
    source = expand(source, target.sizes)
    axes = _merged_axes(target, source)
    if any(is_same(stride, 0) and size > 1 for size, stride, _ in axes) and target.count != 0:
        raise RuntimeError("more than one element of the written-to tensor is in one place")
    if recording.current.fuses:
        _copy_by_compiler(target, source)
    elif source.dtype != target.dtype:
        _check_convertible(source.dtype)
        _check_convertible(target.dtype)
        _launch_kernel(target, source, axes)
    elif _is_one_run(axes):
        size = text_of(target.count * target.itemsize)
        recording.add_step(trace.Copy(source.pointer(), target.pointer(), size))
    else:
        _launch_kernel(_as_integers(target), _as_integers(source), axes)
