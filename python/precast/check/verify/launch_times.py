"""The job that times each launch of some solutions of one task, for `precast generate --tune`."""

import contextlib
import copy
import fcntl
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction

from precast.base import sources
from precast.base.user_values import UserValue
from precast.check.timing import LaunchTimer
from precast.check.verify import models
from precast.messages.generate import LaunchTimes, TimeLaunches

_Launch = Callable[..., UserValue]


def _kind_of(argument: UserValue) -> object:
    """The steps of a recurrent layer differ only in offsets, so one time serves for all of them."""
    if type(argument) is int:
        return argument == 1, argument % 16 == 0  # what Triton compiles a kernel for
    return getattr(argument, "shape", argument)


def _launches_through(handle: Callable[[object, _Launch], object], forward: _Launch) -> None:
    """`handle` gets each launch in place of Triton, with a key that equal launches share."""
    run = JITFunction.run

    def intercept(kernel: JITFunction, *arguments: UserValue, **keywords: UserValue) -> None:
        body = kernel.src.partition("(")[2]  # its name may differ between the solutions
        key = body, repr([list(map(_kind_of, arguments)), keywords])
        handle(key, partial(run, kernel, *arguments, **keywords))

    with mock.patch.object(JITFunction, "run", intercept), torch.no_grad():
        forward()


def _compile_together(forwards: list[_Launch]) -> None:
    started = set()

    def start(key: object, launch: _Launch) -> None:
        if key not in started:
            started.add(key)
            # Giving it a grid loads it. An error is raised again by the real launch.
            threads.submit(lambda: launch(warmup=True)[1, 1, 1])

    with ThreadPoolExecutor() as threads:
        for forward in forwards:
            _launches_through(start, forward)


def _time_each_launch(forwards: list[_Launch]) -> list[list[float | None]]:
    timer = LaunchTimer()
    known: dict[object, float | None] = {}
    times: list[list[float | None]] = []

    def measure(key: object, launch: _Launch) -> None:
        is_new = key not in known
        known.setdefault(key, None)
        with contextlib.suppress(OutOfResources):
            launch()
            if is_new:
                known[key] = timer.microseconds_of(launch)
        times[-1].append(known[key])

    for forward in forwards:
        times.append([])
        _launches_through(measure, forward)
    return times


@contextlib.contextmanager
def _turn_on_the_gpu(lock: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a cache that cannot be written stops no command
            fcntl.flock(stack.enter_context(lock.open("w")), fcntl.LOCK_EX)
        yield
        torch.cuda.empty_cache()


def time_launches(request: TimeLaunches) -> LaunchTimes:
    task = sources.import_file(request.task)
    with torch.device("cuda"):
        groups = getattr(task, "get_input_groups", lambda: [task.get_inputs()])()
    largest = max(groups, key=lambda group: sum(each.nbytes for each in models.tensors_in(group)))
    inputs = models.map_tensors(torch.Tensor.cuda, largest)
    classes = [sources.import_file(path).ModelNew for path in request.solutions]
    # The solutions differ only in `forward` and its kernels, so they can share the weights.
    model = models.construct(classes[0], list(task.get_init_inputs()), "cuda")
    # Tensors with no data are enough for compiling, so that takes no memory from other commands.
    shapes = models.map_tensors(lambda tensor: tensor.to("meta"), inputs)
    outline = copy.deepcopy(model).to("meta")
    _compile_together([partial(each.forward, outline, *shapes) for each in classes])
    with _turn_on_the_gpu(Path(request.lock)):
        forwards: list[_Launch] = [partial(each.forward, model, *inputs) for each in classes]
        return LaunchTimes(_time_each_launch(forwards))
