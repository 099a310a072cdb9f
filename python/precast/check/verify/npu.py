"""Replaces `torch_npu` and its device, so that code for an Ascend NPU runs on the CPU."""

import importlib.machinery
import json
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import torch
import triton
import triton.language as tl
from triton.runtime.jit import JITFunction, mangle_type

from precast.base import constants
from precast.base.failures import Failure
from precast.check.verify.commands import NpuCompileError, NpuLaunch, NpuLaunches
from precast.messages import codec

_CORES = {"num_aicore": 24, "num_vectorcore": 48}


def install() -> None:
    module = ModuleType("torch_npu")
    module.__spec__ = importlib.machinery.ModuleSpec("torch_npu", None)
    vars(module)["npu"] = torch.npu = SimpleNamespace(
        current_device=lambda: 0, is_available=lambda: True, synchronize=lambda *device: None
    )
    sys.modules["torch_npu"] = module
    torch.Tensor.npu = torch.nn.Module.npu = lambda itself, *device: itself
    torch.Tensor.is_npu = True
    triton.runtime.driver.active.utils.get_device_properties(0).update(_CORES)


class LaunchRecorder:
    """Records each different signature and set of constants that a kernel is launched with."""

    def __init__(self) -> None:
        self._seen: list[tuple[str, dict[str, str], dict[str, object]]] = []
        launch = JITFunction.run

        def run(kernel: JITFunction, /, *arguments: object, **keywords: object) -> object:
            self._record(kernel, dict(zip(kernel.arg_names, arguments, strict=False)) | keywords)
            return launch(kernel, *arguments, **keywords)

        JITFunction.run = run

    def _record(self, kernel: JITFunction, given: dict[str, object]) -> None:
        signature, fixed = {}, {}
        for parameter in kernel.params:
            value = given.get(parameter.name, parameter.default)
            if parameter.is_constexpr or value is None or isinstance(value, tl.dtype):
                fixed[parameter.name] = getattr(value, "value", value)
            else:
                signature[parameter.name] = re.sub("u1$", "i1", mangle_type(value))
        if (launch := (kernel.fn.__name__, signature, fixed)) not in self._seen:
            self._seen.append(launch)

    def launches(self) -> list[NpuLaunch]:
        return [
            NpuLaunch(name, types, constants.encode_all(fixed)) for name, types, fixed in self._seen
        ]


def lower(python: str, solution: str, launches: NpuLaunches, seconds: float) -> None:
    """Compiles the kernels with the Triton-Ascend of that interpreter. Raises Failure."""
    command = [python, "-I", "-B", str(Path(__file__).with_name("npu_compiler.py")), solution]
    try:
        result = subprocess.run(
            command,
            input=json.dumps(codec.encode(launches)),
            capture_output=True,
            text=True,
            timeout=seconds,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure("missing_package", f"PRECAST_ASCEND_PYTHON: {error}") from None
    if result.returncode != 0:
        raise Failure(
            "missing_package",
            "Triton-Ascend does not run in PRECAST_ASCEND_PYTHON",
            details=result.stderr[-1000:],
            hint="install triton-ascend and pybind11 there",
        )
    if result.stdout.strip():
        found = codec.decode(NpuCompileError, json.loads(result.stdout))
        message = f"Triton-Ascend does not compile `{found.kernel}`"
        raise Failure("ascend_compile", message, details=found.details)
