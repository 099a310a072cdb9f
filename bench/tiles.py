"""The TileLang GEMM of examples/mixed, beside the bare driver and cuBLAS, on a real GPU."""

import ctypes
import json
import random
import tempfile
from pathlib import Path

import torch
from comparison import compare, compile_c, device_timer, host_timer

from harness import PREBUILT, ROOT
from harness.gpu import assert_same_bits, poisoned, prebuilt, randn
from harness.library import Library

SIZE = 4096


def time_launches(mixed: Library, folder: Path) -> None:
    report = json.loads((PREBUILT / "mixed/inspect.json").read_text())
    (step,) = report["entry_points"][0]["variants"][0]["steps"]
    images = PREBUILT / "mixed-vendored/vendor/src/mixed/images/sm_90a"
    cubin = next(images.glob(f"*.{step['sha256'][:16]}*"))
    source = ROOT / "bench/tile_loops.c"
    loops = ctypes.CDLL(str(compile_c(folder / "loops.so", "-shared", "-fPIC", source)))

    a, b = randn(128, SIZE, dtype=torch.bfloat16), randn(SIZE, SIZE, dtype=torch.bfloat16)
    bare, ours = poisoned(2, 128, SIZE, dtype=torch.bfloat16)
    stream = torch.cuda.Stream()
    handle = ctypes.c_void_p(stream.cuda_stream)
    *inputs, to_bare, to_ours = (ctypes.c_void_p(t.data_ptr()) for t in (a, b, bare, ours))
    assert not loops.load_bare(
        bytes(cubin), step["block"][0], step["shared_bytes"], *inputs, to_bare
    )
    torch.cuda.synchronize()
    call = (mixed.native.mixed_gemm, handle, *inputs, to_ours)
    sides = {
        "cuLaunchKernel": host_timer(loops.launch_bare, stream, handle),
        "Precast": host_timer(loops.launch_precast, stream, *call),
    }
    compare("Host time of one launch with three TMA descriptors", "us", sides, 200)
    torch.cuda.synchronize()
    assert_same_bits(ours, bare)


def time_gemm(mixed: Library) -> None:
    a, b, c = randn(3, SIZE, SIZE, dtype=torch.bfloat16)

    def ours() -> None:
        mixed.run("gemm", a, b, c, SIZE, stream=torch.cuda.current_stream().cuda_stream)

    sides = {
        "TileLang, through Precast": device_timer(ours),
        "cuBLAS": device_timer(lambda: torch.matmul(a, b.T, out=c)),
    }
    compare("Device time of a bf16 GEMM, 4096^3", "us", sides, 60)


def main() -> None:
    random.seed(0)
    mixed = prebuilt("mixed")
    with tempfile.TemporaryDirectory() as folder:
        time_launches(mixed, Path(folder))
    time_gemm(mixed)


if __name__ == "__main__":
    main()
