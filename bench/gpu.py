"""Precast beside the bare driver and Triton, on a real GPU. `scripts/gpu-check run` runs it."""

import ctypes
import random
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
import triton
from comparison import (
    LAUNCHES_PER_TURN,
    Sides,
    compare,
    compile_c,
    device_timer,
    fast_cubin,
    host_timer,
    launch_loops,
)

from harness import ROOT
from harness.gpu import kernels_in, prebuilt, randn


def time_launches(folder: Path) -> None:
    loops = launch_loops(folder)
    x, y, stream = randn(1024), randn(1024), torch.cuda.Stream()
    arguments = [ctypes.c_void_p(v) for v in (stream.cuda_stream, x.data_ptr(), y.data_ptr())]
    scale = kernels_in("bench").scale

    def launch_jit(*_: object) -> int:
        for _ in range(LAUNCHES_PER_TURN):
            scale[(1,)](x, y, 2.5, 1024, 1024)
        return 0

    launchers = {
        "cuLaunchKernel": loops.launch_bare,
        "Precast": loops.launch_precast,
        "Triton's AOT launcher": loops.launch_triton_aot,
        "Triton's JIT": launch_jit,
    }
    with torch.cuda.stream(stream):
        sides: Sides = {
            name: host_timer(launch, stream, *arguments) for name, launch in launchers.items()
        }
        compare("Host time of one launch", "us", sides, 1000)


def time_first_result(folder: Path) -> None:
    program = compile_c(folder / "first_result", ROOT / "bench/first_result.c")

    def until_result(*arguments: Path) -> float:
        start = time.perf_counter()
        with subprocess.Popen([program, *arguments], stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout.readline() == "2.5\n"
            return (time.perf_counter() - start) * 1e3

    sides: Sides = {"bare C": partial(until_result, fast_cubin()), "Precast": until_result}
    compare("Process start to first result", "ms", sides, 30)


def time_kernels() -> None:
    from liger_kernel.ops.rms_norm import _rms_norm_forward_kernel as rms_norm
    from liger_kernel.ops.swiglu import _swiglu_forward_kernel as swiglu

    llm, matmul, n, wide = prebuilt("llm"), kernels_in("examples/llm").matmul, 4096, 11008
    a, b, c = randn(3, n, n, dtype=torch.bfloat16)
    gate, up, out = randn(3, n, wide, dtype=torch.bfloat16)
    w, rstd = b[0], randn(n)

    def ours(*call: object) -> None:
        llm.run(*call, stream=torch.cuda.current_stream().cuda_stream)

    kernels = {
        "bf16 matmul, 4096^3": (
            partial(matmul[(1024,)], a, b, c, n, n, n, 128, 128, 64, num_warps=8),
            partial(ours, "matmul_bf16", a, b, c, n, n, n),
        ),
        "RMSNorm, 4096 x 4096": (
            partial(
                rms_norm[(n,)], c, n, a, n, w, 1, rstd, 1, n, 1e-6, 0.0, 0, True, n, num_warps=8
            ),
            partial(ours, "rms_norm", a, w, c, rstd, n, 1e-6, n),
        ),
        "SwiGLU, 4096 x 11008": (
            partial(swiglu[(n,)], gate, up, out, wide, 1.0, wide, 16384, num_warps=16),
            partial(ours, "swiglu", gate, up, out, n, wide),
        ),
    }
    for title, (jit, precast) in kernels.items():
        launches = {"Triton's JIT": jit, "Precast": precast, "Triton's JIT again": jit}
        sides = {name: device_timer(launch) for name, launch in launches.items()}
        compare(f"Device time of {title}", "us", sides, 60)


def main() -> None:
    random.seed(0)
    print(torch.cuda.get_device_name(), "with Triton", triton.__version__)
    with tempfile.TemporaryDirectory() as folder:
        time_launches(Path(folder))
        time_first_result(Path(folder))
    time_kernels()


if __name__ == "__main__":
    main()
