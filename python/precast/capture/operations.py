"""Records the operations that the compiler turns into kernels."""

import linecache
from collections.abc import Sequence
from typing import NamedTuple

import torch

from precast.capture import recording
from precast.capture.numbers import is_same, text_of
from precast.capture.views import View, graph_type
from precast.messages import graph
from precast.sizes.operators import Scalar


class TypedNumber(NamedTuple):
    value: Scalar
    dtype: torch.dtype


def _encode_view(view: View) -> graph.View:
    dtype = view.dtype
    if dtype.is_floating_point and dtype.itemsize == 1:
        recording.refuse(f"no template computes with {dtype}", "convert it to a wider type first")
    sizes, strides = (list(map(text_of, part)) for part in (view.sizes, view.strides))
    return graph.View(view.memory.index, graph_type(dtype), text_of(view.offset), sizes, strides)


def _encode(operand: View | TypedNumber) -> graph.Operand:
    if isinstance(operand, View):
        return _encode_view(operand)
    value, dtype = operand
    if isinstance(value, float) and not dtype.is_floating_point:
        value = value != 0 if dtype == torch.bool else value.__trunc__()
    if type(value) is int and not -(1 << 63) <= value < 1 << 63:
        value = (
            float(value) if dtype.is_floating_point else (value + (1 << 63)) % (1 << 64) - (1 << 63)
        )
    return graph.Number(text_of(value), graph_type(dtype))


def emit(
    computation: graph.Computation, result: View, operands: Sequence[View | TypedNumber] = ()
) -> None:
    if is_same(result.count, 0):
        return
    label = recording.current.call.label
    step = graph.Operation(_encode_view(result), computation, list(map(_encode, operands)), label)
    recording.add_step(step)
    if stack := recording.current.stacks[-1]:
        step.source_line = linecache.getline(*stack[0]).strip()[:200]


def emit_copy(target: View, source: View | Scalar) -> None:
    """The source has the target's sizes."""
    if isinstance(source, View):
        function = "copy" if source.dtype == target.dtype else "cast"
        emit(graph.Pointwise(function, graph_type(source.dtype)), target, [source])
    else:
        number = TypedNumber(source, target.dtype)
        emit(graph.Pointwise("copy", graph_type(target.dtype)), target, [number])
