"""Stands in for `torch_npu` and its device, so that code for an Ascend NPU runs on the CPU."""

import importlib.machinery
import json
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
import triton
import triton.language as tl
from triton.runtime.jit import JITFunction, mangle_type

from precast.base.channel import Message
from precast.base.failures import Failure

_CORES = {"num_aicore": 24, "num_vectorcore": 48}


def install() -> None:
    module: Any = ModuleType("torch_npu")
    module.__spec__ = importlib.machinery.ModuleSpec("torch_npu", None)
    module.npu = torch.npu = SimpleNamespace(
        current_device=lambda: 0, is_available=lambda: True, synchronize=lambda *device: None
    )
    sys.modules["torch_npu"] = module
    torch.Tensor.npu = torch.nn.Module.npu = lambda itself, *device: itself
    torch.Tensor.is_npu = True
    triton.runtime.driver.active.utils.get_device_properties(0).update(_CORES)


def record_launches() -> list[Message]:
    """The list grows by each new way in which a kernel is launched."""
    seen: list[Message] = []
    launch = JITFunction.run

    def run(kernel: Any, /, *arguments: Any, **keywords: Any) -> Any:
        entry: Message = {
            "name": kernel.fn.__name__,
            "signature": {},
            "constants": {},
            "dtypes": {},
        }
        given = dict(zip(kernel.arg_names, arguments, strict=False)) | keywords
        for parameter in kernel.params:
            value = given.get(parameter.name, parameter.default)
            if isinstance(value, tl.dtype):
                entry["dtypes"][parameter.name] = value.name
            elif parameter.is_constexpr or value is None:
                entry["constants"][parameter.name] = getattr(value, "value", value)
            else:
                entry["signature"][parameter.name] = re.sub("u1$", "i1", mangle_type(value))
        if entry not in seen:
            seen.append(entry)
        return launch(kernel, *arguments, **keywords)

    JITFunction.run = run
    return seen


def lower(python: str, solution: str, launches: list[Message], seconds: float) -> None:
    command = [python, "-I", str(Path(__file__).with_name("npu_compiler.py")), solution]
    try:
        result = subprocess.run(
            command, input=json.dumps(launches), capture_output=True, text=True, timeout=seconds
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
        found = json.loads(result.stdout.splitlines()[-1])
        message = f"Triton-Ascend does not compile `{found['name']}`"
        raise Failure("ascend_compile", message, details=found["details"])
