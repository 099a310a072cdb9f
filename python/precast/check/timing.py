"""The jobs of `precast bench`. The timed calls take turns, so a drift affects all equally."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from torch.profiler import ProfilerActivity, profile

from precast.base.failures import wrong_declaration
from precast.check import values
from precast.check.buffers import Buffer
from precast.check.case import CaseData
from precast.check.library import NativeEntryPoint
from precast.messages.check import CaseTimes, MeasureCeilings, TimeCase
from precast.messages.tune import Ceilings, Times

_Call = Callable[[], object]
_LARGER_THAN_A_CACHE = 256 << 20
_REPEATS = 30
_PROFILED_CALLS = 5
_CYCLES_PER_MICROSECOND = 2000


def call_microseconds(call: _Call, before: _Call) -> float:
    before()
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6


def _device_microseconds(call: _Call, before: _Call, host_microseconds: float) -> float:
    """The GPU is kept waiting until the host has enqueued all work, so no gap is timed."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(int((2 * min(host_microseconds, 5000) + 100) * _CYCLES_PER_MICROSECOND))
    before()
    start.record()
    call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000


def _preparation(is_cold: bool, restore: _Call) -> _Call:
    eviction = torch.empty(_LARGER_THAN_A_CACHE, dtype=torch.uint8, device="cuda")

    def before() -> None:
        restore()
        if is_cold:
            eviction.zero_()

    return before


def time_calls(
    calls: dict[str, _Call], is_cold: bool, restore: _Call = lambda: None
) -> dict[str, Times]:
    """`restore` runs before each call, and is not timed."""
    before = _preparation(is_cold, restore)
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _ in range(_REPEATS):
        for name, call in calls.items():
            whole = call_microseconds(call, before)
            samples[name].append((_device_microseconds(call, before, whole), whole))
    report = {}
    for name, pairs in samples.items():
        device, whole_calls = zip(*pairs, strict=True)
        low, middle, high = statistics.quantiles(device)
        report[name] = Times(middle, high - low, statistics.median(whole_calls))
    return report


class LaunchTimer:
    """Times single launches with a cold cache. A long one varies less, so it gets fewer turns."""

    def __init__(self) -> None:
        self._before = _preparation(True, lambda: None)

    def microseconds_of(self, launch: _Call) -> float:
        times: list[float] = []
        while len(times) < 3 or (len(times) < 15 and sum(times) < 5000):
            times.append(_device_microseconds(launch, self._before, host_microseconds=50))
        return statistics.median(times)


def measure_ceilings(request: MeasureCeilings) -> Ceilings:
    def seconds_of(call: _Call) -> float:
        return time_calls({"": call}, is_cold=False)[""].device_us / 1e6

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
    return Ceilings(copy, flops)


def _kernel_microseconds(call: _Call, before: _Call) -> dict[str, float]:
    """Returns the mean time in one call of each kernel, from the driver's own records."""
    with profile(activities=[ProfilerActivity.CUDA]) as recorded:
        for _ in range(_PROFILED_CALLS):
            before()
            call()
        torch.cuda.synchronize()
    return {each.key: each.device_time_total / _PROFILED_CALLS for each in recorded.key_averages()}


def _on_gpu(call: _Call) -> None:
    with torch.device("cuda"):
        call()


def time_case(request: TimeCase) -> CaseTimes:
    entry = request.entry
    data = CaseData(entry, request.call, "cuda")
    if not data.make_inputs():
        raise wrong_declaration(f"this example has no inputs: {data.reason_to_skip()}")
    buffers = data.inputs | data.blank_outputs()
    native = NativeEntryPoint(request.library, entry, "cuda", is_logging=False)
    count = native.workspace_bytes(data.scalars)
    workspace = Buffer.of_bytes("the workspace", count, "cuda")
    addresses = {name: buffer.address for name, buffer in buffers.items()}
    calls = {"precast": native.prepared(data.scalars | addresses, (workspace.address, count))}
    tensors = {name: buffer.tensor for name, buffer in data.inputs.items()}
    if entry.function is not None:
        calls["original"] = data.bind_original(entry.function, tensors)
    elif request.jit_launch is not None:
        from precast.check.originals import bind_launch

        calls["original"] = bind_launch(request.jit_launch, buffers)
    if entry.reference is not None:
        calls["reference"] = partial(_on_gpu, data.bind_reference(entry.reference, tensors))

    updated = [p.name for p in entry.parameters if not p.is_const and p.name in tensors]
    kept = [(buffers[name].raw, buffers[name].raw.clone()) for name in updated]

    def restore() -> None:
        for tensor, old in kept:
            tensor.copy_(old)

    with torch.no_grad():
        times = time_calls(calls, request.is_cold, restore)
    kernels = {}
    if entry.function is not None:
        kernels = _kernel_microseconds(calls["precast"], _preparation(request.is_cold, restore))
    scalars = values.encode_scalars(data.scalars)
    return CaseTimes(
        scalars, times["precast"], times.get("original"), times.get("reference"), kernels
    )
