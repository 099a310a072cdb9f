"""Turns the types of a call's arguments into cuTile's constraints.

A binary assumes no more about an array than `ct.launch` would for the same call.
"""

from collections.abc import Iterator

import cuda.tile as ct
from cuda.tile import compilation

from precast.base import constants
from precast.base.dtypes import torch_name
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.languages.cutile.messages import ArgumentType, ArrayType, ScalarType, TupleType
from precast.messages.common import Constant, ConstantArgument, DType, TorchDType, Tuple

_HIGHEST_HINTED_RANK = 5  # that of a TMA descriptor
_HINT = 16


def annotations_of(kernel: UserValue) -> dict[str, UserValue]:
    function = kernel._annotated_function
    return dict(zip(function.pysig.parameters, function.parameter_annotations, strict=True))


def item_annotations(annotation: UserValue, count: int) -> list[UserValue]:
    """The annotations of a tuple's items. cuTile itself reports a tuple of the wrong length."""
    if annotation.KIND == "heterogeneous_tuple":
        return [annotation.items[at % len(annotation.items)] for at in range(count)]
    return [getattr(annotation, "each", annotation)] * count


def is_constant(annotation: UserValue) -> bool:
    if annotation.KIND == "leaf":
        return bool(annotation.constant)
    count = len(getattr(annotation, "items", [None]))
    return all(map(is_constant, item_annotations(annotation, count)))


def array_annotation(annotation: UserValue) -> UserValue:
    return getattr(annotation, "array", None) or ct.ArrayAnnotation()


def is_listed(axis: int, rank: int, axes: tuple[int, ...]) -> bool:
    return axis in axes or axis - rank in axes


def _dtype(name: str) -> UserValue:
    dtype = getattr(ct, "bool_" if name == "i1" else torch_name(name), None)
    if dtype is None:
        raise Failure("refused", f"cuTile has no type for {name}")
    return dtype


def _constant(constant: Constant) -> UserValue:
    if isinstance(constant, Tuple):
        return tuple(map(_constant, constant.items))
    if isinstance(constant, DType | TorchDType):
        return _dtype(constant.name)
    return constants.decode(constant)


def _array(array: ArrayType, annotation: UserValue, alias_groups: list[str]) -> UserValue:
    rank, dtype, annotation = (
        len(array.shape),
        _dtype(array.element_type),
        array_annotation(annotation),
    )
    is_hinted = rank <= _HIGHEST_HINTED_RANK
    fields: dict[str, list[int | None]] = {}
    for part, extents, static_axes, unit in (
        ("shape", array.shape, annotation.static_shape_dims, _HINT),
        ("stride", array.strides, annotation.static_stride_dims, _HINT * 8 // dtype.bitwidth),
    ):
        values = fields[f"{part}_constant"] = []
        divisors = fields[f"{part}_divisible_by"] = []
        for axis, extent in enumerate(extents):
            is_static = is_listed(axis, rank, static_axes)
            if is_static and extent.value is None:
                raise Failure(
                    "refused",
                    f"`static_{part}_dims` lists axis {axis}, which is known only at run time",
                    hint="give it in `constants`, or list its values in `specialize`",
                )
            values.append(extent.value if is_static or (is_hinted and extent.value == 1) else None)
            is_multiple = extent.is_multiple_of_16
            is_multiple |= extent.value is not None and extent.value % unit == 0
            divisors.append(unit if is_hinted and is_multiple else 1)
    return compilation.ArrayConstraint(
        dtype,
        rank,
        index_dtype=annotation.index_dtype,
        stride_lower_bound_incl=0,
        alias_groups=alias_groups,
        may_alias_internally=array.may_overlap_itself,
        base_addr_divisible_by=_HINT if array.is_aligned else 1,
        **fields,
    )


def _arrays_in(arguments: list[ArgumentType]) -> Iterator[ArrayType]:
    for argument in arguments:
        if isinstance(argument, ArrayType):
            yield argument
        elif isinstance(argument, TupleType):
            yield from _arrays_in(argument.items)


def constraints_for(
    kernel: UserValue, arguments: list[ArgumentType], may_alias: bool = True
) -> list[UserValue]:
    """One for each parameter. Without `may_alias`, they say that no two arrays overlap."""
    groups = [array.alias_group for array in _arrays_in(arguments)]

    def constraint(argument: ArgumentType, annotation: UserValue) -> UserValue:
        if isinstance(argument, ConstantArgument):
            return _constant(argument.constant)
        if isinstance(argument, ScalarType):
            return compilation.ScalarConstraint(_dtype(argument.type))
        if isinstance(argument, ArrayType):
            is_shared = may_alias and groups.count(argument.alias_group) > 1
            return _array(argument, annotation, [argument.alias_group] if is_shared else [])
        items = argument.items
        return tuple(map(constraint, items, item_annotations(annotation, len(items))))

    return list(map(constraint, arguments, annotations_of(kernel).values()))
