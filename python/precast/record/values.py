"""Describes the arguments and the results of one call."""

import dataclasses
import enum
import inspect
import numbers
import sys
from collections.abc import Iterator

import torch

from precast.base import constants
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.messages import record
from precast.messages.common import ConstantArgument, PythonObject, Reference, TorchDType
from precast.record import imports

_DEEPEST = 4
_MOST_MEMBERS = 256
_Members = dict[str, UserValue]


def _is_integer(value: UserValue) -> bool:
    is_number = isinstance(value, numbers.Integral) and not isinstance(value, bool | enum.Enum)
    return is_number and -(1 << 63) <= int(value) < 1 << 63


def _importable(reference: Reference) -> Reference | None:
    """Names the object so that a process which did not start from the script can find it."""
    module = sys.modules.get(reference.module)
    if module is None or reference.module == "__main__" or "<" in reference.name:
        return None
    if imports.unusual_folder_of(module):
        return Reference(reference.name, file=str(module.__file__))
    return reference


def _constant(value: UserValue) -> ConstantArgument | None:
    if isinstance(value, torch.dtype) and (name := constants.short_name(value)):
        return ConstantArgument(TorchDType(name))
    if isinstance(value, torch.device):
        return ConstantArgument(value.type)
    if isinstance(value, list | tuple | dict) or dataclasses.is_dataclass(value):
        return None
    try:
        constant = constants.encode(value)
    except Failure:
        return None
    if isinstance(constant, PythonObject):
        reference = _importable(constant.reference)
        return ConstantArgument(PythonObject(reference)) if reference else None
    return ConstantArgument(constant)


def _is_key(key: object) -> bool:
    return (isinstance(key, str) and key.isidentifier()) or (type(key) is int and key >= 0)


def _fields_of(value: UserValue) -> _Members:
    if isinstance(value, tuple):
        return dict(zip(value._fields, value, strict=True))  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    slots = [name for base in type(value).__mro__ for name in vars(base).get("__slots__", ())]
    names = [*getattr(value, "__dict__", ()), *slots]
    return {
        name: getattr(value, name) for name in names if hasattr(value, name) and "__" not in name
    }


def _class_made_from(kind: type, members: _Members) -> Reference | None:
    """A manifest makes an object by passing its members to its class."""
    try:
        inspect.signature(kind).bind(**members)
    except (TypeError, ValueError):
        return None
    return _importable(Reference(kind.__qualname__, module=kind.__module__))


def _container(value: UserValue) -> tuple[record.Container, _Members] | None:
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        items = {str(index): item for index, item in enumerate(value)}
        return record.Container("list" if isinstance(value, list) else "tuple"), items
    if isinstance(value, dict):
        items = {str(key): item for key, item in value.items()}
        return (record.Container("dict"), items) if all(map(_is_key, value)) else None
    members = {} if callable(value) else _fields_of(value)
    return record.Container("object", _class_made_from(type(value), members)), members


class Description:
    """Numbers the storages across one call, so that the tool can see which tensors share one."""

    def __init__(self) -> None:
        self.tensors: list[tuple[record.Tensor, torch.Tensor]] = []
        self._storages: dict[int, tuple[int, int]] = {}  # the number, and the first address

    def _tensor(self, tensor: torch.Tensor) -> record.Value:
        type_name = constants.short_name(tensor.dtype)
        if type_name is None or tensor.layout is not torch.strided:
            return record.Unsupported(f"tensor of {tensor.dtype} and {tensor.layout}")
        address = tensor.data_ptr()
        # Empty tensors have no address, and share nothing.
        key = tensor.untyped_storage().data_ptr() if tensor.numel() else id(tensor)
        storage, first = self._storages.setdefault(key, (len(self._storages), address))
        described = record.Tensor(
            type_name,
            list(tensor.shape),
            list(tensor.stride()),
            storage,
            offset=address - first,
            is_aligned=address % 16 == 0,
            is_on_host=not tensor.is_cuda,
        )
        self.tensors.append((described, tensor))
        return described

    def named(
        self, name: str, value: UserValue, role: record.Role = "passed"
    ) -> Iterator[record.NamedValue]:
        """The value, and then each of its members."""
        described: record.Value | None = None
        members: _Members = {}
        if isinstance(value, torch.Tensor):
            described = self._tensor(value)
        elif type(value) in (list, tuple, torch.Size) and all(map(_is_integer, value)):
            described = record.Integers(list(map(int, value)), isinstance(value, tuple))
        elif (described := _constant(value)) is None:
            found = _container(value) if name.count(".") < _DEEPEST else None
            if found and 0 < len(found[1]) <= _MOST_MEMBERS:
                described, members = found
        yield record.NamedValue(name, described or record.Unsupported(type(value).__name__), role)
        for key, member in members.items():
            yield from self.named(f"{name}.{key}", member, role)

    def arguments(self, bound: inspect.BoundArguments) -> list[record.NamedValue]:
        bound.apply_defaults()
        described: list[record.NamedValue] = []
        for name, value in bound.arguments.items():
            parameter = bound.signature.parameters[name]
            if parameter.kind is parameter.VAR_POSITIONAL:
                described += self._by_position(name, value)
            elif parameter.kind is parameter.VAR_KEYWORD:
                described += (each for key in sorted(value) for each in self.named(key, value[key]))
            else:
                role: record.Role = "default" if _is_same(value, parameter.default) else "passed"
                described += self.named(name, value, role)
        return described

    def _by_position(self, name: str, values: tuple[object, ...]) -> Iterator[record.NamedValue]:
        """A manifest passes its tensors before its constants, so no other order can be kept."""
        for index, value in enumerate(values):
            if isinstance(value, torch.Tensor) or index == len(values) - 1:
                yield from self.named(f"{name}{index}", value)
            else:
                what = f"{type(value).__name__} before the end of *{name}"
                yield record.NamedValue(f"{name}{index}", record.Unsupported(what))

    def results(self, value: UserValue, name: str = "") -> Iterator[record.NamedValue]:
        """In the order of `returns`."""
        if isinstance(value, dict | list | tuple):
            keys = value if isinstance(value, dict) else getattr(value, "_fields", ())
            names = [key if isinstance(key, str) else "" for key in keys] or [""] * len(value)
            items = value.values() if isinstance(value, dict) else value
            for key, item in zip(names, items, strict=True):
                yield from self.results(item, key)
        elif isinstance(value, torch.Tensor):
            yield record.NamedValue(name, self._tensor(value))
        elif value is None:
            yield record.NamedValue(name, ConstantArgument(None))
        else:
            yield record.NamedValue(name, record.Unsupported(type(value).__name__))


def _is_same(value: object, default: object) -> bool:
    is_plain = type(value) is type(default) and type(value) in (int, float, str)
    return value is default or (is_plain and value == default)
