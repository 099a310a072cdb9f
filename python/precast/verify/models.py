"""What both processes do with a model."""

import contextlib
import hashlib
import statistics
from collections.abc import Callable
from typing import Any

import torch

from precast import stand_in
from precast.channel import Message
from precast.testing import devices
from precast.testing.buffers import bytes_of
from precast.testing.values import leaves_of

_TIMED_CALLS = 30
_LARGER_THAN_A_CACHE = 256 << 20


def open_device(device: str, stand_in_target: Message) -> Any:
    """Returns the context in which user code runs."""
    if device != "cpu":
        devices.use_exact_float32()
        return contextlib.nullcontext
    stand_in.install(stand_in_target)
    torch.cuda._lazy_call = lambda *arguments, **keywords: None  # seeding would queue these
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
    """The median time on the GPU, each call with a cold cache."""
    cache = torch.empty(_LARGER_THAN_A_CACHE, dtype=torch.uint8, device="cuda")
    spans = [[torch.cuda.Event(enable_timing=True) for _ in "ab"] for _ in range(_TIMED_CALLS)]
    call()
    for start, end in spans:
        cache.zero_()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in spans)) * 1000
