"""What a request needs imported before it can run, and what runs it."""

import contextlib
import importlib
import json
import os
import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from precast.base import sources, target_device
from precast.base.channel import Message
from precast.base.inputs import Recorder
from precast.languages.tilelang import release

HEAVY_PACKAGES = ("torch", "tilelang")
loaded_packages: set[str] = set()


@dataclass(frozen=True)
class Step:
    """A change to a process that many requests can share."""

    key: str
    apply: Callable[[], object] = field(compare=False)
    runs_user_code: bool = False


def _load_triton() -> None:
    from precast.languages.triton import versions

    # Imported here so that no job pays for it, and no user's file can shadow what they import.
    for job in ("describe", "compile"):
        importlib.import_module(f"precast.languages.triton.{job}")
    versions.warm_up()


def _prepare_for(target: Message) -> None:
    from precast.languages.triton import versions

    target_device.install(target)
    versions.warm_up_for(target_device.gpu_target(target))


def _load_torch() -> None:
    loaded_packages.add("torch")
    importlib.import_module("torch")
    importlib.import_module("precast.capture.job")


def _load_tilelang() -> None:
    loaded_packages.add("tilelang")
    # Code that only tries it may do without. Code that needs it meets the failure again.
    with contextlib.suppress(Exception):
        importlib.import_module("precast.languages.tilelang.jobs")
        importlib.import_module("precast.languages.tilelang.capture").install()


def _load_testing() -> None:
    """Without Triton, which a GPU needs only if the reference does."""
    loaded_packages.update(HEAVY_PACKAGES)  # code that wants TileLang imports it as it is
    importlib.import_module("precast.check.job")


def _load(*modules: str) -> None:
    for module in modules:
        importlib.import_module(f"precast.{module}")


def _running_steps(request: Message) -> list[Step]:
    steps = [Step("testing", _load_testing)]
    if request["job"] in ("lint", "verify"):  # they take turns
        steps.append(Step("verifying", partial(_load, "check.verify.judge", "lint.job")))
    if request["job"] != "test.cases" or request["runs_on"] != "cpu":
        return steps  # a GPU cannot be used on both sides of a fork
    target = request["target"]
    modules = ("interpreter.jit", "check.driver", "check.launches", "check.originals")
    steps.append(Step("interpreter", partial(_load, *modules)))
    steps.append(Step(json.dumps(target), partial(target_device.install, target)))
    return steps + (_importing_steps(request["source"]) if "source" in request else [])


def steps_for(request: Message) -> list[Step]:
    if "runs_on" in request:
        return _running_steps(request)
    if request["job"].startswith("tile."):
        return [Step("tiles", partial(_load, "tilelib.jobs"))]
    if "source" not in request:
        return []
    target = request["target"]
    steps = [Step("triton", _load_triton)]
    if request["needs"]:
        steps.append(Step("torch", _load_torch))
    if "tilelang" in request["needs"]:
        steps.append(Step("tilelang", _load_tilelang))
    if request["job"] == "generate.trace":
        steps.append(Step("generating", partial(_load, "generate.job")))
    steps.append(Step(json.dumps(target), partial(_prepare_for, target)))
    return steps + _importing_steps(request["source"])


def _importing_steps(source: Message) -> list[Step]:
    if "file" in source:
        return [Step(source["file"], partial(sources.import_file, source["file"]), True)]
    # Each package on the way is a step, so that its other modules need not import it again.
    parts = source["module"].split(".")
    names = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
    return [Step(name, partial(sources.import_module, name), True) for name in names]


def _examine_packages() -> Message:
    from importlib import metadata

    try:
        from precast.languages.triton import versions

        packages = versions.examine_installation()
    except ImportError as error:
        hint = "pip install triton==3.6.0, or set PRECAST_PYTHON to a Python that has it"
        packages = [("triton", False, str(error), hint)]
    try:
        packages.append(("torch", True, metadata.version("torch"), ""))
    except metadata.PackageNotFoundError:
        hint = "only kernels that import it need it: pip install torch==2.11.0"
        packages.append(("torch", False, "not installed", hint))
    packages.append(release.examine_installation())
    return {
        "python": platform.python_version(),
        "packages": [
            {
                "name": n,
                "is_required": n not in HEAVY_PACKAGES,
                "is_present": p,
                "detail": d,
                "hint": h,
            }
            for n, p, d, h in packages
        ],
    }


def run(request: Message, recorder: Recorder) -> Message:
    if request["job"] == "doctor":
        return _examine_packages()

    if request["job"] == "layout":
        return {"roots": [os.path.realpath(sys.executable), *map(os.path.abspath, sys.path)]}

    if request["job"] == "lint":
        from precast.lint.job import lint_file

        return {"files": [lint_file(path, request["is_for_ascend"]) for path in request["files"]]}

    if request["job"].startswith("test."):
        from precast.check import devices, job

        is_query = request["job"] == "test.device"
        return devices.describe_gpu() if is_query else job.run_cases(request)

    if request["job"].startswith("tile."):
        from precast.tilelib import jobs as templates

        return templates.run(request)

    if request["job"] == "generate.trace":
        from precast.generate.job import trace_task

        return trace_task(request)

    if request["job"] == "import":
        return {}

    if request["job"] == "tune.inputs":
        from precast.check.samples import write_samples

        return write_samples(request)

    if request["job"].startswith("bench."):
        from precast.check import timing

        is_of_card = request["job"] == "bench.ceilings"
        return timing.measure_ceilings() if is_of_card else timing.time_case(request)

    if request["job"] == "verify":
        from precast.check.verify.judge import verify

        return verify(request)

    if request["job"].startswith("packages."):
        from precast.worker import packages

        is_by_path = request["job"] == "packages.identify"
        return (
            packages.identify(request["paths"])
            if is_by_path
            else packages.locate(request["packages"])
        )

    if request["job"] == "function.trace":
        from precast.capture.job import trace_function

        return trace_function(request)

    if request["job"].startswith("tilelang."):
        release.require()
        from precast.languages.tilelang import jobs

        return jobs.run(request)

    from precast.languages.triton.compile import compile_kernel
    from precast.languages.triton.describe import describe_kernel, list_configs
    from precast.languages.triton.scratch import scratch_for_compile

    if request["job"] == "triton.describe":
        return describe_kernel(request)
    if request["job"] == "triton.configs":
        return list_configs(request)
    with scratch_for_compile():
        return compile_kernel(request, recorder)
