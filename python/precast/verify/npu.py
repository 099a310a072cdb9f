"""Stands in for `torch_npu` and its device, so that code for an Ascend NPU runs on the CPU."""

import importlib.machinery
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
import triton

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
