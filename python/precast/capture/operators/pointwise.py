"""Elementwise operators. PyTorch itself decides the type of each result."""

import functools
import math
from collections.abc import Callable
from typing import cast

import torch

from precast.base.user_values import UserValue
from precast.capture import numbers, recording
from precast.capture.handlers import COMPUTATIONS, computation, require
from precast.capture.numbers import Size
from precast.capture.operations import TypedNumber
from precast.capture.operators.primitives import HALVES, bitcast, iota, pointwise, wide_type
from precast.capture.tensors import DEVICE, Operand, Tensor, refuse_computation
from precast.sizes.operators import Scalar

_INTEGERS_BY_SIZE = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def _kind_of(value: UserValue) -> object:
    """All that PyTorch's type promotion looks at."""
    if isinstance(value, Tensor):
        return value.dtype, value.ndim > 0
    is_number = isinstance(value, bool | int | float)
    if isinstance(value, complex):
        refuse_computation()
    return value.__class__(1) if is_number else value


def _sample_of(kind: UserValue) -> object:
    return torch.ones([1] * kind[1], dtype=kind[0], device="cpu") if type(kind) is tuple else kind


@functools.lru_cache(maxsize=None, typed=True)
def _run_on_samples(name: str, *kinds: UserValue, **keywords: object) -> torch.dtype:
    if name == "abs" and kinds[0][0] == torch.bool:
        return torch.bool  # PyTorch has this on a GPU, but not on the CPU
    result = getattr(torch.ops.aten, name)(*map(_sample_of, kinds), **keywords)
    return result.dtype


def result_type(name: str, *arguments: object, **keywords: object) -> torch.dtype:
    """Runs the operator on one element. So it also raises what PyTorch raises for these types."""
    kinds = {key: _kind_of(value) for key, value in keywords.items()}
    return _run_on_samples(name, *map(_kind_of, arguments), **kinds)


def common_type(a: Operand, b: Operand) -> torch.dtype:
    return _promoted(_kind_of(a), _kind_of(b))


@functools.lru_cache(maxsize=None, typed=True)
def _promoted(*kinds: UserValue) -> torch.dtype:
    return torch.result_type(*map(_sample_of, kinds))


def as_tensor(value: Operand, dtype: torch.dtype) -> Tensor:
    """Converts an operand to a type, and widens a half type afterwards."""
    if isinstance(value, Tensor):
        converted: Tensor = value.to(dtype).to(wide_type(dtype))
        return converted
    return pointwise("copy", value, dtype=wide_type(dtype))


