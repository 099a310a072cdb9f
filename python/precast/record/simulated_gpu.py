"""Lets a script that asks for a GPU run without one.

Its tensors are real ones on the host, so indices and lengths keep their content. Each storage that
would be on the GPU is marked, because a manifest must say which arrays stay on the host.
"""

import os
from collections.abc import Callable, Iterator, Sequence

import torch
import torch.utils._device
from torch.overrides import TorchFunctionMode
from triton.runtime.jit import JITFunction

from precast.base import target_libraries
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.check import launches
from precast.interpreter import jit
from precast.messages import record
from precast.record import operators
from precast.record.events import Events

_MARK = "precast_is_on_gpu"
_GPU, _HOST = torch.device("cuda", 0), torch.device("cpu")
_Tensor = torch.Tensor
_PLACE_QUESTIONS: dict[object, Callable[[bool], object]] = {
    _Tensor.device: lambda is_on_gpu: _GPU if is_on_gpu else _HOST,
    _Tensor.is_cuda: lambda is_on_gpu: is_on_gpu,
    _Tensor.is_cpu: lambda is_on_gpu: not is_on_gpu,
    _Tensor.get_device: lambda is_on_gpu: 0 if is_on_gpu else -1,
}


def _tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _tensors_in(item)
    elif isinstance(value, _Tensor) and value.is_cpu and value.layout is torch.strided:
        yield value


def _is_on_gpu(value: object) -> bool:
    return any(hasattr(tensor.untyped_storage(), _MARK) for tensor in _tensors_in(value))


def _wants_gpu(device: UserValue) -> bool | None:
    """None if this names neither the GPU nor the host."""
    kind = "cuda" if type(device) is int else str(device).partition(":")[0]
    return {"cuda": True, "cpu": False}.get(kind)


def _placed(result: UserValue, is_on_gpu: bool, given: object) -> object:
    """A result that is still in the memory of an argument stays where that argument is."""
    if is_on_gpu:
        old = {id(tensor.untyped_storage()) for tensor in _tensors_in(given)}
        for storage in (tensor.untyped_storage() for tensor in _tensors_in(result)):
            if id(storage) not in old:
                setattr(storage, _MARK, True)
    return result


def _moved(tensor: torch.Tensor, *arguments: UserValue, **keywords: UserValue) -> object:
    """Does what `Tensor.to` does."""
    copies = keywords.pop("copy", False)
    device, dtype, _, layout = torch._C._nn._parse_to(*arguments, **keywords)
    if arguments and isinstance(arguments[0], _Tensor):
        device = _GPU if _is_on_gpu(arguments[0]) else device
    wants_gpu = _is_on_gpu(tensor) if device is None else _wants_gpu(device)
    moves = wants_gpu is not None and wants_gpu != _is_on_gpu(tensor)
    result = tensor.to(
        device=_HOST if wants_gpu else device,
        dtype=dtype,
        copy=copies or moves,
        memory_format=layout or torch.preserve_format,
    )
    return _placed(result, bool(wants_gpu), tensor)


def _computed(
    function: UserValue, arguments: Sequence[UserValue], keywords: dict[str, UserValue]
) -> object:
    given, device = [arguments, list(keywords.values())], keywords.get("device")
    if device is None and function in torch.utils._device._device_constructors():
        device = torch.utils._device.CURRENT_DEVICE
    wants_gpu = _is_on_gpu(given) if device is None else bool(_wants_gpu(device))
    if device is not None and wants_gpu:
        keywords = keywords | {"device": _HOST}
    if keywords.get("pin_memory"):
        keywords = keywords | {"pin_memory": False}
    result = function(*arguments, **keywords)
    if function in (torch.as_tensor, torch.asarray) and wants_gpu != _is_on_gpu(result):
        return _moved(result, _GPU if wants_gpu else _HOST)
    return _placed(result, wants_gpu, given)


class _Skips:
    def __init__(self, events: Events) -> None:
        self._events = events
        self.has_skipped = False

    def report(self, text: str) -> None:
        self.has_skipped = True
        hint = "what it writes is not valid, in the script and in any saved input made from it"
        self._events.notice(text, hint)


class _SimulatedGpu(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, skips: _Skips) -> None:
        super().__init__()
        self._skips = skips

    def __torch_function__(
        self,
        function: UserValue,
        types: object,
        arguments: Sequence[UserValue] = (),
        keywords: dict[str, UserValue] | None = None,
    ) -> object:
        keywords = keywords or {}
        asked = function.__self__ if getattr(function, "__name__", "") == "__get__" else function
        if asked in _PLACE_QUESTIONS and arguments[0].is_cpu:
            return _PLACE_QUESTIONS[asked](_is_on_gpu(arguments[0]))
        if function in (_Tensor.cuda, _Tensor.cpu):
            return _moved(arguments[0], _GPU if function is _Tensor.cuda else _HOST)
        if function is _Tensor.to:
            return _moved(*arguments, **keywords)
        if function is _Tensor.pin_memory:
            return arguments[0]
        if function in (torch.device, torch._C._nn._parse_to):
            return function(*arguments, **keywords)
        if name := operators.added_operator_name(function):
            return self._run_operator(function, name, arguments, keywords)
        return _computed(function, arguments, keywords)

    def _run_operator(
        self, function: UserValue, name: str, arguments: Sequence[object], keywords: UserValue
    ) -> object:
        if kernel := operators.python_kernel_of(function, name):
            with self:
                return kernel(*arguments, **keywords)
        try:
            return _computed(function, arguments, keywords)
        except NotImplementedError:
            overload: UserValue = getattr(function, "default", function)
            if overload._schema.returns:
                raise
        self._skips.report(f"`{name}` needs a GPU, so it did not run")
        return None


class _LikeGenerator(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch._C.Generator)


class _HostGenerator(metaclass=_LikeGenerator):
    """Takes the place of `torch.Generator`, and ignores the device."""

    def __new__(cls, device: object = None) -> UserValue:
        return torch._C.Generator()


def _install_launches(runs_kernels: bool, skips: _Skips) -> None:
    jit.install()
    launches.skip_autotuning()
    run_grid = jit.grid_runner

    def run(kernel: JITFunction, *arguments: UserValue) -> None:
        if not runs_kernels:
            return
        try:
            with torch._C.DisableTorchFunction():
                run_grid(kernel, *arguments)
        except Failure as failure:
            problem = failure.problem
            # After something was skipped, indices may not be valid, and the script is not at fault.
            if problem.kind != "needs_gpu" and not skips.has_skipped:
                raise RuntimeError(problem.message) from None
            reason = problem.message if problem.kind == "needs_gpu" else "its inputs are not valid"
            skips.report(f"`{kernel.__name__}` did not run, because {reason}")

    jit.grid_runner = run


def install(watch: record.Watch, events: Events) -> None:
    os.environ.setdefault("TORCHDYNAMO_DISABLE", "1")  # it would compile for a GPU
    target_libraries.install(watch.target)
    skips = _Skips(events)
    _install_launches(watch.runs_kernels, skips)
    torch.Generator = _HostGenerator
    _SimulatedGpu(skips).__enter__()
