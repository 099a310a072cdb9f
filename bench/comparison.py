"""Code that the GPU benchmarks share.

The sides of each comparison take turns in a shuffled order, and a ratio is the median over turns.
"""

import ctypes
import json
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import triton
from triton.backends.nvidia.driver import libcuda_dirs

from harness import PREBUILT, ROOT
from harness.project import run

Sides = dict[str, Callable[[], float]]
LAUNCHES_PER_TURN = 200


def compare(title: str, unit: str, sides: Sides, turns: int) -> dict[str, float]:
    """Prints and returns the ratios. The first side is the one that the others are divided by."""
    for side in sides.values():
        side()
    samples: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(turns):
        for name in random.sample(list(sides), len(sides)):
            samples[name].append(sides[name]())
    print(f"\n{title} ({turns} turns)")
    found = {}
    for name, times in samples.items():
        ratios = [a / b for a, b in zip(times, next(iter(samples.values())), strict=True)]
        low, middle, high = statistics.quantiles(ratios)
        median = statistics.median(times)
        print(f"  {name:24} {median:9.3f} {unit}  x{middle:.3f} (quartiles {low:.3f}, {high:.3f})")
        found[name] = middle
    return found


def device_timer(launch: Callable[[], object]) -> Callable[[], float]:
    """Times a graph of launches, so that the host's share is left out."""
    repeats = 20
    launch()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(repeats):
            launch()

    def replay() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / repeats * 1e3

    return replay


def host_timer(
    loop: Callable[..., int], stream: torch.cuda.Stream, *arguments: object
) -> Callable[[], float]:
    """Times a loop of launches on an idle stream."""

    def turn() -> float:
        stream.synchronize()
        start = time.perf_counter()
        status = loop(*arguments, LAUNCHES_PER_TURN)
        elapsed = time.perf_counter() - start
        assert status == 0
        return elapsed / LAUNCHES_PER_TURN * 1e6

    return turn


def compile_c(output: Path, *arguments: object) -> Path:
    library = PREBUILT / "bench"
    includes = [f"-I{library}/include", f"-I{triton.__path__[0]}/backends/nvidia/include"]
    driver = ["-l:libcuda.so.1", *(f"-L{folder}" for folder in libcuda_dirs())]
    run("cc", "-O2", *arguments, library / "lib/libbench.a", *includes, *driver, "-o", output)
    return output


def fast_cubin() -> Path:
    report = json.loads((PREBUILT / "bench/inspect.json").read_text())
    digest = report["entry_points"][0]["variants"][0]["steps"][0]["sha256"]
    return next((PREBUILT / "bench-sources").rglob(f"*.{digest[:16]}*.cubin"))


def launch_loops(folder: Path) -> ctypes.CDLL:
    """launch_loops.c, built and ready to launch."""
    signature = "*fp32:16, *fp32:16, fp32, i32:16, 1024"
    flags = ["-n", "scale", "-on", "aot_scale", "-w", "4", "-s", signature, "-g", "1, 1, 1"]
    tools = [sys.executable, "-m"]
    run(*tools, "triton.tools.compile", ROOT / "bench/kernels.py", *flags, "-o", folder / "aot")
    run(*tools, "triton.tools.link", *folder.glob("aot.*.h"), "-o", folder / "aot")
    sources = [ROOT / "bench/launch_loops.c", *folder.glob("aot*.c")]
    loops = ctypes.CDLL(str(compile_c(folder / "loops.so", "-shared", "-fPIC", *sources)))

    torch.zeros(1, device="cuda")  # makes the context current
    assert loops.load_bare(bytes(fast_cubin())) == 0
    return loops
