"""Generates a task's solution, and compiles its kernels. It needs no GPU."""

import os
import runpy
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver
from triton.runtime.jit import JITFunction

from harness import TOOL
from precast.base.sources import import_file
from precast.check.verify.models import tensors_in
from scoring.result import Result
from scoring.tasks import Task


class Stopped(Exception):
    """The task cannot go on. The message says why."""


def input_bytes(task: Task) -> int:
    try:
        with torch.device("meta"):
            inputs = runpy.run_path(str(task.path))["get_inputs"]()
    except Exception:
        return 0  # its own process will say why
    return sum(tensor.nbytes for tensor in tensors_in(inputs))


def generate(task: Task, folder: Path, flags: list[str], result: Result) -> Path:
    solution = folder / f"solution_{task.level}_{task.number}.py"
    command = [TOOL, "generate", task.path, "-o", solution, "--no-verify", "-j", "1", *flags]
    environment = {"PRECAST_PYTHON": sys.executable, "PRECAST_CACHE_DIR": str(folder / "cache")}
    start = time.perf_counter()
    ended = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, check=False
    )
    if ended.returncode != 0:
        errors = [line for line in ended.stderr.splitlines() if "error: " in line]
        raise Stopped(errors[0].partition("error: ")[2] if errors else ended.stderr)
    result.generate_seconds = time.perf_counter() - start
    return solution


def use_no_gpu() -> None:
    """Triton then compiles for an H100, which is what `precast generate` writes for."""
    driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
        )
    )


def compile_kernels(task: Task, solution: Path, result: Result) -> None:
    """Runs the solution on tensors with no data, and compiles each kernel that it would launch."""
    binaries: list[Any] = []
    launch = JITFunction.run

    def compile_only(kernel: Any, *arguments: Any, warmup: bool, **keywords: Any) -> None:
        binaries.append(launch(kernel, *arguments, warmup=True, **keywords))

    module, model_class = import_file(str(task.path)), import_file(str(solution)).ModelNew
    try:
        with torch.device("meta"):
            model = model_class(*module.get_init_inputs())
    except (NotImplementedError, RuntimeError):  # the constructor reads values that it has made
        model = model_class(*module.get_init_inputs()).to("meta")
    start, JITFunction.run = time.perf_counter(), compile_only
    try:
        with torch.device("meta"), torch.no_grad():
            model(*module.get_inputs())
    finally:
        JITFunction.run = launch
    result.compile_seconds = time.perf_counter() - start
    result.launches, result.kernels = len(binaries), len({binary.hash for binary in binaries})
