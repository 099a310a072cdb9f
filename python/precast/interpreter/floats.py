"""The float types that NumPy lacks. The interpreter stores their bits as integers."""

from functools import cache

import numpy as np
import triton.language as tl

# Mantissa bits, exponent bias, and the first code that is not a finite number.
_BYTE_FORMATS = {
    "fp8e4nv": (3, 7, 0x7F),
    "fp8e5": (2, 15, 0x7C),
    "fp8e4b8": (3, 8, 0x80),
    "fp8e5b16": (2, 16, 0x80),
    "fp8e4b15": (3, 15, 0x7F),
}


def is_packed(dtype: tl.dtype) -> bool:
    return dtype.name == "bf16" or dtype.name in _BYTE_FORMATS


@cache
def _values_by_code(name: str) -> np.ndarray:
    bits, bias, end = _BYTE_FORMATS[name]
    exponent, mantissa = np.divmod(np.arange(128), 1 << bits)
    values = ((exponent > 0) + mantissa / (1 << bits)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    values[end:] = np.nan
    if name == "fp8e5":
        values[end] = np.inf
    signed: np.ndarray = np.concatenate([values, -values]).astype(np.float32)
    if end == 0x80:
        signed[end] = np.nan  # in place of negative zero
    return signed


def widen(data: np.ndarray, dtype: tl.dtype) -> np.ndarray:
    """Converts the bits of a packed type to fp32. Other types are returned as they are."""
    if dtype.name == "bf16":
        wide: np.ndarray = (data.astype(np.uint32) << 16).view(np.float32)
        return wide
    return _values_by_code(dtype.name)[data] if dtype.name in _BYTE_FORMATS else data


def narrow(values: np.ndarray, dtype: tl.dtype, toward_zero: bool = False) -> np.ndarray:
    """The bits of a packed type, rounded to nearest even. Eight bits saturate, as on a GPU."""
    values = values.astype(np.float32)
    if dtype.name == "bf16":
        bits: np.ndarray = values.view(np.uint32)
        rounded = bits if toward_zero else bits + (0x7FFF + ((bits >> 16) & 1))
        codes: np.ndarray = np.where(np.isnan(values), 0x7FFF, rounded >> 16)
        return codes.astype(np.uint16)
    end = _BYTE_FORMATS[dtype.name][2]
    steps, size = _values_by_code(dtype.name)[:end], np.abs(values)
    code = np.clip(np.searchsorted(steps, size, side="right") - 1, 0, end - 1)
    if not toward_zero:
        middle = (steps[code] + steps[np.minimum(code + 1, end - 1)]) / 2
        code = np.minimum(code + ((size > middle) | ((size == middle) & (code % 2 == 1))), end - 1)
    is_negative = np.signbit(values) & ((code > 0) | (end != 0x80))
    codes = np.where(np.isnan(values), max(end, 0x7F), code | (is_negative << 7))
    return codes.astype(np.uint8)
