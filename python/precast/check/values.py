"""Makes a case's numbers and tensors from what the manifest declares."""

import math

import torch

from precast.base.dtypes import torch_name
from precast.base.user_values import UserValue
from precast.messages import trace
from precast.messages.common import Constant, Constants, Float, TorchDType, Tuple
from precast.sizes import operators

Scalars = dict[str, bool | int | float]

_MOST_OF_A_RANDOM_INTEGER = 3


def dtype_named(name: str) -> torch.dtype:
    return getattr(torch, torch_name(name))


def decode_constant(constant: Constant) -> UserValue:
    """As `constants.decode`, but it imports Triton only for a constant that needs it."""
    match constant:
        case None | bool() | int() | str():
            return constant
        case Float(text):
            return float(text)
        case TorchDType(name):
            return dtype_named(name)
        case Tuple(items):
            return tuple(map(decode_constant, items))
    from precast.base import constants

    return constants.decode(constant)


def encode_scalars(scalars: Scalars) -> Constants:
    return {name: Float(repr(v)) if isinstance(v, float) else v for name, v in scalars.items()}


def evaluate(formula: trace.Formula, scalars: Scalars) -> bool | int | float:
    if not isinstance(formula, trace.Arithmetic):
        return scalars[formula] if isinstance(formula, str) else formula
    operands = (evaluate(each, scalars) for each in formula.operands)
    return int(operators.apply(formula.operation, *operands))


def layout_of(tensor: trace.TensorInput, scalars: Scalars) -> tuple[list[int], list[int]]:
    """Its sizes and its strides."""
    sizes = [int(evaluate(size, scalars)) for size in tensor.sizes]
    return sizes, [int(evaluate(stride, scalars)) for stride in tensor.strides]


def random_tensor(
    sizes: list[int], dtype: torch.dtype, is_weight: bool, device: str
) -> torch.Tensor:
    if not dtype.is_floating_point:
        most = 1 if dtype == torch.bool else _MOST_OF_A_RANDOM_INTEGER
        return torch.randint(most + 1, sizes, device=device).to(dtype)
    # Weights are scaled down, so values stay in range through a chain of layers.
    scale = 1 / math.sqrt(max(sizes[-1], 1)) if is_weight and len(sizes) > 1 else 1
    return (torch.randn(sizes, device=device) * scale).to(dtype)


def leaves_of(value: object) -> list[UserValue]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves_of(item)]
    return [value]
