"""NVIDIA's libdevice, by symbol. Each function is computed in fp64, and rounded once."""

import math
import re
import statistics
from collections.abc import Callable

import numpy as np

from precast.interpreter.limits import needs_gpu

_ArrayFunction = Callable[..., np.ndarray]


def _elementwise(
    function: Callable[..., float], on_error: Callable[..., float] | None = None
) -> _ArrayFunction:
    """Makes a function of numbers work on each element of arrays."""

    def guarded(*values: float) -> float:
        try:
            return function(*values)
        except (ValueError, OverflowError):
            return on_error(*values) if on_error else math.nan

    return lambda *arrays: np.asarray(np.frompyfunc(guarded, len(arrays), 1)(*arrays), np.float64)


def _gamma_at_limit(x: float) -> float:
    return math.copysign(math.inf, x) if x >= 0 else math.nan


def _unsigned(x: np.ndarray) -> np.ndarray:
    return x.view(f"u{x.itemsize}")


def _round_away(x: np.ndarray) -> np.ndarray:
    rounded: np.ndarray = np.trunc(x + np.copysign(np.nextafter(0.5, 0), x))
    return rounded


def _bit_length(x: np.ndarray) -> np.ndarray:
    return _elementwise(int.bit_length)(_unsigned(x).astype(object))


def high_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    high: np.ndarray = a.astype(object) * b.astype(object) >> (8 * a.itemsize)
    return high.astype(a.dtype)


def _from_torch(name: str) -> _ArrayFunction:
    """For the functions that neither Python nor NumPy has."""

    def call(x: np.ndarray) -> np.ndarray:
        import torch

        result: np.ndarray = getattr(torch.special, name)(torch.tensor(x)).numpy()
        return result

    return call


erf = _elementwise(math.erf)
_erfc = _elementwise(math.erfc)
_quantile = _elementwise(
    statistics.NormalDist().inv_cdf, lambda p: {0: -math.inf, 1: math.inf}.get(p, math.nan)
)
_AS_IN_NUMPY = """cos sin tan cosh sinh tanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt ceil
    floor trunc rint fabs fmod hypot copysign isnan isinf isfinite signbit ldexp"""

_OF_NUMBERS: dict[str, _ArrayFunction] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{f"a{n}": getattr(np, f"arc{n}") for n in ("cos", "sin", "tan", "cosh", "sinh", "tanh")},
    **dict.fromkeys(("nearbyint", "llrint"), np.rint),
    **dict.fromkeys(("round", "llround"), _round_away),
    **dict.fromkeys(("pow", "powi"), np.power),
    **dict.fromkeys(("fdivide", "fdiv", "ddiv"), np.divide),
    **dict.fromkeys(("fadd", "dadd"), np.add),
    **dict.fromkeys(("fsub", "dsub"), np.subtract),
    **dict.fromkeys(("fmul", "dmul"), np.multiply),
    **dict.fromkeys(("fsqrt", "dsqrt"), np.sqrt),
    **dict.fromkeys(("frcp", "drcp"), np.reciprocal),
    **dict.fromkeys(("rsqrt", "frsqrt"), lambda x: 1 / np.sqrt(x)),
    **dict.fromkeys(("abs", "llabs"), np.abs),
    "atan2": np.arctan2,
    "finite": np.isfinite,
    "scalbn": np.ldexp,
    "cyl_bessel_i0": np.i0,
    "cyl_bessel_i1": _from_torch("i1"),
    **{name: _from_torch(f"bessel_{name}") for name in ("j0", "j1", "y0", "y1")},
    "erfcx": _from_torch("erfcx"),
    "erf": erf,
    "erfc": _erfc,
    "erfinv": lambda x: _quantile((x + 1) / 2) / math.sqrt(2),
    "erfcinv": lambda x: -_quantile(x / 2) / math.sqrt(2),
    "normcdf": lambda x: _erfc(-x / math.sqrt(2)) / 2,
    "normcdfinv": _quantile,
    "lgamma": _elementwise(math.lgamma, lambda x: math.inf),
    "tgamma": _elementwise(math.gamma, _gamma_at_limit),
    "remainder": _elementwise(math.remainder),
    "exp10": lambda x: 10.0**x,
    "sinpi": lambda x: np.sin(np.pi * np.fmod(x, 2)),
    "cospi": lambda x: np.cos(np.pi * np.fmod(x, 2)),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rhypot": lambda x, y: 1 / np.hypot(x, y),
    "fdim": lambda x, y: np.where(x <= y, 0, x - y),
    "fma": lambda x, y, z: x * y + z,
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "logb": lambda x: np.floor(np.log2(np.abs(x))),
}
_OF_BITS: dict[str, _ArrayFunction] = {
    **dict.fromkeys(("clz", "clzll"), lambda x: 8 * x.itemsize - _bit_length(x)),
    **dict.fromkeys(("ffs", "ffsll"), lambda x: _bit_length(x & -x)),
    **dict.fromkeys(("mulhi", "umulhi", "mul64hi", "umul64hi"), high_product),
    **dict.fromkeys(
        ("popc", "popcll"), lambda x: _elementwise(int.bit_count)(_unsigned(x).astype(object))
    ),
    "nextafter": np.nextafter,
}
_ROUNDINGS = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}


def to_integer(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The conversion saturates, as it does on a GPU."""
    info = np.iinfo(dtype)
    values = np.nan_to_num(values.astype(np.float64))
    above_min = np.maximum(values, info.min).astype(dtype)
    saturated: np.ndarray = np.where(values >= info.max, info.max, above_min)
    return saturated


def call(symbol: str, arguments: list[np.ndarray], result_type: np.dtype) -> np.ndarray:
    name = symbol.removeprefix("__nv_").removeprefix("fast_")
    if "_as_" in name:
        same_bits: np.ndarray = arguments[0].view(result_type)
        return same_bits
    if found := re.fullmatch(r"(?:float|double)2u?(?:int|ll)_(r[nzdu])", name):
        return to_integer(_ROUNDINGS[found[1]](arguments[0]), result_type)
    if re.fullmatch(r"\w+2(float|double)_rn", name):
        return arguments[0].astype(result_type)
    name = name.removesuffix("_rn")
    for stem in (name, name.removesuffix("f"), name.removesuffix("d")):
        if stem in _OF_BITS:
            return _OF_BITS[stem](*arguments).astype(result_type)
        if stem in _OF_NUMBERS:
            wide = [a.astype(np.float64) if a.dtype.kind == "f" else a for a in arguments]
            return _OF_NUMBERS[stem](*wide).astype(result_type)
    return needs_gpu(f"the external function {symbol}")
