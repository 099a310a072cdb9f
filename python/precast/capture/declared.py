"""Makes the numbers and tensors that the manifest declares."""

from functools import partial
from typing import Any

import torch

from precast.base.channel import Message
from precast.base.dtypes import torch_name
from precast.capture import layouts, numbers, recording
from precast.capture.tensors import Storage, Tensor
from precast.languages.triton import constants

_FUNCTIONS: dict[str, Any] = {
    "cdiv": numbers.cdiv,
    "next_pow2": numbers.next_pow2,
    "min": partial(numbers.extreme, min),
    "max": partial(numbers.extreme, max),
    "abs": abs,
}


def torch_dtype(name: str) -> Any:
    dtype = getattr(torch, torch_name(name), None)
    if dtype is None:
        recording.refuse(f"PyTorch has no dtype for {name}")
    return dtype


def constant(value: Any) -> Any:
    """A function's dtypes are PyTorch's, unless the manifest wrote `tl.`."""
    if isinstance(value, dict) and "torch_dtype" in value:
        return torch_dtype(value["torch_dtype"])
    if isinstance(value, dict) and "tuple" in value:
        return tuple(map(constant, value["tuple"]))
    return constants.decode(value)


class Declarations:
    def __init__(self, variables: Message) -> None:
        self.numbers = {name: _number(name, spec) for name, spec in variables.items()}

    def with_numbers(self, others: dict[str, Any]) -> "Declarations":
        changed = Declarations({})
        changed.numbers = self.numbers | others
        return changed

    def size(self, formula: Any) -> Any:
        """From a number, a name, or a list of an operation and its operands."""
        if not isinstance(formula, list):
            return self.numbers[formula] if isinstance(formula, str) else formula
        name, operands = formula[0], [self.size(operand) for operand in formula[1:]]
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](*operands)
        return -operands[0] if len(operands) == 1 else numbers.combine(name, *operands)

    def tensor(self, spec: Message, is_writable: bool) -> Tensor:
        sizes = [self.size(size) for size in spec["sizes"]]
        strides = [self.size(stride) for stride in spec["strides"]] or layouts.dense_strides(sizes)
        memory = Storage(parameter=spec["name"], address=spec["address"], is_writable=is_writable)
        return Tensor(memory, torch_dtype(spec["type"]), sizes, strides)

    def argument(self, spec: Message) -> Any:
        if "constant" in spec:
            return constant(spec["constant"])
        if "formula" in spec:
            return self.size(spec["formula"])
        return self.tensor(spec, spec["is_mutable"])


def _number(name: str, spec: Message) -> Any:
    value = constants.decode(spec["value"])
    if isinstance(value, bool):
        # `flag is True` could not be seen, so each value has a run of its own.
        text = name if value else f"not {name}"
        recording.add_guard(text, {"condition": text})
        return value
    if isinstance(value, float):
        return numbers.Real(name, value)
    return numbers.atom(name, value, spec["low"], spec["high"])
