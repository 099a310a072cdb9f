"""Compile-time values as JSON, and back."""

import collections
import dataclasses
import enum
import numbers
import sys
from collections.abc import Callable
from typing import Any

import triton.language as tl

from precast.base import sources
from precast.base.channel import Message
from precast.base.dtypes import TORCH_NAMES
from precast.base.failures import Failure


def short_name(dtype: Any) -> str | None:
    """Of a dtype of Triton's or PyTorch's."""
    if isinstance(dtype, tl.dtype):
        return str(dtype.name.replace("uint", "u").replace("int", "i"))
    return next(
        (short for short, name in TORCH_NAMES.items() if f"torch.{name}" == str(dtype)), None
    )


def dtype_named(name: str) -> Any:
    """From the short name that signatures use."""
    long_names = {"i": "int", "u": "uint"}
    return tl.dtype(long_names[name[0]] + name[1:] if name[0] in long_names else name)


def _reference_to(value: Any) -> Message:
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        module, name = str(value).split(".")
    found: Any = sys.modules.get(module or "")
    for part in (name or "").split("."):
        found = getattr(found, part, None)
    if found is not value:
        raise Failure(
            "refused",
            f"the constant {value!r} cannot be found again by name",
            hint="define it at the top level of a module",
        )
    return {"module": module, "name": name}


def encode(value: Any) -> Any:
    if isinstance(value, tl.constexpr):
        return encode(value.value)
    if isinstance(value, enum.Enum):
        owner = _reference_to(type(value))
        return {"python": {**owner, "name": f"{owner['name']}.{value.name}"}}
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return {"float": repr(float(value))}
    if isinstance(value, tl.dtype):
        return {"dtype": short_name(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        fields = value._asdict()
    elif isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": [encode(item) for item in value]}
    elif isinstance(value, dict):
        return {"dict": {key: encode(item) for key, item in value.items()}}
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    else:
        return {"python": _reference_to(value)}
    return {"python": _reference_to(type(value)), "call": encode(fields)}


def decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    if "dtype" in value:
        return dtype_named(value["dtype"])
    if "tuple" in value:
        return tuple(map(decode, value["tuple"]))
    if "list" in value:
        return list(map(decode, value["list"]))
    if "dict" in value:
        return {key: decode(item) for key, item in value["dict"].items()}
    found = sources.resolve(value["python"])
    if "call" in value:
        return found(**decode(value["call"]))
    return found.value if isinstance(found, tl.constexpr) else found


def make_tuple(items: list[Any], fields: list[str]) -> tuple[Any, ...]:
    if not fields:
        return tuple(items)
    make_type: Any = collections.namedtuple
    named: tuple[Any, ...] = make_type("Fields", fields)(*items)
    return named


def assemble(passed: Callable[[list[int], Any], Any], path: list[int], spec: Any) -> Any:
    """A kernel's argument. `passed` gives each part that is neither a constant nor a tuple."""
    if "constant" in spec:
        return decode(spec["constant"])
    if "items" in spec:
        items = [assemble(passed, [*path, i], item) for i, item in enumerate(spec["items"])]
        return make_tuple(items, spec["fields"])
    return passed(path, spec)
