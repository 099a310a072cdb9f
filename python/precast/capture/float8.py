"""Converts 8-bit floats by integer arithmetic, which gives PyTorch's results on every GPU."""

import math
from typing import NamedTuple

import torch

from precast.capture.tensors import refuse_computation, tensor_of, view_of
from precast.capture.views import View


class _Format(NamedTuple):
    fraction_bits: int
    bias: int
    first_special: int  # the least magnitude, as bits, that is not a finite number
    has_infinity: bool


_FORMATS = {
    torch.float8_e4m3fn: _Format(3, 7, 0x7F, False),
    torch.float8_e5m2: _Format(2, 15, 0x7C, True),
}
_NAN = 0x7F


def is_float8(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point and dtype.itemsize == 1)


def _format_of(dtype: torch.dtype) -> _Format:
    if dtype not in _FORMATS:
        refuse_computation(f"converting to or from {dtype}")
    return _FORMATS[dtype]


def widened(source: View) -> View:
    """The same values in fp32."""
    fraction_bits, bias, first_special, has_infinity = _format_of(source.dtype)
    bits = tensor_of(source).view(torch.uint8).int()
    size = bits & 0x7F
    normal = ((size << (23 - fraction_bits)) + ((127 - bias) << 23)).view(torch.float32)
    value = torch.where(
        size >> fraction_bits == 0, size * 2.0 ** (1 - bias - fraction_bits), normal
    )
    value = torch.where(size == first_special, math.inf if has_infinity else math.nan, value)
    value = torch.where(size > first_special, math.nan, value)
    return view_of(torch.where(bits > 0x7F, -value, value))


def narrowed_bits(source: View, dtype: torch.dtype) -> View:
    """Rounds to the nearest value, and a tie to the even one."""
    fraction_bits, bias, first_special, _ = _format_of(dtype)
    value, dropped = tensor_of(source).float(), 23 - fraction_bits
    bits = value.view(torch.int32)
    size = bits & 0x7FFFFFFF
    rounded = size - ((127 - bias) << 23) + ((1 << (dropped - 1)) - 1) + ((size >> dropped) & 1)
    subnormal = (value.abs() * 2.0 ** (bias + fraction_bits - 1)).round().int()
    size = torch.where(value.abs() < 2.0 ** (1 - bias), subnormal, rounded >> dropped)
    size = torch.where(value.isnan(), _NAN, size.clamp(max=first_special))
    return view_of(torch.where(bits < 0, size - 0x80, size).to(torch.int8))
