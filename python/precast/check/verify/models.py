"""What both processes do with a model."""

import contextlib
import hashlib
from collections.abc import Callable
from typing import Any

import torch

from precast.base import target_device
from precast.base.channel import Message
from precast.check import devices
from precast.check.buffers import bytes_of
from precast.check.timing import time_sides
from precast.check.values import leaves_of


def open_device(device: str, stand_in_target: Message) -> Any:
    """Returns the context in which user code runs."""
    if device != "cpu":
        devices.use_exact_float32()
        return contextlib.nullcontext
    target_device.install(stand_in_target)
    torch.cuda._lazy_call = lambda *arguments, **keywords: None  # seeding would queue these
    if stand_in_target["is_for_ascend"]:
        from precast.check.verify import npu
        from precast.interpreter import jit
        from precast.lint.ascend import MOST_PROGRAMS

        npu.install()
        jit.Limits.most_programs = MOST_PROGRAMS
    return devices.HostAsGpu


def map_tensors(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        items = [map_tensors(change, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, dict):
        return {key: map_tensors(change, item) for key, item in value.items()}
    return change(value) if isinstance(value, torch.Tensor) else value


def tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in leaves_of(value) if isinstance(leaf, torch.Tensor)]


def outputs_of(result: Any) -> list[Any]:
    leaves = [leaf for leaf in leaves_of(result) if leaf is not None]
    return [leaf if isinstance(leaf, torch.Tensor) else torch.tensor(leaf) for leaf in leaves]


def construct(model_class: Any, arguments: list[Any], device: str) -> Any:
    torch.manual_seed(0)
    return model_class(*arguments).to(device)


def weight_digests(model: Any) -> dict[str, str]:
    """Of the values alone, so that a weight may be kept transposed or in a wider type."""

    def digest(weight: Any) -> str:
        ordered = weight.detach().reshape(-1).to(torch.float64).sort().values
        return hashlib.sha256(bytes_of(ordered).cpu().numpy().tobytes()).hexdigest()

    return {name: digest(w) for name, w in model.named_parameters() if not w.is_complex()}


def microseconds_of(call: Callable[[], Any]) -> float:
    return float(time_sides({"": call}, is_cold=True)[""]["device_us"])
