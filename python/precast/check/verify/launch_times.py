"""The job that times each launch of some solutions of one task, for `precast generate --tune`."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import torch
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction

from precast.base import sources
from precast.base.user_values import UserValue
from precast.check.verify import models
from precast.messages.generate import LaunchTimes, TimeLaunches

_Launch = Callable[..., object]


def _launches_through(handle: Callable[[object, _Launch], object], forward: _Launch) -> None:
    """`handle` gets each launch in place of Triton, with a key that equal launches share."""
    run = JITFunction.run

    def intercept(kernel: JITFunction, *arguments: UserValue, **keywords: UserValue) -> None:
        body = kernel.src.partition("(")[2]  # its name may differ between the solutions
        numbers = [getattr(each, "shape", each) for each in arguments]
        handle(repr([body, numbers, keywords]), partial(run, kernel, *arguments, **keywords))

    with mock.patch.object(JITFunction, "run", intercept), torch.no_grad():
        forward()


class _Timer:
    def __init__(self) -> None:
        self._times: dict[object, float | None] = {}

    def _compile_together(self, forward: _Launch) -> None:
        started = set(self._times)

        def start(key: object, launch: _Launch) -> None:
            if key not in started:
                started.add(key)
                threads.submit(launch, warmup=True)  # an error is raised again by the real launch

        with ThreadPoolExecutor() as threads:
            _launches_through(start, forward)

    def time_each_launch(self, forward: _Launch) -> list[float | None]:
        times = []

        def measure(key: object, launch: _Launch) -> None:
            is_new = key not in self._times
            self._times.setdefault(key, None)
            with contextlib.suppress(OutOfResources):
                launch()
                if is_new:
                    self._times[key] = models.microseconds_of(launch)
            times.append(self._times[key])

        self._compile_together(forward)
        _launches_through(measure, forward)
        return times


def time_launches(request: TimeLaunches) -> LaunchTimes:
    task, timer = sources.import_file(request.task), _Timer()
    with torch.device("cuda"):
        groups = getattr(task, "get_input_groups", lambda: [task.get_inputs()])()
    largest = max(groups, key=lambda group: sum(each.nbytes for each in models.tensors_in(group)))
    inputs = models.map_tensors(torch.Tensor.cuda, largest)
    classes = [sources.import_file(path).ModelNew for path in request.solutions]
    # The solutions differ only in `forward` and its kernels, so they can share the weights.
    model = models.construct(classes[0], list(task.get_init_inputs()), "cuda")
    forwards = [partial(each.forward, model, *inputs) for each in classes]
    return LaunchTimes([timer.time_each_launch(forward) for forward in forwards])
