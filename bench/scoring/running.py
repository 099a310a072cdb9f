"""Runs each task in a process of its own, so that a crash or a hang loses one row."""

import contextlib
import multiprocessing
import os
import signal
import time
from collections.abc import Generator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path

from precast.base.failures import Failure
from scoring import building, measuring
from scoring.result import Result
from scoring.tasks import Task


@dataclass(frozen=True)
class Settings:
    folder: Path
    jobs: int
    seconds: float
    uses_gpu: bool
    compiles: bool
    precision: str
    tunes: bool
    # The inputs of waiting tasks stay on the GPU. The task whose turn it is needs the rest.
    most_waiting_bytes: float


@dataclass
class _Running:
    process: multiprocessing.process.BaseProcess
    result: Result
    deadline: float
    input_bytes: int


def prepare_torch_compile() -> None:
    """Does once what would take each task several seconds. It does not open the GPU."""
    import torch._inductor.compile_fx
    from triton.runtime.cache import triton_key

    torch._inductor.codecache.torch_key()
    triton_key()


def _work(task: Task, result: Result, settings: Settings, parent: Connection) -> None:
    os.setsid()
    # On a GPU the tasks share a cache, because Triton first compiles its own C code into it.
    cache = "triton" if settings.uses_gpu else f"triton_{task.level}_{task.number}"
    os.environ["TRITON_CACHE_DIR"] = str(settings.folder / cache)
    try:
        # `precast generate --tune` takes the same lock.
        lock = measuring.GpuLock(settings.folder / "cache/timing.lock")
        flags = ["--precision", settings.precision, *["--tune"] * settings.tunes]
        solution = building.generate(task, settings.folder, flags, result)
        parent.send(result)
        if not settings.uses_gpu:
            building.use_no_gpu()
        building.compile_kernels(task, solution, result)
        parent.send(result)
        if settings.uses_gpu:
            options = {"compiles": settings.compiles, "uses_tf32": settings.precision == "tf32"}
            measuring.measure(task, solution, result, lock, **options)
    except (Exception, Failure) as error:
        is_worded = isinstance(error, building.Stopped | Failure)
        text = str(error) if is_worded else f"{type(error).__name__}: {error}"
        result.stopped_by = text.strip().partition("\n")[0][:160]
    parent.send(result)


def _end(running: _Running, is_late: bool, settings: Settings) -> Result:
    if is_late:
        assert running.process.pid is not None
        with contextlib.suppress(ProcessLookupError):
            os.killpg(running.process.pid, signal.SIGKILL)
        running.process.kill()  # it may not have a group of its own yet
        running.result.stopped_by = f"no answer in {settings.seconds:g} s"
    running.process.join()
    if running.process.exitcode != 0 and not is_late:
        running.result.stopped_by = f"its process ended with status {running.process.exitcode}"
    return running.result


def run(tasks: list[Task], settings: Settings) -> Generator[Result, None, None]:
    """Yields the results in the order in which the tasks end."""
    context = multiprocessing.get_context("fork")
    # The whole models of level 3 take longest to compile, so they start first.
    waiting = {t: building.input_bytes(t) if settings.uses_gpu else 0 for t in reversed(tasks)}
    running: dict[Connection, _Running] = {}
    try:
        while waiting or running:
            for task, count in list(waiting.items()):
                held = sum(each.input_bytes for each in running.values())
                if len(running) < settings.jobs and (
                    not held or held + count <= settings.most_waiting_bytes
                ):
                    ours, theirs = context.Pipe(duplex=False)
                    result = Result(task.level, task.path.stem, task.kind)
                    process = context.Process(target=_work, args=(task, result, settings, theirs))
                    process.start()
                    theirs.close()
                    deadline = time.monotonic() + settings.seconds
                    running[ours] = _Running(process, result, deadline, waiting.pop(task))
            ready = wait(list(running), timeout=1)
            for pipe, each in list(running.items()):
                is_late = time.monotonic() > each.deadline
                try:
                    if pipe in ready:
                        each.result = pipe.recv()
                    elif is_late:
                        yield _end(running.pop(pipe), True, settings)
                except EOFError:
                    yield _end(running.pop(pipe), False, settings)
    finally:
        for each in running.values():
            _end(each, True, settings)
