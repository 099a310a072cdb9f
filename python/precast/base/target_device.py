"""Answers questions about the GPU as the target would.

Kernel libraries ask at import, and choose configurations and workarounds by the answer. The build
machine's own GPU, if it has one, must never be the one that answers.
"""

import contextlib
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import NoReturn

from precast.base.user_values import UserValue
from precast.messages.common import Target

MEMORY_BYTES = 80 << 30
_REGISTERS = 65536
_sm_count_holders: list[tuple[dict[str, object], str]] = []


def gpu_target(target: Target) -> UserValue:
    from triton.backends.compiler import GPUTarget

    if target.backend == "hip":
        return GPUTarget("hip", target.name, 64)
    return GPUTarget("cuda", target.architecture, 32)


def _capability(target: Target) -> tuple[int, int]:
    number = target.architecture
    return (number >> 8, number >> 4 & 0xF) if target.backend == "hip" else divmod(number, 10)


def _threads_per_multiprocessor(target: Target) -> int:
    is_data_centre = target.backend == "hip" or target.architecture in (80, 90, 100, 103)
    return 2048 if is_data_centre else 1536


def _returning(value: object) -> Callable[..., object]:
    return lambda *arguments, **keywords: value


class _TritonDriver:
    def __init__(self, target: Target) -> None:
        properties = {
            "max_shared_mem": target.shared_bytes,
            "max_num_regs": _REGISTERS,
            "multiprocessor_count": target.sm_count,
            "warpSize": gpu_target(target).warp_size,
            "arch": target.name,
            "sm_clock_rate": 1_500_000,
            "mem_clock_rate": 1_500_000,
            "mem_bus_width": 5120,
        }
        _sm_count_holders.append((properties, "multiprocessor_count"))
        self.utils = SimpleNamespace(get_device_properties=_returning(properties))
        self.is_active = _returning(True)
        self.get_current_target = _returning(gpu_target(target))
        self.get_device_capability = _returning(_capability(target))
        self.get_current_device = self.get_current_stream = _returning(0)
        self.set_current_device = _returning(None)

    def get_active_torch_device(self) -> object:
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self) -> object:
        import torch

        return torch.cuda

    def get_benchmarker(self) -> object:
        return _refuse_gpu_work

    @property
    def launcher_cls(self) -> NoReturn:
        _refuse_gpu_work()


def _refuse_gpu_work(*arguments: object, **keywords: object) -> NoReturn:
    raise RuntimeError(
        "this needs a real GPU, and kernels are imported without one; "
        'move it under `if __name__ == "__main__":`'
    )


class _DeviceGuard(contextlib.nullcontext[None]):
    def __init__(self, device: object = None) -> None:
        super().__init__()


def _patch_torch(torch: UserValue, target: Target) -> None:
    major, minor = _capability(target)
    is_hip = target.backend == "hip"
    properties = SimpleNamespace(
        name=target.card,
        major=major,
        minor=minor,
        gcnArchName=target.name if is_hip else target.card,
        total_memory=MEMORY_BYTES,
        multi_processor_count=target.sm_count,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=_threads_per_multiprocessor(target),
        regs_per_multiprocessor=_REGISTERS,
        warp_size=64 if is_hip else 32,
        shared_memory_per_block=target.shared_bytes if is_hip else 48 << 10,
        shared_memory_per_block_optin=target.shared_bytes,
        shared_memory_per_multiprocessor=target.shared_bytes + (0 if is_hip else 1024),
        L2_cache_size=40 << 20,
        is_integrated=0,
        is_multi_gpu_board=0,
    )
    _sm_count_holders.append((vars(properties), "multi_processor_count"))
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_tf32_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "set_device": None,
        "synchronize": None,
        "get_device_name": target.card,
        "get_device_capability": (major, minor),
        "get_device_properties": properties,
        "mem_get_info": (MEMORY_BYTES, MEMORY_BYTES),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _returning(answer))
    accelerator_answers = {
        "is_available": True,
        "current_accelerator": torch.device("cuda"),
        "device_count": 1,
        "current_device_index": 0,
        "set_device_index": None,
        "synchronize": None,
        "get_memory_info": (MEMORY_BYTES, MEMORY_BYTES),
    }
    for name, answer in accelerator_answers.items():
        setattr(torch.accelerator, name, _returning(answer))
    torch.cuda.device = torch.cuda.device_of = torch.accelerator.device_index = _DeviceGuard
    torch.cuda._lazy_init = _refuse_gpu_work
    # Libraries tell the vendors apart by these, whichever build of PyTorch is installed.
    torch.version.hip = (torch.version.hip or "7.0.0") if is_hip else None
    torch.version.cuda = None if is_hip else (torch.version.cuda or "13.0")


def set_sm_count(count: object) -> None:
    """Replaces the multiprocessor count, so a traced function sees that of the run-time device."""
    for table, key in _sm_count_holders:
        table[key] = count


def install(target: Target) -> None:
    from triton.runtime import driver

    driver.set_active(_TritonDriver(target))
    if "torch" in sys.modules:
        _patch_torch(sys.modules["torch"], target)