def elementwise(*names: str) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    """Registers a function that gets the result's type first. Its own result is converted to it."""

    def register(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def handler(name: str, *arguments: object, **keywords: object) -> UserValue:
            dtype = result_type(name, *arguments, **keywords)
            return function(dtype, *arguments, **keywords).to(dtype)

        for name in names:
            COMPUTATIONS[name] = functools.partial(handler, name.partition(".")[0])
        return function

    return register


def _plain(function: str, for_bools: str = "") -> Callable[..., Tensor]:
    def call(dtype: torch.dtype, *operands: Operand) -> Tensor:
        chosen = for_bools if for_bools and dtype == torch.bool else function
        return pointwise(chosen, *operands, dtype=dtype)

    return call


for _name in [
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
    "erf",
    "erfc",
    "erfinv",
    "lgamma",
    "sqrt",
    "rsqrt",
    "sigmoid",
    "silu",
    "mish",
    "relu",
    "neg",
    "atan2",
    "hypot",
]:
    elementwise(_name)(_plain(_name))
for _name, _function in {
    "special_erfcx": "erfcx",
    "special_ndtri": "normcdfinv",
    "i0": "cyl_bessel_i0",
    "special_i1": "cyl_bessel_i1",
    **{f"special_modified_bessel_i{n}": f"cyl_bessel_i{n}" for n in (0, 1)},
    **{f"special_bessel_{name}": name for name in ("j0", "j1", "y0", "y1")},
    **{f"bitwise_{name}": name for name in ("and", "or", "xor", "not")},
}.items():
    elementwise(_name)(_plain(_function))
elementwise("mul")(_plain("mul", for_bools="and"))
elementwise("maximum", "clamp_min")(_plain("max", for_bools="or"))
elementwise("minimum", "clamp_max")(_plain("min", for_bools="and"))


def _scaled(dtype: torch.dtype, value: Operand, alpha: Scalar) -> Operand:
    if not numbers.is_symbolic(alpha) and alpha == 1:
        return value
    if not isinstance(value, Tensor):
        return value * alpha
    return pointwise("and" if dtype == torch.bool else "mul", as_tensor(value, dtype), alpha)


def _sum(function: str, dtype: torch.dtype, a: Operand, b: Operand, alpha: Scalar) -> Tensor:
    scaled = _scaled(dtype, b, alpha)
    if scaled is not b and dtype in HALVES:
        return pointwise(function, as_tensor(a, dtype), scaled)
    return pointwise("or" if dtype == torch.bool else function, a, scaled, dtype=dtype)


@elementwise("add")
def _add(dtype: torch.dtype, a: Operand, b: Operand, alpha: Scalar = 1) -> Tensor:
    return _sum("add", dtype, a, b, alpha)


@elementwise("sub")
def _sub(dtype: torch.dtype, a: Operand, b: Operand, alpha: Scalar = 1) -> Tensor:
    return _sum("sub", dtype, a, b, alpha)


@elementwise("rsub")
def _rsub(dtype: torch.dtype, a: Operand, b: Operand, alpha: Scalar = 1) -> Tensor:
    return _sum("sub", dtype, b, a, alpha)


@elementwise("abs")
def _abs(dtype: torch.dtype, x: Tensor) -> Tensor:
    return pointwise("abs" if dtype.is_signed else "copy", x)


@elementwise("reciprocal")
def _reciprocal(dtype: torch.dtype, x: Tensor) -> Tensor:
    return pointwise("div", 1, x, dtype=dtype)


def _rounding(function: str) -> Callable[[torch.dtype, Tensor], Tensor]:
    return lambda dtype, x: pointwise(function if dtype.is_floating_point else "copy", x)


for _name, _function in {"floor": "floor", "ceil": "ceil", "trunc": "trunc"}.items():
    elementwise(_name)(_rounding(_function))
elementwise("round.default")(_rounding("rint"))


@elementwise("round.decimals")
def _round_to_decimals(dtype: torch.dtype, x: Tensor, decimals: int) -> Tensor:
    # PyTorch rounds the power of ten to the tensor's type.
    scale = TypedNumber(10.0 ** abs(decimals), dtype)
    first, second = ("mul", "div") if decimals >= 0 else ("div", "mul")
    return pointwise(second, pointwise("rint", pointwise(first, as_tensor(x, dtype), scale)), scale)


@elementwise("gelu")
def _gelu(dtype: torch.dtype, x: Tensor, approximate: str = "none") -> Tensor:
    return pointwise("gelu_tanh" if approximate == "tanh" else "gelu", x)


def _rounded(value: Operand, dtype: torch.dtype) -> Tensor | TypedNumber:
    return value if isinstance(value, Tensor) else TypedNumber(value, dtype)


def _compare(function: str, a: Operand, b: Operand) -> Tensor:
    dtype = common_type(a, b)
    operands = _rounded(a, dtype), _rounded(b, dtype)
    dtype = torch.int8 if dtype == torch.bool else dtype
    return pointwise(function, *operands, dtype=dtype, result=torch.bool)


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    computation(_name)(functools.partial(_compare, _name))
for _name in ("and", "or", "xor", "not"):
    computation(f"logical_{_name}")(functools.partial(pointwise, _name, dtype=torch.bool))


@computation("where.self", "where.Scalar", "where.ScalarSelf", "where.ScalarOther")
def where(test: Tensor, a: Operand, b: Operand) -> Tensor:
    require(test.dtype in (torch.bool, torch.uint8), "the condition of where must be boolean")
    dtype = common_type(a, b)
    return pointwise("where", test, _rounded(a, dtype), _rounded(b, dtype), dtype=dtype)


@computation("masked_fill")
def _masked_fill(x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    require(mask.dtype == torch.bool, "masked_fill needs a boolean mask")
    return pointwise("where", mask, _rounded(value, x.dtype), x, dtype=x.dtype)


@elementwise("clamp")
def _clamp(
    dtype: torch.dtype, x: Tensor, low: Operand | None = None, high: Operand | None = None
) -> Tensor:
    for function, limit in (("max", low), ("min", high)):
        if limit is not None:
            x = pointwise(function, x, _rounded(limit, dtype), dtype=dtype)
    return x


@computation("isnan")
def _isnan(x: Tensor) -> Tensor:
    return _compare("ne", x, x)


def _bits_of(x: Tensor) -> Tensor:
    return bitcast(x, _INTEGERS_BY_SIZE[x.dtype.itemsize])


@computation("signbit")
def _signbit(x: Tensor) -> Tensor:
    return _compare("lt", _bits_of(x) if x.is_floating_point() else x, 0)


@elementwise("sign", "sgn")
def _sign(dtype: torch.dtype, x: Tensor) -> Tensor:
    if dtype == torch.bool:
        return pointwise("copy", x)
    return pointwise("sub", x > 0, x < 0, dtype=dtype)


@elementwise("copysign")
def _copysign(dtype: torch.dtype, a: Operand, b: Operand) -> Tensor:
    size = as_tensor(a, dtype).abs()
    return where(_signbit(as_tensor(b, dtype)), -size, size)


@elementwise("nextafter")
def _nextafter(dtype: torch.dtype, a: Tensor, b: Tensor) -> Tensor:
    a, b = a.to(dtype), b.to(dtype)
    bits = _bits_of(a)
    moved = bitcast(where((a < b) == (a > 0), bits + 1, bits - 1), dtype)
    smallest = bitcast(_bits_of(b) & torch.iinfo(bits.dtype).min | 1, dtype)
    return where(a.isnan() | b.isnan(), math.nan, where(a == b, b, where(a == 0, smallest, moved)))


def _needs_adjusting(rest: Tensor, divisor: Tensor) -> UserValue:
    """Whether a division that rounds toward zero differs from one that rounds down."""
    return (rest != 0) & ((rest < 0) != (divisor < 0))


@elementwise("fmod")
def _fmod(dtype: torch.dtype, a: Operand, b: Operand) -> Tensor:
    function = "fmod" if dtype.is_floating_point else "rest"
    return pointwise(function, _rounded(a, dtype), _rounded(b, dtype), dtype=dtype)


@elementwise("remainder")
def _remainder(dtype: torch.dtype, a: Operand, b: Operand) -> Tensor:
    rest = _fmod(dtype, a, b)
    divisor = as_tensor(b, dtype).to(dtype)
    return where(_needs_adjusting(rest, divisor), rest + divisor, rest)


@elementwise("floor_divide")
def _floor_divide(dtype: torch.dtype, a: Operand, b: Operand) -> Tensor:
    a, b = as_tensor(a, dtype), as_tensor(b, dtype)
    rest = _fmod(a.dtype, a, b)
    if not dtype.is_floating_point:
        whole = pointwise("quotient", a, b)
        return where(_needs_adjusting(rest, b), whole - 1, whole)
    # As in Python: subtracting the remainder first makes the quotient nearly a whole number.
    whole = (a - rest) / b
    whole = where(_needs_adjusting(rest, b), whole - 1, whole)
    nearest = where(whole - whole.floor() > 0.5, whole.floor() + 1, whole.floor())
    return where(b == 0, a / b, where(whole == 0, torch.zeros_like(whole).copysign(a / b), nearest))


@elementwise("div")
def _div(dtype: torch.dtype, a: Operand, b: Operand, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode == "floor":
        return _floor_divide(dtype, a, b)
    ratio = pointwise("div" if dtype.is_floating_point else "quotient", a, b, dtype=dtype)
    return pointwise("trunc", ratio) if rounding_mode and dtype.is_floating_point else ratio


def _shift(function: str, dtype: torch.dtype, a: Operand, b: Operand) -> Tensor:
    bits, a = 8 * dtype.itemsize, as_tensor(a, dtype)
    if type(b) is int and 0 <= b < bits:
        return pointwise(function, a, b)
    b = as_tensor(b, dtype)
    beyond = pointwise("shr", a, bits - 1) if function == "shr" and dtype.is_signed else 0
    return where((b < 0) | (b >= bits), beyond, pointwise(function, a, b & (bits - 1)))


elementwise("bitwise_left_shift", "__lshift__")(functools.partial(_shift, "shl"))
elementwise("bitwise_right_shift", "__rshift__")(functools.partial(_shift, "shr"))


def _whole_power(x: Tensor, exponent: int) -> Tensor:
    if exponent <= 1:
        return pointwise("copy", x) if exponent else torch.ones_like(x)
    half = x if exponent < 4 else _whole_power(x, exponent // 2)
    square = pointwise("mul", half, half)
    return pointwise("mul", square, x) if exponent % 2 else square


def _integer_power(base: Tensor, exponent: Tensor) -> Tensor:
    """By repeated squaring, which wraps around as PyTorch's does."""
    result, square = torch.ones_like(base), base
    for bit in range(8 * exponent.dtype.itemsize - exponent.dtype.is_signed):
        result = where((exponent >> bit) & 1 != 0, result * square, result)
        square = square * square
    of_negative = where(base.abs() == 1, where(exponent & 1 != 0, base, 1), 0)
    return where(exponent < 0, of_negative, result)


@elementwise("pow")
def _pow(dtype: torch.dtype, a: Operand, b: Operand) -> Tensor:
    if dtype == torch.bool:
        return pointwise("or", a, ~as_tensor(b, dtype), dtype=dtype)
    base = as_tensor(a, dtype)
    if isinstance(b, Tensor) or numbers.is_symbolic(b):
        exponent = as_tensor(b, dtype)
        return (
            pointwise("pow", base, exponent)
            if dtype.is_floating_point
            else _integer_power(base, exponent)
        )
    if not dtype.is_floating_point:
        require(b >= 0, "integers to negative integer powers are not allowed")
        return _whole_power(base, int(b))
    if b in (0, 1, 2, 3):
        return _whole_power(base, int(b))
    if b in (-1, -2):
        return pointwise("div", 1, _whole_power(base, -int(b)))
    if b in (0.5, -0.5):
        return pointwise("sqrt" if b > 0 else "rsqrt", base)
    return pointwise("pow", base, TypedNumber(b, dtype))


@computation("arange")
def _arange(*ends: Scalar, dtype: torch.dtype | None = None, **options: object) -> UserValue:
    start, end, step = (0, *ends, 1)[:3] if len(ends) == 1 else (*ends, 1)[:3]
    if dtype == torch.int64:  # only for this type, PyTorch counts with the truncated ends
        start, end, step = map(math.trunc, (start, end, step))
    are_integers = all(isinstance(each, int) for each in (start, end, step))
    dtype = dtype or (torch.int64 if are_integers else torch.get_default_dtype())
    require(step != 0, "the step of arange must not be 0")
    require(end >= start if step > 0 else end <= start, "the ends of arange do not suit its step")
    count: Size
    if are_integers:
        span, stride = (end - start, step) if step > 0 else (start - end, -step)
        count = numbers.cdiv(cast(Size, span), cast(Size, stride))
    else:
        count = math.ceil((end - start) / step)
    if not dtype.is_floating_point:
        start, step = math.trunc(start), math.trunc(step)
    positions = iota(count)
    if dtype.is_floating_point and not are_integers:
        positions = positions.to(torch.float64 if dtype == torch.float64 else torch.float32)
    return _add(positions.dtype, _scaled(positions.dtype, positions, step), start).to(dtype)


@computation("linspace")
def _linspace(
    start: Operand, end: Operand, steps: Size, dtype: torch.dtype | None = None, **options: object
) -> UserValue:
    """For integers, PyTorch's kernel truncates the ends first, and its decomposition does not."""
    if dtype is None or dtype.is_floating_point or dtype.is_complex or steps < 2:
        return NotImplemented
    first, last = (as_tensor(each, dtype).to(dtype).float() for each in (start, end))
    step, positions = (last - first) / (steps - 1), iota(steps)
    from_end = last - step * (steps - 1 - positions)
    return where(positions < steps // 2, first + step * positions, from_end).to(dtype)


@computation("logspace")
def _logspace(*arguments: object, dtype: torch.dtype | None = None, **options: object) -> UserValue:
    if dtype is not None and not (dtype.is_floating_point or dtype.is_complex):
        recording.refuse(
            "`torch.logspace` of integers cuts inexact powers off, so 3 to the power of 1 may be 2",
            "make floats, and round them",
        )
    return NotImplemented


@computation("prims.iota")
def _iota(
    length: Size, start: Size, step: Size, dtype: torch.dtype, **options: object
) -> UserValue:
    return (iota(length) * step + start).to(dtype)


@computation("prims.fill")
def _filled(x: Tensor, value: Scalar) -> UserValue:
    return torch.full_like(x, value, device=DEVICE)


@elementwise("fmax")
def _fmax(dtype: torch.dtype, a: Tensor, b: Tensor) -> Tensor:
    return where(a.isnan(), b, where(b.isnan(), a, a.maximum(b)))


@elementwise("fmin")
def _fmin(dtype: torch.dtype, a: Tensor, b: Tensor) -> Tensor:
    return where(a.isnan(), b, where(b.isnan(), a, a.minimum(b)))


@elementwise("angle")
def _angle(dtype: torch.dtype, x: Tensor) -> Tensor:
    return where(x.isnan(), x, (x < 0).to(dtype) * math.pi)


@computation("frexp")
def _frexp(x: Tensor) -> tuple[UserValue, UserValue]:
    # Scaling first makes a subnormal number normal.
    is_tiny = x.double().abs() < 2.0**-1000
    bits = _bits_of(where(is_tiny, x.double() * 2.0**64, x.double()))
    exponent = ((bits >> 52) & 0x7FF) - where(is_tiny, 1022 + 64, 1022)
    fraction = bitcast(bits & ~(0x7FF << 52) | (1022 << 52), torch.float64)
    is_special = (x == 0) | ~x.isfinite()
    return where(is_special, x, fraction.to(x.dtype)), where(is_special, 0, exponent).int()


@computation("rrelu")
def _rrelu(
    x: Tensor,
    low: Scalar = 1 / 8,
    high: Scalar = 1 / 3,
    is_training: bool = False,
    generator: object = None,
) -> Tensor:
    slope = (
        torch.empty_like(x).uniform_(low, high, generator=generator)
        if is_training
        else (low + high) / 2
    )
    return where(x > 0, x, x * slope)
