"""Checks and times one task on the GPU. Tasks compile together, and take the GPU in turn."""

import copy
import fcntl
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from triton.runtime.jit import JITFunction

from precast.base.sources import import_file
from precast.check.comparison import Errors, widened
from precast.check.tf32 import InputsCutToTf32
from precast.check.verify.models import map_tensors, outputs_of
from scoring import accuracy
from scoring.result import Result
from scoring.tasks import Task

_TURNS = 5
_LARGER_THAN_A_CACHE = 256 << 20
_CYCLES_PER_SECOND = 2e9
# The driver queues about a thousand launches. Past that, the GPU would wait for Python.
_MOST_QUEUED_LAUNCHES = 500


class GpuLock:
    """A lock on a file, so that a process that crashes gives it up."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        self._file = path.open("w")

    def take(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def give_up(self) -> None:
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        fcntl.flock(self._file, fcntl.LOCK_UN)


def _seeded(make: Callable[..., Any], *arguments: Any) -> Any:
    torch.manual_seed(0)
    with torch.device("cuda"):
        return make(*arguments)


def _load_libraries() -> None:
    """The first use of cuBLAS and cuDNN takes a second, in which another task can use the GPU."""
    image = torch.ones(1, 8, 8, 8, device="cuda")
    torch.nn.functional.conv2d(image @ image, image)


def _compiled(model: Any, inputs: list[Any], lock: GpuLock) -> Any:
    """Uses torch.compile's defaults. Holds the lock whenever it runs or tunes a kernel."""

    def inductor(graph: Any, examples: Any) -> Any:
        lock.give_up()
        try:
            return torch._dynamo.lookup_backend("inductor")(graph, examples)
        finally:
            lock.take()

    compiled = torch.compile(model, backend=inductor, dynamic=False)
    compiled(*inputs)
    return compiled


def device_milliseconds(sides: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """Returns the fastest of several turns with a cold cache. The GPU waits for all launches."""
    eviction = torch.empty(_LARGER_THAN_A_CACHE, dtype=torch.uint8, device="cuda")
    host_seconds, times = {}, dict.fromkeys(sides, float("inf"))
    for name, call in sides.items():
        call()
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        host_seconds[name] = time.perf_counter() - start
    for _ in range(_TURNS):
        for name, call in sides.items():
            begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            torch.cuda._sleep(int((1.5 * host_seconds[name] + 2e-4) * _CYCLES_PER_SECOND))
            eviction.zero_()
            begin.record()
            call()
            end.record()
            end.synchronize()
            times[name] = min(times[name], begin.elapsed_time(end))
    return times


def as_graph(call: Callable[[], Any]) -> Callable[[], Any]:
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return graph.replay


def _slowest_kernels(call: Callable[[], Any]) -> str:
    """Names the three kernels that take longest in all, with their shares of the time."""
    launches = []
    launch = JITFunction.run

    def timed(kernel: Any, *arguments: Any, **keywords: Any) -> None:
        begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # The GPU waits while the host makes the launch, and the first one takes longest.
        torch.cuda._sleep(int((1e-4 if launches else 2e-3) * _CYCLES_PER_SECOND))
        begin.record()
        launch(kernel, *arguments, **keywords)
        end.record()
        launches.append((kernel.__name__, begin, end))

    with mock.patch.object(JITFunction, "run", timed):
        call()
    torch.cuda.synchronize()
    times: Counter[str] = Counter()
    for name, begin, end in launches:
        times[name] += begin.elapsed_time(end)
    return "; ".join(f"{name} {ms / times.total():.0%}" for name, ms in times.most_common(3))


def _check(module: Any, ours: Any, uses_tf32: bool, result: Result) -> None:
    """Each side gets a model and inputs of its own, since a task may write to them."""

    def model() -> Any:
        return _seeded(module.Model, *module.get_init_inputs())

    def run(model: Any, change: Callable[[Any], Any] = lambda tensor: tensor) -> list[Any]:
        inputs = map_tensors(change, _seeded(module.get_inputs))
        # A task may make tensors of its own in `forward`.
        torch.set_default_dtype(torch.float64 if change is widened else torch.float32)
        try:
            return outputs_of(model(*inputs))
        finally:
            torch.set_default_dtype(torch.float32)

    exact = run(model().double(), widened)
    outputs = run(model())
    allowed = accuracy.noises(outputs, exact)
    result.eager_relative_error = accuracy.relative_error(accuracy.errors(outputs, exact), exact)
    forms = [(output.shape, output.dtype) for output in outputs]
    del outputs
    outputs = run(ours)
    if [(output.shape, output.dtype) for output in outputs] != forms:
        result.verdict, result.stopped_by = "wrong", "its outputs have other shapes or types"
        return
    errors = accuracy.errors(outputs, exact)
    result.relative_error = accuracy.relative_error(errors, exact)
    result.stopped_by = accuracy.mismatch(outputs, exact, allowed, uses_tf32)
    result.verdict = "wrong" if result.stopped_by else "right"
    if not result.stopped_by:
        return
    del outputs
    with InputsCutToTf32() if uses_tf32 else nullcontext():
        outputs = run(model())
    theirs = accuracy.errors(outputs, exact)
    result.eager_relative_error = accuracy.relative_error(theirs, exact)
    if accuracy.mismatch(outputs, exact, allowed, uses_tf32) and all(
        map(Errors.are_like, errors, theirs)
    ):
        result.verdict, result.stopped_by = "noisy", ""


def measure(
    task: Task, solution: Path, result: Result, lock: GpuLock, *, compiles: bool, uses_tf32: bool
) -> None:
    module = import_file(str(task.path))
    eager = _seeded(module.Model, *module.get_init_inputs())
    ours = _seeded(import_file(str(solution)).ModelNew, *module.get_init_inputs())
    _load_libraries()
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = uses_tf32
    models = {"precast_ms": ours, "eager_ms": eager}
    with torch.no_grad():
        if compiles:
            try:
                inputs = _seeded(module.get_inputs)
                models["compile_ms"] = _compiled(copy.deepcopy(eager), inputs, lock)
            except torch._dynamo.exc.TorchDynamoException:
                pass  # the table counts the tasks that it could compile
            del inputs
        lock.take()
        _check(module, ours, uses_tf32, result)
        inputs = _seeded(module.get_inputs)
        sides = {name: partial(model, *inputs) for name, model in models.items()}
        result.slowest_kernels = _slowest_kernels(sides["precast_ms"])
        if (result.launches or 0) > _MOST_QUEUED_LAUNCHES:
            sides = {name: as_graph(call) for name, call in sides.items()}
        for name, milliseconds in device_milliseconds(sides).items():
            setattr(result, name, milliseconds)
        del sides, inputs
        lock.give_up()
