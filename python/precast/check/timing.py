"""The jobs of `precast bench`. The sides take turns, so that a drift falls on all alike."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from precast.base.channel import Message
from precast.base.failures import wrong_declaration
from precast.check import values
from precast.check.buffers import Buffer
from precast.check.case import Subject
from precast.check.library import EntryPoint

_Call = Callable[[], Any]
_LARGER_THAN_A_CACHE = 256 << 20
_TURNS = 30
_CYCLES_PER_MICROSECOND = 2000


def call_microseconds(call: _Call, before: _Call) -> float:
    before()
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6


def _device_microseconds(call: _Call, before: _Call, host_microseconds: float) -> float:
    """The GPU is kept waiting until the host has enqueued it all, so no gap is timed."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(int((2 * min(host_microseconds, 5000) + 100) * _CYCLES_PER_MICROSECOND))
    before()
    start.record()
    call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000


def time_sides(sides: dict[str, _Call], is_cold: bool, restore: _Call = lambda: None) -> Message:
    eviction = torch.empty(_LARGER_THAN_A_CACHE, dtype=torch.uint8, device="cuda")
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}

    def before() -> None:
        restore()
        if is_cold:
            eviction.zero_()

    for call in sides.values():
        call()
    for _ in range(_TURNS):
        for name, call in sides.items():
            whole = call_microseconds(call, before)
            samples[name].append((_device_microseconds(call, before, whole), whole))
    report = {}
    for name, pairs in samples.items():
        device, calls = zip(*pairs, strict=True)
        low, middle, high = statistics.quantiles(device)
        report[name] = {
            "device_us": middle,
            "spread": high - low,
            "call_us": statistics.median(calls),
        }
    return report


def measure_ceilings() -> Message:
    def seconds_of(call: _Call) -> float:
        return float(time_sides({"": call}, is_cold=False)[""]["device_us"]) / 1e6

    source, destination = torch.ones(2, 1 << 28, device="cuda")
    copy = 2 * source.nbytes / seconds_of(partial(destination.copy_, source))
    torch.backends.cuda.matmul.allow_tf32 = True
    flops = {}
    for name, dtype, size in (
        ("bf16", torch.bfloat16, 8192),
        ("tf32", torch.float32, 4096),
        ("fp64", torch.float64, 2048),
    ):
        a, b = torch.randn(2, size, size, device="cuda", dtype=dtype)
        flops[name] = 2 * size**3 / seconds_of(partial(torch.mm, a, b.T))
    return {"bytes_per_second": copy, "flops_per_second": flops}


def _on_gpu(call: _Call) -> None:
    with torch.device("cuda"):
        call()


def time_case(request: Message) -> Message:
    entry = request["entry"]
    subject = Subject(entry, {**request["case"], "seed": 0}, "cuda")
    if not subject.make_inputs():
        raise wrong_declaration("`inputs` returns None for this example")
    buffers = subject.inputs | subject.blank_outputs()
    library = EntryPoint(request, is_logging=False)
    count = library.workspace_bytes(subject.scalars)
    workspace = Buffer.of_bytes("the workspace", count, "cuda")
    addresses = {name: buffer.address for name, buffer in buffers.items()}
    sides = {"precast": library.prepared(subject.scalars | addresses, (workspace.address, count))}
    tensors = {name: buffer.tensor for name, buffer in subject.inputs.items()}
    if "function" in entry:
        sides["original"] = subject.bound(tensors, is_original=True)
    elif request["original"]:
        from precast.check.originals import bind_launch

        sides["original"] = bind_launch(request["original"], buffers)
    if entry["reference"]:
        sides["reference"] = partial(_on_gpu, subject.bound(tensors, is_original=False))

    updated = [p["name"] for p in entry["parameters"] if not p["is_const"] and p["name"] in tensors]
    kept = [(buffers[name].raw, buffers[name].raw.clone()) for name in updated]
    with torch.no_grad():
        report = time_sides(sides, request["is_cold"], lambda: [to.copy_(old) for to, old in kept])
    return {**report, "scalars": values.encoded(subject.scalars)}
