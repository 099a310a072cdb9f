"""Makes the numbers and tensors that the manifest declares."""

import torch

from precast.base import constants
from precast.base.dtypes import torch_name
from precast.base.user_values import UserValue
from precast.capture import layouts, numbers, recording
from precast.capture.host_arrays import HostArray
from precast.capture.tensors import Tensor, tensor_of
from precast.capture.views import Storage, whole_view
from precast.messages import trace
from precast.messages.common import ConstantArgument
from precast.sizes.operators import Scalar


def torch_dtype(name: str) -> torch.dtype:
    dtype = getattr(torch, torch_name(name), None)
    if dtype is None:
        recording.refuse(f"PyTorch has no dtype for {name}")
    return dtype


class Declarations:
    def __init__(self, variables: dict[str, trace.Variable]) -> None:
        self.numbers = {name: _number(name, spec) for name, spec in variables.items()}

    def with_numbers(self, others: dict[str, Scalar]) -> "Declarations":
        changed = Declarations({})
        changed.numbers = self.numbers | others
        return changed

    def size(self, formula: trace.Formula) -> numbers.Size:
        if not isinstance(formula, trace.Arithmetic):
            return self.numbers[formula] if isinstance(formula, str) else formula
        return numbers.apply(formula.operation, *map(self.size, formula.operands))

    def tensor(self, name: str, spec: trace.TensorInput, is_writable: bool) -> Tensor:
        sizes = [self.size(size) for size in spec.sizes]
        strides = [self.size(stride) for stride in spec.strides] or layouts.dense_strides(sizes)
        memory = Storage(parameter=name, address=spec.address, is_writable=is_writable)
        return tensor_of(whole_view(memory, torch_dtype(spec.type), sizes, strides))

    def argument(self, spec: trace.Input) -> object:
        if isinstance(spec.value, ConstantArgument):
            return constants.decode(spec.value.constant)
        if isinstance(spec.value, trace.NumberInput):
            return self.size(spec.value.formula)
        if isinstance(spec.value, trace.HostInput):
            readings = {kind: self.size(each) for kind, each in spec.value.readings.items()}
            length = self.size(spec.value.length)
            return HostArray(spec.name, length, torch_dtype(spec.value.type), readings)
        return self.tensor(spec.name, spec.value, spec.value.is_mutable)


def _number(name: str, spec: trace.Variable) -> UserValue:
    value = constants.decode(spec.value)
    if isinstance(value, bool):
        # The tracer cannot see `flag is True`, so each value of a bool is traced separately.
        recording.add_guard(name if value else f"not {name}")
        return value
    if isinstance(value, float):
        return numbers.float_variable(name, value)
    return numbers.integer_variable(name, value, spec.low, spec.high)
