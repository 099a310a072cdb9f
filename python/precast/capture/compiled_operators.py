"""Runs what an `[operator]` table names in place of a compiled operator of PyTorch's."""

import functools
from typing import NoReturn

import torch

from precast.base import constants, sources
from precast.base.failures import wrong_declaration
from precast.base.user_values import UserValue
from precast.capture import layouts, numbers, recording
from precast.capture.arguments import encode_argument
from precast.capture.conditions import all_of
from precast.capture.declared import Declarations, torch_dtype
from precast.capture.handlers import Handler
from precast.capture.tensors import Tensor, tensor_of, view_of
from precast.capture.views import allocate
from precast.messages import trace

_declared: list[trace.Operator] = []


def declare(operators: list[trace.Operator]) -> None:
    _declared[:] = operators


def _declaration(spec: trace.Operator) -> str:
    return f"operator.{spec.name}"


def schema_of(spec: trace.Operator) -> UserValue:
    name, _, overload = spec.qualified_name.partition(".")
    return torch._C._get_schema(name, overload.removeprefix("default"))


def _is_for(spec: trace.Operator, function: UserValue) -> bool:
    name, _, overload = spec.qualified_name.partition(".")
    called = getattr(function, "_overloadname", None)  # None if PyTorch is to choose
    is_overload = called in (None, overload or "default") or (bool(spec.python) and not overload)
    packet: UserValue = getattr(function, "overloadpacket", function)
    return is_overload and name == packet._qualified_op_name


def replacement_of(function: UserValue) -> Handler | None:
    """It returns NotImplemented for a call that no table's signature describes."""
    specs = [spec for spec in _declared if _is_for(spec, function)]

    def replacement(*arguments: object, **keywords: object) -> object:
        for spec in specs:
            if spec.python is not None:
                return sources.resolve(spec.python)(*arguments, **keywords)
            given = _by_name(spec, arguments, keywords)
            if _describes(spec, given):
                return _record(spec, given)
        return NotImplemented

    return replacement if specs else None


def refuse_unmapped(operator: torch._ops.OpOverload) -> NoReturn:
    name = operator.name()
    if tables := [f"`{spec.name}`" for spec in _declared if _is_for(spec, operator)]:
        recording.refuse(
            f"calls `{name}` with types, ranks or constants "
            f"that {' or '.join(tables)} does not have",
            f"add an [operator] table for this call; the schema is {operator._schema}",
        )
    recording.refuse(
        f"`{name}` is a compiled operator, whose code the library cannot include",
        f'add a table [operator.{operator.overloadpacket.__name__}] with op = "{name}", and one of '
        'python = "file.py:name", kernel = "NAME" and callback = true',
    )


def _by_name(
    spec: trace.Operator, arguments: tuple[object, ...], keywords: dict[str, object]
) -> dict[str, UserValue]:
    formals = {formal.name: formal for formal in schema_of(spec).arguments}
    for name in [operand.name for operand in spec.inputs] + list(spec.constants):
        if name not in formals:
            message = f"`{spec.qualified_name}` has no argument `{name}`"
            raise wrong_declaration(message, f"its schema is {schema_of(spec)}", _declaration(spec))
    for operand in spec.inputs:
        alias = formals[operand.name].alias_info
        if operand.tensor and not operand.tensor.is_mutable and alias and alias.is_write:
            raise wrong_declaration(
                f"`{spec.qualified_name}` writes to `{operand.name}`",
                f"declare it as `{operand.name}: mut ...`",
                _declaration(spec),
            )
    if len(spec.results) != len(schema_of(spec).returns):
        raise wrong_declaration(
            f"`returns` must list each result of {schema_of(spec)}", name=_declaration(spec)
        )
    defaults = {name: formal.default_value for name, formal in formals.items()}
    return defaults | dict(zip(formals, arguments, strict=False)) | keywords


def _is_of_kind(value: UserValue, operand: trace.Operand) -> bool:
    if value is None:
        return operand.is_optional
    if operand.tensor is None:
        is_float = torch_dtype(operand.type).is_floating_point
        return isinstance(value, int | float if is_float else int)
    wanted = (torch_dtype(operand.type), len(operand.tensor.sizes))
    return type(value) is Tensor and (value.dtype, value.ndim) == wanted


def _describes(spec: trace.Operator, given: dict[str, UserValue]) -> bool:
    """An argument that the table does not mention must be None or have its default value."""
    operands = {operand.name: operand for operand in spec.inputs}
    fixed = {formal.name: formal.default_value for formal in schema_of(spec).arguments}
    fixed |= constants.decode_all(spec.constants)

    def fits(name: str, value: UserValue) -> bool:
        if name in operands:
            return _is_of_kind(value, operands[name])
        is_plain = not any(isinstance(each, torch.Tensor) for each in numbers.leaves_of(value))
        return is_plain and numbers.leaves_of(value) == numbers.leaves_of(fixed[name])

    return all(fits(name, value) for name, value in given.items())


def _sizes_of(spec: trace.Operator, given: dict[str, UserValue]) -> Declarations:
    """Gives each dimension the first size or stride that has its name."""
    known = {each.name: given[each.name] for each in spec.inputs if each.tensor is None}
    tensors = [
        (view_of(given[e.name]), e.tensor) for e in spec.inputs if e.tensor and not e.is_optional
    ]
    for view, tensor in tensors:
        named = zip([*tensor.sizes, *tensor.strides], [*view.sizes, *view.strides], strict=False)
        for formula, value in named:
            if isinstance(formula, str):
                known.setdefault(formula, value)
    return Declarations({}).with_numbers(known)


def _layout(tensor: trace.TensorInput, sizes: Declarations) -> tuple[list[int], list[int]]:
    shape = list(map(sizes.size, tensor.sizes))
    return shape, list(map(sizes.size, tensor.strides)) or layouts.dense_strides(shape)


def _record(spec: trace.Operator, given: dict[str, UserValue]) -> object:
    sizes = _sizes_of(spec, given)
    for operand in spec.inputs:
        if operand.tensor is None or given[operand.name] is None:
            continue
        view, (shape, strides) = view_of(given[operand.name]), _layout(operand.tensor, sizes)
        has_shape = all_of(map(functools.partial(numbers.compare, "=="), view.sizes, shape))
        if not (has_shape and layouts.have_same_strides(shape, view.strides, strides)):
            raise ValueError(
                f"`{operand.name}` does not have the sizes and strides "
                f"that [operator.{spec.name}] declares"
            )
        if operand.tensor.is_mutable:
            view.check_writable(f"`{spec.qualified_name}`")
    results = [
        tensor_of(allocate(torch_dtype(each.type), *_layout(each.tensor, sizes)))
        for each in spec.results
        if each.tensor
    ]
    values = [given[operand.name] for operand in spec.inputs] + results
    values += [sizes.size(name) for name in spec.dimensions]
    recording.add_step(trace.OperatorCall(spec.name, list(map(encode_argument, values))))
    return results[0] if len(results) == 1 else tuple(results) or None
