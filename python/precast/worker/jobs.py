"""Every job that a worker can run: what it needs imported, and the function that runs it."""

import inspect
import os
import pkgutil
import platform
import sys
import typing
from collections.abc import Callable

from precast.base.inputs import Recorder
from precast.languages.registry import LANGUAGES
from precast.messages import codec
from precast.messages.worker import (
    Doctor,
    FindRoots,
    Import,
    Installation,
    PackageStatus,
    Request,
    Roots,
    Setup,
)
from precast.worker import setups


class Job(typing.NamedTuple):
    # As "module:function". The annotation of its first parameter is the request's type. If it has a
    # second parameter, that gets the Recorder.
    function: str
    steps: Callable[[Setup], list[setups.Step]] = setups.for_nothing


_JOBS = {
    "import": Job("precast.worker.jobs:do_nothing", setups.for_building),
    "layout": Job("precast.worker.jobs:find_roots"),
    "doctor": Job("precast.worker.jobs:examine_installation"),
    "packages.identify": Job("precast.worker.packages:identify"),
    "packages.locate": Job("precast.worker.packages:locate"),
    "function.trace": Job("precast.capture.job:trace_function", setups.for_building),
    "model.fetch": Job("precast.worker.hub:fetch"),
    "model.describe": Job("precast.capture.model_usage:describe"),
    "model.measure_text": Job("precast.capture.model_usage:measure_text"),
    "tile.candidates": Job("precast.tilelib.jobs:find_candidates", setups.for_templates),
    "tile.render": Job("precast.tilelib.jobs:render", setups.for_templates),
    "generate.trace": Job("precast.generate.job:trace_task", setups.for_generating),
    "generate.time": Job("precast.check.verify.launch_times:time_launches", setups.for_running),
    "lint": Job("precast.lint.job:lint_files", setups.for_linting),
    "verify": Job("precast.check.verify.job:verify", setups.for_verifying),
    "test.device": Job("precast.check.devices:describe_gpu", setups.for_running),
    "test.cases": Job("precast.check.job:run_cases", setups.for_running),
    "tune.inputs": Job("precast.check.samples:write_samples", setups.for_building),
    "bench.ceilings": Job("precast.check.timing:measure_ceilings", setups.for_running),
    "bench.case": Job("precast.check.timing:time_case", setups.for_running),
    **{
        name: Job(function, setups.for_building)
        for language in LANGUAGES
        for name, function in language.jobs.items()
    },
}


def do_nothing(request: Import) -> None:
    pass


def find_roots(request: FindRoots) -> Roots:
    return Roots([os.path.realpath(sys.executable), *map(os.path.abspath, sys.path)])


def _examine_torch() -> PackageStatus:
    from importlib import metadata

    try:
        version = metadata.version("torch")
    except metadata.PackageNotFoundError:
        hint = "only kernels that import it need it: pip install torch==2.11.0"
        return PackageStatus("torch", False, False, "not installed", hint)
    advice = "" if version.startswith("2.11.") else "the full test suite runs only with 2.11"
    return PackageStatus("torch", False, True, version, advice)


def examine_installation(request: Doctor) -> Installation:
    first, *others = (language.examine() for language in LANGUAGES)
    packages = [*first, _examine_torch(), *(status for each in others for status in each)]
    return Installation(platform.python_version(), packages)


def steps_for(request: Request) -> list[setups.Step]:
    return _JOBS[request.job].steps(request.setup)


def run(request: Request, recorder: Recorder) -> object:
    """Returns the job's own reply."""
    function = pkgutil.resolve_name(_JOBS[request.job].function)
    first, *others = inspect.signature(function, eval_str=True).parameters.values()
    arguments = codec.decode(first.annotation, request.arguments)
    return function(arguments, recorder) if others else function(arguments)
