"""Turns the binary parameters of a launch back into the arguments of the kernel's source."""

import ctypes
import struct
from collections.abc import Sequence

import numpy as np
import triton.language as tl

from precast.base import constants
from precast.base.failures import Failure
from precast.interpreter import floats
from precast.interpreter.launch import descriptor_of, value_of
from precast.languages.triton.argument_types import PassedType, assemble
from precast.languages.triton.messages import DescriptorType, SlotPart
from precast.languages.triton.recipes import Recipe, Slot

_FORMATS = {"i1": "?", "u1": "?", "fp16": "e", "bf16": "H", "fp32": "f", "fp64": "d"}
_FORMATS |= {"i8": "b", "i16": "h", "i32": "i", "i64": "q"}
_FORMATS |= {"u8": "B", "u16": "H", "u32": "I", "u64": "Q"}
_TENSOR_MAP = "Q8x5I5I4Qi"  # as src/cpu_driver/cuda.cpp writes it


def _bytes_for(layout: str, address: int) -> bytes:
    return ctypes.string_at(address, struct.calcsize(layout))


def _number(type_name: str, address: int) -> float:
    layout = "Q" if type_name.startswith("*") else _FORMATS[type_name]
    number: float = struct.unpack(layout, _bytes_for(layout, address))[0]
    if type_name == "bf16":
        return float(floats.widen(np.array([number]), constants.dtype_named("bf16"))[0])
    return number


def _descriptor(descriptor: DescriptorType, slots: list[tuple[Slot, int]]) -> tl.tensor_descriptor:
    """`slots` has the descriptor's parameters, each with the address of its value."""

    def numbers(part: SlotPart) -> list[int]:
        return [int(_number(slot.type, at)) for slot, at in slots if slot.part == part][:rank]

    rank, (first, address) = len(descriptor.block), slots[0]
    shape, strides = numbers("shape"), numbers("stride")
    if first.part == "tensor_map":
        base, *fields, pads_with_nan = struct.unpack(_TENSOR_MAP, _bytes_for(_TENSOR_MAP, address))
        element_bytes = constants.dtype_named(descriptor.element_type).primitive_bitwidth // 8
        shape = fields[:rank][::-1]
        strides = [*(step // element_bytes for step in fields[10 : 9 + rank][::-1]), 1]
    else:
        base, pads_with_nan = _number("*", address), numbers("pads_with_nan")[0]
    pointer = value_of(f"*{descriptor.element_type}", base)
    padding = "nan" if pads_with_nan else "zero"
    return descriptor_of(pointer, shape, strides, descriptor.block, padding)


def arguments_of(recipe: Recipe, names: list[str], addresses: Sequence[int]) -> list[object]:
    """`addresses` says where the value of each of the binary's parameters is."""

    def passed(path: list[int], argument: PassedType) -> object:
        slots = [(slot, addresses[i]) for i, slot in enumerate(recipe.slots) if slot.path == path]
        if isinstance(argument, DescriptorType):
            return _descriptor(argument, slots)
        number = _number(argument.type, slots[0][1])
        if argument.is_multiple_of_16 and number % 16:
            message = f"`{names[path[0]]}` is {number}, and was compiled as a multiple of 16"
            raise Failure("dispatch", message)
        return value_of(argument.type, number)

    return [assemble(passed, [index], each) for index, each in enumerate(recipe.arguments)]
