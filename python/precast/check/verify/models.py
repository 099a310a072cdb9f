"""Code that the verifier and the solution's process share."""

import contextlib
import hashlib
from collections.abc import Callable

import torch

from precast.base import target_device
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.check import devices
from precast.check.buffers import bytes_of
from precast.check.timing import time_calls
from precast.check.values import leaves_of
from precast.check.verify.commands import Device
from precast.messages.common import Problem

UserContext = Callable[[], contextlib.AbstractContextManager[object]]


class UserCodeFailure(Failure):
    """An exception that has come out of the task or the solution."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.kind, problem.message)
        self.problem = problem


def open_device(device: Device) -> UserContext:
    """Returns the context in which user code runs."""
    if device.name != "cpu":
        devices.use_exact_float32()
        return contextlib.nullcontext
    target_device.install(device.target)
    torch.cuda._lazy_call = lambda *arguments, **keywords: None  # seeding queues CUDA calls
    if device.is_for_ascend:
        from precast.check.verify import npu
        from precast.interpreter import jit
        from precast.lint.ascend import MOST_PROGRAMS

        npu.install()
        jit.Limits.most_programs = MOST_PROGRAMS
    return devices.HostAsGpu


def map_tensors(change: Callable[[torch.Tensor], torch.Tensor], value: UserValue) -> UserValue:
    if isinstance(value, list | tuple):
        items = [map_tensors(change, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, dict):
        return {key: map_tensors(change, item) for key, item in value.items()}
    return change(value) if isinstance(value, torch.Tensor) else value


def tensors_in(value: object) -> list[torch.Tensor]:
    return [leaf for leaf in leaves_of(value) if isinstance(leaf, torch.Tensor)]


def outputs_of(result: object) -> list[torch.Tensor]:
    leaves = [leaf for leaf in leaves_of(result) if leaf is not None]
    return [leaf if isinstance(leaf, torch.Tensor) else torch.tensor(leaf) for leaf in leaves]


def construct(model_class: UserValue, arguments: list[UserValue], device: str) -> torch.nn.Module:
    torch.manual_seed(0)
    return model_class(*arguments).to(device)


def weight_digests(model: torch.nn.Module) -> dict[str, str]:
    """Hashes only the sorted values, so a weight may be stored transposed or in a wider type."""

    def digest(weight: torch.Tensor) -> str:
        ordered = weight.detach().reshape(-1).to(torch.float64).sort().values
        return hashlib.sha256(bytes_of(ordered).cpu().numpy().tobytes()).hexdigest()

    return {name: digest(w) for name, w in model.named_parameters() if not w.is_complex()}


def microseconds_of(call: Callable[[], object]) -> float:
    return time_calls({"": call}, is_cold=True)[""].device_us
