"""Reads a launch's packed parameters back into the arguments of the kernel's source."""

import ctypes
import struct
from typing import Any

import numpy as np

from precast.base.channel import Message
from precast.base.failures import Failure
from precast.interpreter import floats
from precast.interpreter.launch import descriptor_of, value_of
from precast.languages.triton import constants

_FORMATS = {"i1": "?", "u1": "?", "fp16": "e", "bf16": "H", "fp32": "f", "fp64": "d"}
_FORMATS |= {"i8": "b", "i16": "h", "i32": "i", "i64": "q"}
_FORMATS |= {"u8": "B", "u16": "H", "u32": "I", "u64": "Q"}
_TENSOR_MAP = "Q8x5I5I4Qi"  # as src/cpu_driver/cuda.cpp writes it


def _unpack(layout: str, address: int) -> tuple[Any, ...]:
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


def _number(type_name: str, address: int) -> Any:
    [number] = _unpack("Q" if type_name.startswith("*") else _FORMATS[type_name], address)
    if type_name == "bf16":
        return float(floats.widen(np.array([number]), constants.dtype_named("bf16"))[0])
    return number


def _descriptor(spec: Message, slots: list[tuple[Message, int]]) -> Any:
    def numbers(part: str) -> list[int]:
        found = [_number(slot["type"], at) for slot, at in slots if slot["part"] == part]
        return found[:rank]

    rank, (head, address) = len(spec["block"]), slots[0]
    shape, strides = numbers("shape"), numbers("stride")
    if head["part"] == "tensor_map":
        base, *fields, pads_with_nan = _unpack(_TENSOR_MAP, address)
        element_bytes = constants.dtype_named(spec["descriptor"]).primitive_bitwidth // 8
        shape = fields[:rank][::-1]
        strides = [*(step // element_bytes for step in fields[10 : 9 + rank][::-1]), 1]
    else:
        base, pads_with_nan = _number("*", address), numbers("pads_with_nan")[0]
    pointer = value_of(f"*{spec['descriptor']}", base)
    return descriptor_of(pointer, shape, strides, spec["block"], "nan" if pads_with_nan else "zero")


def arguments_of(recipe: Message, names: list[str], parameters: Any) -> list[Any]:
    def passed(path: list[int], spec: Message) -> Any:
        slots = [(s, parameters[i]) for i, s in enumerate(recipe["slots"]) if s.get("path") == path]
        if "descriptor" in spec:
            return _descriptor(spec, slots)
        number = _number(spec["type"], slots[0][1])
        if spec["is_multiple_of_16"] and number % 16:
            message = f"`{names[path[0]]}` is {number}, and was compiled as a multiple of 16"
            raise Failure("dispatch", message)
        return value_of(spec["type"], number)

    return [
        constants.assemble(passed, [index], spec) for index, spec in enumerate(recipe["arguments"])
    ]
