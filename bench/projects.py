"""Projects of many variants, for the benchmarks of building."""

import shutil
from pathlib import Path

from harness import ROOT
from harness.project import Project

SHIFT = """
@triton.jit
def shift(x, y, n, OFFSET: tl.constexpr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + offsets, tl.load(x + offsets, mask=offsets < n) + OFFSET, mask=offsets < n)
"""


def small(project: Project, variants: int) -> Project:
    """Each offset gives two variants: one with hints, and the general one."""
    table = f"""
        [kernel.shift]
        triton = "kernels.py:shift"
        signature = "x: *const fp32, y: *fp32, n: i32:16"
        specialize = [{{ OFFSET = {list(range(1, variants // 2 + 1))} }}]
        constants = {{ BLOCK = 1024 }}
        grid = "cdiv(n, BLOCK)"
    """
    return project.declare(table, SHIFT)


def matmul(project: Project) -> Project:
    table = """
        [kernel.matmul]
        triton = "kernels.py:matmul"
        signature = "a: *const T, b: *const T, c: *T, M: i32, N: i32:16, K: i32:16"
        types = { T = ["fp16", "bf16"] }
        specialize = [{ BM = [32, 64, 128] }, { BN = [64, 128] }, { BK = [32, 64] }]
        grid = "cdiv(M, BM) * cdiv(N, BN)"
    """
    return project.declare(table, (ROOT / "examples/llm/kernels.py").read_text())


def gated_delta_rule(project: Project) -> Project:
    example = ROOT / "examples/gated_delta_rule"
    shutil.copy(example / "cases.py", project.folder)
    manifest = (example / "precast.toml").read_text()
    return project.declare(manifest[manifest.index("[kernel.") :], "")


def empty(folder: Path) -> Project:
    """Returns an empty project with a cache of its own."""
    return Project(folder / "project", folder / "cache")
