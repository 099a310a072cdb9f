"""Runs compiled operators in a test: as the library's callbacks, and in the Python function."""

import ctypes
from collections.abc import Callable, Sequence

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from precast.base import sources
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.check import values
from precast.messages import trace
from precast.messages.common import Reference

_FAILED = 999


def _operator_of(spec: trace.Operator) -> UserValue:
    """None if the package that defines it is not imported."""
    namespace, _, name = spec.qualified_name.partition("::")
    name, _, overload = name.partition(".")
    packet = getattr(getattr(torch.ops, namespace), name, None)
    return packet and getattr(packet, overload or "default")


def _check_runs_on_host(operator: UserValue) -> None:
    if not torch._C._dispatch_has_computed_kernel_for_dispatch_key(operator.name(), "CPU"):
        message = f"the CPU cannot run `{operator.name()}`"
        raise Failure("needs_gpu", message)


class _OnHost(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, specs: list[trace.Operator]) -> None:
        super().__init__()
        self._specs = specs

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else PyTorch imports Dynamo, which takes seconds

    def __torch_dispatch__(
        self,
        operator: UserValue,
        types: object,
        arguments: UserValue = (),
        keywords: UserValue = None,
    ) -> object:
        for spec in self._specs:
            if _operator_of(spec) is not operator:
                continue
            try:
                _check_runs_on_host(operator)
            except Failure:
                if spec.python is None:
                    raise
                return sources.resolve(spec.python)(*arguments, **(keywords or {}))
        return operator(*arguments, **(keywords or {}))


def call_on_host(call: Callable[[], UserValue], specs: list[trace.Operator]) -> UserValue:
    """An operator that has no CPU kernel runs as the Python function that it is mapped to."""
    with _OnHost(specs):
        return call()


def _tensor_at(
    address: int, spec: trace.TensorInput, scalars: values.Scalars, device: str
) -> torch.Tensor:
    sizes, strides = values.layout_of(spec, scalars)
    strides = strides or list(torch.empty(sizes, device="meta").stride())
    dtype = values.dtype_named(spec.type)
    last = sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    count = 0 if 0 in sizes else (last + 1) * dtype.itemsize
    storage = torch._C._construct_storage_from_data_pointer(address, torch.device(device), count)
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, sizes, strides)


class Callback:
    """Calls the operator itself, as an application would."""

    def __init__(
        self, spec: trace.Operator, source: Reference, device: str, c_type: Callable[..., UserValue]
    ) -> None:
        self._spec, self._source = spec, source
        self._device = "cuda:0" if device == "cuda" else device
        self.error: BaseException | None = None
        operands = [
            c_type(each.type, each.tensor is not None) for each in spec.inputs + spec.results
        ]
        dimensions = [ctypes.c_int64] * len(spec.dimensions)
        signature = ctypes.CFUNCTYPE(
            ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, *operands, *dimensions
        )
        self.pointer = signature(self._guarded)

    def _guarded(self, user: int, stream: int | None, *given: UserValue) -> int:
        try:
            if self._device == "cpu" or not stream:
                self._run(given)
            else:
                with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
                    self._run(given)
        except BaseException as error:
            self.error = error
            return _FAILED
        return 0

    def _run(self, given: Sequence[UserValue]) -> None:
        spec = self._spec
        if _operator_of(spec) is None:
            sources.module_of(self._source)
        operator, operands = _operator_of(spec), spec.inputs + spec.results
        if self._device == "cpu":
            _check_runs_on_host(operator)
        named = dict(zip([each.name for each in operands] + spec.dimensions, given, strict=True))
        scalars = dict(named)
        for each in operands:
            if each.tensor and not (each.is_optional and named[each.name] is None):
                named[each.name] = _tensor_at(
                    named[each.name] or 0, each.tensor, scalars, self._device
                )
        keywords = {formal.name: formal.default_value for formal in operator._schema.arguments}
        keywords |= {name: values.decode_constant(value) for name, value in spec.constants.items()}
        keywords |= {each.name: named[each.name] for each in spec.inputs}
        formals = operator._schema.arguments
        positional = [keywords.pop(formal.name) for formal in formals if not formal.kwarg_only]
        results = values.leaves_of(operator(*positional, **keywords))
        for each, result in zip(spec.results, results, strict=False):
            named[each.name].copy_(result)
