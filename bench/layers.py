"""Times generated kernels for the layers of a language model, beside PyTorch's libraries.

The matmuls are those of Llama-8B. The last rows are limited by memory, so their peer is a copy of
as many bytes as they must move. It needs a GPU. Its arguments, such as `--tune`, are passed to
`precast generate`.
"""

import runpy
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("python", "tests")]

import torch
from scoring import building, tasks
from scoring.measuring import device_milliseconds
from scoring.report import aligned
from scoring.result import Result
from torch.nn.attention import SDPBackend, sdpa_kernel

TASK = """
import torch
import torch.nn.functional as F

class Model(torch.nn.Module):
    def forward(self, {names}):
        return {expression}

def get_inputs():
    return [torch.randn(shape, dtype=torch.{dtype}) for shape in {shapes}]

def get_init_inputs():
    return []
"""
MATMULS, ATTENTION, MEMORY = "Matmuls, over cuBLAS", "Causal attention", "Share of a copy's speed"


@dataclass
class Layer:
    group: str
    expression: str
    shapes: list[tuple[int, ...]]
    dtype: str = "bfloat16"


def layers() -> Iterator[Layer]:
    for rows in (1, 16, 64, 128, 256, 512, 2048, 8192):
        for weight in ((6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)):
            yield Layer(MATMULS, "F.linear(a, b)", [(rows, weight[1]), weight])
    causal = "F.scaled_dot_product_attention(a, b, c, is_causal=True)"
    for width in (64, 128):
        for tokens in (1024, 4096, 16384):
            yield Layer(ATTENTION, causal, [(16384 // tokens, 2048 // width, tokens, width)] * 3)
    yield Layer(MEMORY, "a.sum()", [(64 << 20,)], "float32")
    yield Layer(MEMORY, "a.softmax(1)", [(512, 128 << 10)], "float32")
    yield Layer(MEMORY, "a.t().contiguous()", [(8192, 8192)], "float32")
    shapes = [(1, 32, length, 128) for length in (1, 32768, 32768)]
    yield Layer(MEMORY, "F.scaled_dot_product_attention(a, b, c)", list(shapes))


def generate(folder: Path, number: int, layer: Layer) -> tuple[Path, Path]:
    path = folder / f"{number}_layer.py"
    path.write_text(TASK.format(names=", ".join("abc"[: len(layer.shapes)]), **vars(layer)))
    task = tasks.Task(0, number, path, "other")
    return path, building.generate(task, folder, sys.argv[1:], Result(0, path.stem, task.kind))


def with_back_end(back_end: SDPBackend, call: Callable[[], Any]) -> Any:
    with sdpa_kernel(back_end):
        return call()


def gain(layer: Layer, task_file: Path, solution: Path) -> float:
    """Returns the fastest peer's time over Precast's."""
    task = runpy.run_path(str(task_file))
    with torch.device("cuda"):
        inputs = task["get_inputs"]()
    ours = partial(runpy.run_path(str(solution))["ModelNew"](), *inputs)
    theirs = partial(task["Model"](), *inputs)
    result, expected = ours().float(), theirs().float()
    if not torch.dist(result, expected) <= 0.01 * expected.norm():
        raise SystemExit(f"error: {layer} gives a wrong result")
    peers: dict[str, Callable[[], Any]] = {"eager": theirs}
    if layer.group == ATTENTION:
        back_ends = (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION)
        peers = {each.name: partial(with_back_end, each, theirs) for each in back_ends}
    if layer.group == MEMORY:
        moved = sum(tensor.nbytes for tensor in (*inputs, ours()))
        peers = {"copy": torch.empty(moved // 8, device="cuda").normal_().clone}
    times = device_milliseconds({"precast": ours, **peers})
    return min(times[name] for name in peers) / times["precast"]


def main() -> None:
    chosen = list(layers())
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        files = list(pool.map(partial(generate, Path(folder)), range(len(chosen)), chosen))
        gains = [(layer, gain(layer, *pair)) for layer, pair in zip(chosen, files, strict=True)]
    print(torch.cuda.get_device_name())
    for group in (MATMULS, ATTENTION, MEMORY):
        own = [(layer, ratio) for layer, ratio in gains if layer.group == group]
        ratios = [ratio for _, ratio in own]
        print(f"\n{group}: {statistics.geometric_mean(ratios):.2f}, at worst {min(ratios):.2f}")
        rows = [[f"  {each.expression} of {each.shapes[:2]}", f"{r:.2f}"] for each, r in own]
        print("\n".join(aligned(rows)))


if __name__ == "__main__":
    main()
