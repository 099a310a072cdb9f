"""FLA's chunked gated delta rule, exported, beside the same call from Python."""

import ctypes
import importlib
import random
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from comparison import compare, launch_loops

from harness.function_cases import CHUNKED, hold_to_first_configurations
from harness.functions import Function
from harness.gpu import prebuilt, randn

CALLS_PER_TURN = 20


def time_of(calls: Callable[[], object], waits: bool = True) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    calls()
    if waits:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / CALLS_PER_TURN * 1e6


def timer(call: Callable[[], object]) -> Callable[[], float]:
    return partial(time_of, lambda: [call() for _ in range(CALLS_PER_TURN)])


def peak_temporary_bytes(call: Callable[[], object]) -> int:
    """PyTorch's peak memory during the call, without the results."""
    torch.cuda.reset_peak_memory_stats()
    results = call()
    assert results is not None
    return torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()


class Call:
    """One call, prepared both for Python and for the library."""

    def __init__(self, function: Function, tokens: int) -> None:
        self.title = f"Gated delta rule, B=1, T={tokens}, 16 heads of 128"
        self.function, self.stream = function, torch.cuda.current_stream().cuda_stream
        self.arguments = function.arguments({"B": 1, "T": tokens}, "cuda")
        CHUNKED.condition(self.arguments)
        self.workspace = function.poisoned_workspace(self.arguments)
        self.python = partial(CHUNKED.python, **function.inputs(self.arguments))
        values = function.in_c_order(self.arguments, self.workspace)
        self.values = [v.data_ptr() if isinstance(v, torch.Tensor) else v for v in values]
        self.plain = partial(function.library.native.delta_chunked, self.stream, *self.values)
        assert self.plain() == 0


def compare_with_python(call: Call) -> None:
    sides = {"A plain call": timer(call.plain), "From Python, autotuned": timer(call.python)}
    compare(f"{call.title}: time to completion", "us", sides, 100)
    peak = peak_temporary_bytes(call.python)
    print(f"  workspace {len(call.workspace)} bytes; PyTorch's temporaries {peak}")


def compare_with_graph(call: Call, loops: ctypes.CDLL) -> None:
    call.python()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call.python()
    handle = call.function.bind(call.arguments, call.workspace, call.stream)
    native = call.function.library.native
    bound = partial(native.delta_rt_run, handle, call.stream)
    sides = {"PyTorch's graph": timer(graph.replay), "A bound call": timer(bound)}
    compare(f"{call.title}: time to completion", "us", sides, 200)

    x, y = randn(2, 1024)
    pointers = [ctypes.c_void_p(v) for v in (call.stream, x.data_ptr(), y.data_ptr())]
    bare = partial(loops.launch_bare, *pointers, CALLS_PER_TURN)
    replay = partial(loops.run_bound, native.delta_rt_run, handle, pointers[0], CALLS_PER_TURN)
    rebind = partial(native.delta_chunked_rebind, handle, *call.values)
    assert bare() == replay() == rebind() == 0
    sides = {
        "One cuLaunchKernel": partial(time_of, bare, False),
        "A bound call": partial(time_of, replay, False),
        "A rebind, from ctypes": timer(rebind),
    }
    compare(f"{call.title}: host time", "us", sides, 200)
    call.function.library.rt_destroy(handle)


def main() -> None:
    random.seed(0)
    importlib.import_module("fla.ops.gated_delta_rule")  # before the harness narrows its autotuners
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        loops = launch_loops(Path(folder))
        with torch.cuda.stream(torch.cuda.Stream()):
            calls = [Call(Function(prebuilt("delta"), "chunked"), tokens) for tokens in (128, 1024)]
            for call in calls:
                compare_with_python(call)
            hold_to_first_configurations()
            for call in calls:
                compare_with_graph(call, loops)


if __name__ == "__main__":
    main()
