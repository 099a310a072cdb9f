"""Encodes the arguments of a traced `ct.launch`, with the types that cuTile gives them."""

from numbers import Integral
from typing import cast

import cuda.tile as ct
import torch

from precast.base.user_values import UserValue
from precast.capture import layouts, numbers, recording
from precast.capture.arguments import Typed, encode_argument, encode_constant, type_name_of
from precast.capture.tensors import Tensor, view_of
from precast.languages.cutile import signatures
from precast.languages.cutile.messages import ArgumentType, ArrayType, Extent, ScalarType, TupleType
from precast.messages import trace
from precast.messages.common import ConstantArgument, PythonObject, Reference, TorchDType

# As src/languages/cutile/arrays.cpp reads them.
_ARRAY_FIELDS = ["base", "shape", "strides", "alias_group", "may_overlap_itself"]

# The argument, and its type without any hint.
Encoded = tuple[trace.Argument, ArgumentType]


def _extents(
    values: list[numbers.Size], static_axes: tuple[int, ...]
) -> tuple[trace.Argument, list[Extent]]:
    """A size or a stride that the kernel's annotation makes static becomes a guard."""
    items: list[trace.Argument] = []
    extents = []
    for axis, value in enumerate(values):
        is_static = signatures.is_listed(axis, len(values), static_axes)
        value = numbers.pinned(value) if is_static else value
        items.append(encode_argument(value))
        extents.append(Extent(value if is_static else None))
    return trace.TupleArgument(items, []), extents


def _array(tensor: Tensor, annotation: UserValue, groups: dict[object, str]) -> Encoded:
    view, annotation = view_of(tensor), signatures.array_annotation(annotation)
    shape, shape_types = _extents(view.sizes, annotation.static_shape_dims)
    strides, stride_types = _extents(view.strides, annotation.static_stride_dims)
    # The caller's inputs may overlap each other. An allocation overlaps only its own views.
    group = groups.setdefault(None if view.memory.parameter else view.memory, f"group{len(groups)}")
    may_overlap = not layouts.is_plainly_dense(view.sizes, view.strides)
    facts = [ConstantArgument(group), ConstantArgument(may_overlap)]
    return (
        trace.TupleArgument([encode_argument(tensor), shape, strides, *facts], _ARRAY_FIELDS),
        ArrayType(type_name_of(view.dtype), False, shape_types, stride_types, group, may_overlap),
    )


def _constant(value: UserValue) -> ConstantArgument:
    if isinstance(value, torch.dtype):
        return ConstantArgument(TorchDType(type_name_of(value)))
    if isinstance(value, ct.DType):
        return ConstantArgument(PythonObject(Reference(value.name, module=ct.__name__)))
    if isinstance(value, torch.Tensor):
        recording.refuse("passes a tensor for a ct.Constant")
    return encode_constant(value)


def encode(value: UserValue, annotation: UserValue, groups: dict[object, str]) -> Encoded:
    """`groups` has the alias groups of the launch's earlier arguments."""
    if isinstance(value, tuple):
        items = zip(value, signatures.item_annotations(annotation, len(value)), strict=True)
        pairs = [encode(*item, groups) for item in items]
        return trace.TupleArgument([p[0] for p in pairs], []), TupleType([p[1] for p in pairs])
    if isinstance(value, list):
        recording.refuse("passes a list to a cuTile kernel", "pass a tuple of tensors")
    if signatures.is_constant(annotation) or not isinstance(value, torch.Tensor | Integral | float):
        constant = _constant(value)
        return constant, constant
    if type(value) is Tensor:
        return _array(value, annotation, groups)
    if isinstance(value, Integral) and not isinstance(value, bool):
        scalar = getattr(annotation, "scalar", None)
        value = Typed(cast(int, value), f"i{scalar.dtype.bitwidth if scalar else 32}")
    number = encode_argument(value)
    assert isinstance(number, trace.NumberArgument), "any other tensor is refused"
    return number, ScalarType(number.type)
