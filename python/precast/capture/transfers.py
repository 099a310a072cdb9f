"""Fills and copies: by the driver where memory is dense, and by the built-in kernel elsewhere."""

import math

import torch
import triton.language as tl

from precast.capture import layouts, numbers, recording, zeroing
from precast.capture.arguments import Typed
from precast.capture.copy_kernel import precast_strided_copy
from precast.capture.numbers import Size, is_same, is_symbolic, text_of
from precast.capture.tensors import Operand, Storage, Tensor, operation, refuse_computation
from precast.capture.views import expand, view
from precast.messages import trace
from precast.messages.fusion import Layout

_TILE_ELEMENTS = 2048
_INTEGERS_BY_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def allocate(dtype: torch.dtype, sizes: list[Size], strides: list[Size] | None = None) -> Tensor:
    if any(count < 0 for count in (*sizes, *(strides or []))):
        shown = [numbers.value_of(size) for size in sizes]
        raise RuntimeError(f"trying to create a tensor with a negative dimension: {shown}")
    strides = layouts.dense_strides(sizes) if strides is None else strides
    memory = Storage(layouts.reach_of(sizes, strides) * dtype.itemsize)
    if recording.current.copy_into:
        memory.entry.layout = Layout(
            list(map(text_of, sizes)), list(map(text_of, strides)), str(dtype)
        )
    return Tensor(memory, dtype, sizes, strides)


def _merged_axes(*tensors: Tensor) -> list[list[Size]]:
    """For each axis from the innermost: its size, then each tensor's stride.

    Neighbouring axes are merged if every tensor steps through them evenly.
    """
    axes = list(zip(tensors[0].sizes, *(tensor.strides for tensor in tensors), strict=True))[::-1]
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
    return merged or [[1] * (1 + len(tensors))]


def _is_one_run(axes: list[list[Size]]) -> bool:
    return len(axes) == 1 and all(is_same(stride, 1) for stride in axes[0][1:])


def _launch_kernel(target: Tensor, source: Tensor | Typed, axes: list[list[Size]]) -> None:
    inner, rows = axes[0][0], math.prod(axis[0] for axis in axes[1:])
    width = min(numbers.next_pow2(inner), 256) if not is_symbolic(inner) and inner else 128
    width = _TILE_ELEMENTS if len(axes) == 1 else width
    height = _TILE_ELEMENTS // width
    sizes, *strides = (
        tuple(Typed(n, "i64") if is_symbolic(n) else tl.constexpr(n) for n in column)
        for column in zip(*axes, strict=True)
    )
    grid = (numbers.cdiv(inner, width) * numbers.cdiv(rows, height),)
    source_strides = strides[1] if type(source) is Tensor else None
    precast_strided_copy[grid](target, source, sizes, strides[0], source_strides, height, width)


def _as_integers(tensor: Tensor) -> Tensor:
    if tensor.itemsize not in _INTEGERS_BY_SIZE:
        refuse_computation(f"copying {tensor.dtype}")
    return view(tensor, _INTEGERS_BY_SIZE[tensor.itemsize])


def _check_convertible(dtype: torch.dtype) -> None:
    # PyTorch and Triton treat values beyond an 8-bit float's range differently.
    if dtype.is_complex or (dtype.is_floating_point and dtype.itemsize == 1):
        refuse_computation(f"converting to or from {dtype}")


def _is_empty(tensor: Tensor) -> bool:
    return is_same(math.prod(tensor.sizes), 0)


@operation("fill_")
def fill(tensor: Tensor, value: Operand) -> Tensor:
    if isinstance(value, Tensor | torch.Tensor):
        return copy(tensor, value)
    tensor.check_writable("this fill")
    axes = _merged_axes(tensor)
    if _is_empty(tensor):
        return tensor
    zeroing.note_fill(tensor, value)
    if recording.current.copy_into:
        recording.current.copy_into(tensor, value)
        return tensor
    if is_symbolic(value):
        _check_convertible(tensor.dtype)
        _launch_kernel(
            tensor, Typed(value, "fp64" if isinstance(value, float) else "i64", True), axes
        )
        return tensor
    element = torch.full([1], value, dtype=tensor.dtype, device="cpu").view(torch.uint8)
    pattern = bytes(element.tolist())
    unit = next(n for n in (1, 2, 4, 8, 16) if pattern == pattern[:n] * (len(pattern) // n))
    if unit <= 4 and _is_one_run(axes):
        word = int.from_bytes(pattern[:unit], "little")
        recording.add_step(trace.Fill(word, unit, tensor.pointer(), text_of(tensor.nbytes // unit)))
    else:
        bits = int.from_bytes(pattern, "little", signed=True)
        _launch_kernel(_as_integers(tensor), Typed(bits, "i64", True), axes)
    return tensor


@operation("zero_")
def _zero(tensor: Tensor) -> Tensor:
    return fill(tensor, 0)


@operation("copy_")
def copy(tensor: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    if not isinstance(src, torch.Tensor):
        return fill(tensor, src)
    if type(src) is not Tensor:
        refuse_computation("copying from the host")
    if tensor.is_same_view(src) or _is_empty(tensor):
        return tensor
    tensor.check_writable("this copy")
    if src.memory is tensor.memory:  # they may overlap
        src = copy(allocate(src.dtype, src.sizes), src)
    while src.ndim > tensor.ndim and src.sizes[0] == 1:
        src = src[0]
    src = expand(src, tensor.sizes)
    axes = _merged_axes(tensor, src)
    if any(is_same(stride, 0) and size > 1 for size, stride, _ in axes):
        raise RuntimeError("more than one element of the written-to tensor is in one place")
    if recording.current.copy_into and 1 not in (
        src.itemsize * src.dtype.is_floating_point,
        tensor.itemsize * tensor.dtype.is_floating_point,
    ):
        recording.current.copy_into(tensor, src)
    elif src.dtype != tensor.dtype:
        _check_convertible(src.dtype)
        _check_convertible(tensor.dtype)
        _launch_kernel(tensor, src, axes)
    elif _is_one_run(axes):
        recording.add_step(trace.Copy(src.pointer(), tensor.pointer(), text_of(tensor.nbytes)))
    else:
        _launch_kernel(_as_integers(tensor), _as_integers(src), axes)
    return tensor
