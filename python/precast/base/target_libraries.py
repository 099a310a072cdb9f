"""Answers questions about the GPU that do not go through PyTorch or Triton.

Packages also ask NVML, the CUDA driver and nvidia-smi, and their extensions link the driver. The
loader reuses a library that is already loaded under the name that is asked for. So once ours are
loaded, the build machine's own are never used.
"""

import ctypes
import os
from pathlib import Path

from precast.base import target_device
from precast.messages.common import Target

_RESOURCES = Path(os.path.abspath(__file__)).parents[3]


def install(target: Target) -> None:
    """Also installs `target_device`."""
    target_device.install(target)
    is_nvidia = target.backend == "cuda"
    os.environ.update(
        PRECAST_CARD_NAME=target.card if is_nvidia else "",
        PRECAST_CARD_ARCHITECTURE=str(target.architecture),
        PRECAST_CARD_MEBIBYTES=str(target_device.MEMORY_BYTES >> 20),
        PATH=os.pathsep.join([str(_RESOURCES / "target-device"), *os.get_exec_path()]),
    )
    ctypes.CDLL(str(_RESOURCES / "target-device/libnvidia-ml.so.1"))
    if is_nvidia:
        driver = ctypes.CDLL(str(_RESOURCES / "cpu-driver/libcuda.so.1"))
        chip = (ctypes.c_int * 3).in_dll(driver, "precast_host")
        chip[:] = [target.architecture, target.sm_count, target.shared_bytes]
