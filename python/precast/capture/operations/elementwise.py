"""Arithmetic, comparisons and activations."""

import math
from functools import partial

import torch

from precast.capture import recording
from precast.capture.operations.steps import (
    COMPUTATIONS,
    computation,
    floating,
    narrowed,
    plain,
    pointwise,
    promoted,
    widened,
)
from precast.capture.tensors import Operand, Tensor
from precast.sizes.operators import Scalar


def _as_float(name: str, *operands: Operand) -> Tensor:
    return pointwise(name, *operands, dtype=floating(promoted(list(map(plain, operands)))))


def _rounding(name: str, x: Tensor) -> Tensor:
    return pointwise(name if x.dtype.is_floating_point else "copy", x)


def _logical(name: str, *operands: Operand) -> Tensor:
    return pointwise(name, *operands, dtype=torch.bool)


def where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    return pointwise("where", condition, input, other)


for _name in [
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log1p",
    "sqrt",
    "rsqrt",
    "sin",
    "cos",
    "tan",
    "atan",
    "asin",
    "acos",
    "sinh",
    "cosh",
    "tanh",
    "sigmoid",
    "erf",
    "silu",
]:
    COMPUTATIONS[_name] = partial(_as_float, _name)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    COMPUTATIONS[_name] = partial(pointwise, _name, result_dtype=torch.bool)
for _name in ("and", "or", "xor", "not"):
    COMPUTATIONS[f"bitwise_{_name}"] = partial(pointwise, _name)
    COMPUTATIONS[f"logical_{_name}"] = partial(_logical, _name)
for _name, _template in (
    ("neg", "neg"),
    ("abs", "abs"),
    ("relu", "relu"),
    ("fmod", "fmod"),
    ("maximum", "max"),
    ("minimum", "min"),
    ("clamp_min", "max"),
    ("clamp_max", "min"),
):
    COMPUTATIONS[_name] = partial(pointwise, _template)
for _name, _template in (("floor", "floor"), ("ceil", "ceil"), ("round", "rint")):
    COMPUTATIONS[_name] = partial(_rounding, _template)


@computation("add")
def _add(a: Operand, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    name = "or" if promoted([plain(a), plain(other)]) == torch.bool else "add"
    return pointwise(name, a, other if alpha == 1 else other * alpha)


@computation("sub", "subtract")
def _sub(a: Operand, other: Operand, *, alpha: Scalar = 1) -> Tensor:
    return pointwise("sub", a, other if alpha == 1 else other * alpha)


@computation("mul", "multiply")
def _mul(a: Operand, other: Operand) -> Tensor:
    return pointwise("and" if promoted([plain(a), plain(other)]) == torch.bool else "mul", a, other)


@computation("remainder")
def _remainder(a: Operand, other: Operand) -> Tensor:
    rest = pointwise("fmod", a, other)
    return where((rest != 0) & ((rest < 0) != (other < 0)), rest + other, rest)


@computation("div", "divide", "true_divide")
def _div(a: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return _as_float("div", a, other)
    if promoted([plain(a), plain(other)]).is_floating_point:
        recording.refuse("no template divides floats with a `rounding_mode`")
    return pointwise("quotient", a if rounding_mode == "trunc" else a - _remainder(a, other), other)


@computation("pow")
def _pow(base: Operand, exponent: Operand) -> Tensor:
    exponent = plain(exponent)
    if type(exponent) not in (int, float):
        return _as_float("pow", base, exponent)
    assert isinstance(base, Tensor)
    base = narrowed(base, promoted([base, exponent]))
    if exponent in (0.5, -0.5):
        return _as_float("sqrt" if exponent > 0 else "rsqrt", base)
    if exponent not in (-2, -1, 1, 2, 3, 4):
        return _as_float("pow", base, exponent)
    power = (
        math.prod([base] * (int(abs(exponent)) - 1), start=base)
        if abs(exponent) > 1
        else base.clone()
    )
    return power if exponent > 0 else 1 / power


@computation("clamp", "clip")
def clamp(x: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    x = x if min is None else pointwise("max", x, min)
    return x if max is None else pointwise("min", x, max)


@computation("gelu")
def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    return pointwise("gelu_tanh" if approximate == "tanh" else "gelu", x)


def _softplus(x: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    scaled = x if beta == 1 else x * beta
    smooth = scaled.exp().log1p()
    return where(scaled > threshold, x, smooth if beta == 1 else smooth / beta)


def _hardsigmoid(x: Tensor) -> Tensor:
    return clamp(x + 3, 0, 6) / 6


def _elu(x: Tensor, alpha: float = 1.0, scale: float = 1.0, input_scale: float = 1.0) -> Tensor:
    return where(x > 0, x, (x * input_scale).expm1() * alpha) * scale


def _dropout(x: Tensor, p: float, train: bool) -> Tensor:
    if train and p > 0:
        recording.refuse("no template draws random numbers, as dropout does while training")
    return x


def _prelu(x: Tensor, weight: Tensor) -> Tensor:
    return where(x > 0, x, x * weight.view(-1, *[1] * (x.ndim - 2)))


COMPUTATIONS.update(
    where=where,
    softplus=_softplus,
    hardsigmoid=_hardsigmoid,
    elu=_elu,
    prelu=_prelu,
    dropout=_dropout,
    feature_dropout=_dropout,
    rsub=lambda a, other: _sub(other, a),
    floor_divide=partial(_div, rounding_mode="floor"),
    square=lambda x: x * x,
    reciprocal=lambda x: 1 / x,
    log10=lambda x: x.log() * (1 / math.log(10)),
    sign=lambda x: narrowed(x > 0, x.dtype) - narrowed(x < 0, x.dtype),
    trunc=lambda x: where(x < 0, x.ceil(), x.floor()),
    isnan=lambda x: x != x,
    isinf=lambda x: x.abs() == math.inf,
    isfinite=lambda x: x.abs() < math.inf,
    masked_fill=lambda x, mask, value: pointwise("where", mask, value, x, dtype=x.dtype),
    lerp=lambda start, end, weight: start + weight * (end - start),
    addcmul=lambda x, a, b, *, value=1: _add(x, a * b, alpha=value),
    addcdiv=lambda x, a, b, *, value=1: _add(x, a / b, alpha=value),
    leaky_relu=lambda x, negative_slope=0.01: where(x > 0, x, x * negative_slope),
    hardtanh=lambda x, min_val=-1.0, max_val=1.0: clamp(x, min_val, max_val),
    relu6=lambda x: clamp(x, 0, 6),
    hardswish=lambda x: x * _hardsigmoid(x),
    mish=lambda x: narrowed(widened(x) * _softplus(widened(x)).tanh(), x.dtype),
    selu=lambda x: _elu(x, 1.6732632423543772, 1.0507009873554805),
    celu=lambda x, alpha=1.0: _elu(x, alpha, 1.0, 1 / alpha),
    log_sigmoid=lambda x: -_softplus(-x),
    threshold=lambda x, threshold, value: where(x <= threshold, value, x),
    glu=lambda x, dim=-1: x.chunk(2, dim)[0] * x.chunk(2, dim)[1].sigmoid(),
)
