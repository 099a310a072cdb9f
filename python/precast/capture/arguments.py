"""Turns the arguments of a kernel call into messages, for the recorder of any language.

A recorder encodes a call's arguments here, and gives a `trace.KernelCall` to `recording.add_step`.
"""

import functools
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

import torch
import triton.language as tl

from precast.base import constants
from precast.base.addresses import Address
from precast.base.user_values import UserValue
from precast.capture import recording
from precast.capture.addresses import TracedAddress
from precast.capture.host_arrays import HostArray
from precast.capture.numbers import pinned, text_of
from precast.capture.tensors import Tensor, view_of
from precast.messages import trace
from precast.messages.common import ConstantArgument
from precast.sizes.operators import Scalar

if TYPE_CHECKING:
    import triton.language as tl


class Typed(NamedTuple):
    """A number whose type does not depend on its value."""

    number: Scalar
    type_name: str
    is_opaque: bool = False  # so that it gets no hint either


@functools.cache
def type_name_of(dtype: "torch.dtype | tl.dtype") -> str:
    """As signatures spell it."""
    name = constants.short_name(dtype)
    if name is None:
        recording.refuse(f"passes a tensor of {dtype}, which Triton does not have")
    return name


def encode_argument(value: UserValue) -> trace.Argument:
    """An int becomes an i64 and a float an fp32. Wrap a number in `Typed` for another type."""
    if type(value) is Tensor:
        return trace.PointerArgument(view_of(value).pointer(), type_name_of(value.dtype))
    if type(value) is Typed:
        return trace.NumberArgument(text_of(value.number), value.type_name, value.is_opaque)
    if type(value) is HostArray:
        value.refuse("passing it to a kernel")
    if isinstance(value, torch.Tensor):
        recording.refuse(
            "passes a kernel a tensor that is neither an input nor allocated by the function",
            "list it in `signature`, or in `weights` if it belongs to the module",
        )
    if hasattr(value, "data_ptr") and type(address := value.data_ptr()) is TracedAddress:
        return trace.PointerArgument(address.pointer(), type_name_of(value.dtype))
    if isinstance(value, bool):
        return trace.NumberArgument(str(value), "i1")
    if isinstance(value, Integral):
        return trace.NumberArgument(text_of(value), "i64")
    if isinstance(value, float):
        return trace.NumberArgument(text_of(value), "fp32")
    if isinstance(value, Address):
        value.refuse()
    return encode_constant(value)


def encode_constant(value: UserValue) -> ConstantArgument:
    """For a value that is compiled into the kernel. A run-time size in it becomes a guard."""
    value = value.value if isinstance(value, tl.constexpr) else value
    if type(value) is Tensor:
        recording.refuse("passes a tensor for a tl.constexpr")
    return ConstantArgument(constants.encode(pinned(value)))
