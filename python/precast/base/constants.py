"""Turns values that are known at build time into messages, and back."""

import collections
import dataclasses
import enum
import numbers
import sys

import triton.language as tl

from precast.base import sources
from precast.base.dtypes import TORCH_NAMES, torch_name
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.messages.common import (
    Constant,
    Dict,
    DType,
    Float,
    List,
    PythonObject,
    Reference,
    TorchDType,
    Tuple,
)


def short_name(dtype: UserValue) -> str | None:
    """Returns the name that signatures use for a Triton or PyTorch dtype, such as "fp16"."""
    if isinstance(dtype, tl.dtype):
        return str(dtype.name.replace("uint", "u").replace("int", "i"))
    return next(
        (short for short, name in TORCH_NAMES.items() if f"torch.{name}" == str(dtype)), None
    )


def dtype_named(name: str) -> tl.dtype:
    """Returns Triton's dtype for a name that signatures use, such as "fp16"."""
    long_names = {"i": "int", "u": "uint"}
    return tl.dtype(long_names[name[0]] + name[1:] if name[0] in long_names else name)


def _reference_to(value: UserValue) -> Reference:
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        module, name = str(value).split(".")
    found: object = sys.modules.get(module or "")
    for part in (name or "").split("."):
        found = getattr(found, part, None)
    if found is not value:
        raise Failure(
            "refused",
            f"the constant {value!r} cannot be found again by name",
            hint="define it at the top level of a module",
        )
    return Reference(name or "", module=module or "")


def encode(value: UserValue) -> Constant:
    if isinstance(value, tl.constexpr):
        return encode(value.value)
    if isinstance(value, enum.Enum):
        owner = _reference_to(type(value))
        return PythonObject(dataclasses.replace(owner, name=f"{owner.name}.{value.name}"))
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Integral):
        if not -(1 << 63) <= (number := int(value)) < 1 << 64:
            raise Failure("refused", f"the constant {number} does not fit in 64 bits")
        return number
    if isinstance(value, numbers.Real):
        return Float(repr(float(value)))
    if isinstance(value, tl.dtype):
        return DType(str(short_name(value)))
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        fields = value._asdict()
    elif isinstance(value, tuple | list):
        return (Tuple if isinstance(value, tuple) else List)([encode(item) for item in value])
    elif isinstance(value, dict):
        return Dict(encode_all(value))
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    else:
        return PythonObject(_reference_to(value))
    return PythonObject(_reference_to(type(value)), Dict(encode_all(fields)))


def encode_all(values: dict[str, UserValue]) -> dict[str, Constant]:
    return {name: encode(value) for name, value in values.items()}


def torch_dtype(name: str) -> UserValue:
    import torch

    if not hasattr(torch, torch_name(name)):
        raise Failure("refused", f"PyTorch has no dtype for {name}")
    return getattr(torch, torch_name(name))


def decode(constant: Constant) -> UserValue:
    match constant:
        case Float(text):
            return float(text)
        case DType(name):
            return dtype_named(name)
        case TorchDType(name):
            return torch_dtype(name)
        case Tuple(items):
            return tuple(map(decode, items))
        case List(items):
            return list(map(decode, items))
        case Dict(members):
            return decode_all(members)
        case PythonObject(reference, call):
            found = sources.resolve(reference)
            if call is not None:
                return found(**decode(call))
            return found.value if isinstance(found, tl.constexpr) else found
    return constant


def decode_all(constants: dict[str, Constant]) -> dict[str, UserValue]:
    return {name: decode(constant) for name, constant in constants.items()}


def make_tuple(items: list[UserValue], fields: list[str]) -> tuple[UserValue, ...]:
    if not fields:
        return tuple(items)
    make_type: UserValue = collections.namedtuple
    named: tuple[UserValue, ...] = make_type("Fields", fields)(*items)
    return named
