"""The float types that NumPy lacks. The interpreter holds them as their bits."""

from functools import cache
from typing import Any

import numpy as np

# Mantissa bits, exponent bias, and the first code that is not a finite number.
_BYTE_FORMATS = {
    "fp8e4nv": (3, 7, 0x7F),
    "fp8e5": (2, 15, 0x7C),
    "fp8e4b8": (3, 8, 0x80),
    "fp8e5b16": (2, 16, 0x80),
    "fp8e4b15": (3, 15, 0x7F),
}


def is_packed(dtype: Any) -> bool:
    return dtype.name == "bf16" or dtype.name in _BYTE_FORMATS


@cache
def _values_by_code(name: str) -> Any:
    bits, bias, end = _BYTE_FORMATS[name]
    exponent, mantissa = np.divmod(np.arange(128), 1 << bits)
    values = ((exponent > 0) + mantissa / (1 << bits)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    values[end:] = np.nan
    if name == "fp8e5":
        values[end] = np.inf
    signed = np.concatenate([values, -values]).astype(np.float32)
    if end == 0x80:
        signed[end] = np.nan  # in place of negative zero
    return signed


def widen(data: Any, dtype: Any) -> Any:
    """The numbers that the bits stand for."""
    if dtype.name == "bf16":
        return (data.astype(np.uint32) << 16).view(np.float32)
    return _values_by_code(dtype.name)[data] if dtype.name in _BYTE_FORMATS else data


def narrow(values: Any, dtype: Any, toward_zero: bool = False) -> Any:
    """The bits of a packed type, rounded to nearest even. Eight bits saturate, as on a GPU."""
    values = values.astype(np.float32)
    if dtype.name == "bf16":
        bits = values.view(np.uint32)
        rounded = bits if toward_zero else bits + (0x7FFF + ((bits >> 16) & 1))
        return np.where(np.isnan(values), 0x7FFF, rounded >> 16).astype(np.uint16)
    end = _BYTE_FORMATS[dtype.name][2]
    steps, size = _values_by_code(dtype.name)[:end], np.abs(values)
    code = np.clip(np.searchsorted(steps, size, side="right") - 1, 0, end - 1)
    if not toward_zero:
        middle = (steps[code] + steps[np.minimum(code + 1, end - 1)]) / 2
        code = np.minimum(code + ((size > middle) | ((size == middle) & (code % 2 == 1))), end - 1)
    is_negative = np.signbit(values) & ((code > 0) | (end != 0x80))
    return np.where(np.isnan(values), max(end, 0x7F), code | (is_negative << 7)).astype(np.uint8)
