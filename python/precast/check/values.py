"""Makes a case's numbers and tensors from what the manifest declares."""

import math
from typing import Any

import torch

from precast.base.channel import Message
from precast.base.dtypes import torch_name
from precast.sizes import operators

_MOST_OF_A_RANDOM_INTEGER = 3


def dtype_named(name: str) -> Any:
    return getattr(torch, torch_name(name))


def constant(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    if "torch_dtype" in value:
        return dtype_named(value["torch_dtype"])
    if "tuple" in value:
        return tuple(map(constant, value["tuple"]))
    from precast.languages.triton import constants  # only these need Triton

    return constants.decode(value)


def encoded(scalars: dict[str, Any]) -> Message:
    return {name: {"float": repr(v)} if isinstance(v, float) else v for name, v in scalars.items()}


def evaluate(formula: Any, numbers: dict[str, Any]) -> Any:
    if not isinstance(formula, list):
        return numbers[formula] if isinstance(formula, str) else formula
    return operators.apply(formula[0], *(evaluate(operand, numbers) for operand in formula[1:]))


def layout_of(spec: Message, numbers: dict[str, Any]) -> tuple[list[int], list[int]]:
    sizes, strides = ([evaluate(f, numbers) for f in spec[key]] for key in ("sizes", "strides"))
    return sizes, strides


def random_tensor(sizes: list[int], dtype: Any, is_weight: bool, device: str) -> Any:
    if not dtype.is_floating_point:
        most = 1 if dtype == torch.bool else _MOST_OF_A_RANDOM_INTEGER
        return torch.randint(most + 1, sizes, device=device).to(dtype)
    # So that a chain of layers keeps its values in range.
    scale = 1 / math.sqrt(max(sizes[-1], 1)) if is_weight and len(sizes) > 1 else 1
    return (torch.randn(sizes, device=device) * scale).to(dtype)


def leaves_of(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves_of(item)]
    return [value]
