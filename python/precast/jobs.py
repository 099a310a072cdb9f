"""What a request needs imported before it can run, and what runs it."""

import contextlib
import importlib
import json
import os
import platform
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from precast import sources, stand_in
from precast.channel import Message
from precast.frontends.tilelang import release
from precast.inputs import Recorder

HEAVY_PACKAGES = ("torch", "tilelang")
loaded_packages: set[str] = set()


@dataclass(frozen=True)
class Step:
    """A change to a process that many requests can share."""

    key: str
    apply: Callable[[], object] = field(compare=False)
    runs_user_code: bool = False


def _load_triton() -> None:
    from precast.frontends.triton import versions

    # Imported here so that no job pays for it, and no user's file can shadow what they import.
    for job in ("describe", "compile"):
        importlib.import_module(f"precast.frontends.triton.{job}")
    versions.warm_up()


def _load_torch() -> None:
    loaded_packages.add("torch")
    importlib.import_module("torch")
    importlib.import_module("precast.trace.job")


def _load_tilelang() -> None:
    loaded_packages.add("tilelang")
    # Code that only tries it may do without. Code that needs it meets the failure again.
    with contextlib.suppress(Exception):
        importlib.import_module("precast.frontends.tilelang.jobs")
        importlib.import_module("precast.frontends.tilelang.capture").install()


def steps_for(request: Message) -> list[Step]:
    if "source" not in request:
        return []
    source, target = request["source"], request["target"]
    steps = [Step("triton", _load_triton)]
    if request["needs"]:
        steps.append(Step("torch", _load_torch))
    if "tilelang" in request["needs"]:
        steps.append(Step("tilelang", _load_tilelang))
    steps.append(Step(json.dumps(target), partial(stand_in.install, target)))
    if "file" in source:
        return [*steps, Step(source["file"], partial(sources.import_file, source["file"]), True)]
    # Each package on the way is a step, so that its other modules need not import it again.
    parts = source["module"].split(".")
    names = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
    return steps + [Step(name, partial(sources.import_module, name), True) for name in names]


def _examine_packages() -> Message:
    from importlib import metadata

    try:
        from precast.frontends.triton import versions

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

    if request["job"] == "lint":
        from precast.lint.job import lint_file

        return {"findings": [finding for path in request["files"] for finding in lint_file(path)]}

    if request["job"].startswith("packages."):
        from precast import packages

        is_by_path = request["job"] == "packages.identify"
        return (
            packages.identify(request["paths"])
            if is_by_path
            else packages.locate(request["packages"])
        )

    if request["job"] == "function.trace":
        from precast.trace.job import trace_function

        return trace_function(request)

    if request["job"].startswith("tilelang."):
        release.require()
        from precast.frontends.tilelang import jobs

        return jobs.run(request)

    import tempfile

    from precast.frontends.triton.compile import compile_kernel
    from precast.frontends.triton.describe import describe_kernel

    if request["job"] == "triton.describe":
        return describe_kernel(request)
    # Triton's own cache is never read: its key leaves out some of what a kernel imports.
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = folder
        return compile_kernel(request, recorder)
