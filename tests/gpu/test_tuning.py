"""`precast tune` and `precast bench` with real kernels, some of which go wrong."""

import json
import shutil

import pytest

from harness import ROOT

KERNELS = """
@triton.jit
def gather_add(table, rows, y, n, BLOCK: tl.constexpr, FLAW: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(table + tl.load(rows + i, mask=i < n, other=0))
    if FLAW == "wrong":
        value = tl.where(i > n - 5, 0.0, value)
    if FLAW == "fault":
        value += tl.load(table + (i.to(tl.int64) << 34))
    if FLAW == "hang":
        while tl.load(rows, volatile=True) >= 0:
            value += 1
    tl.atomic_add(y + i, value, mask=(i < n) | (FLAW == "overrun"))
"""
CASES = """
import torch

def inputs(n):
    return {"table": torch.randn(50) + 9, "rows": torch.randint(50, (n,)), "y": torch.randn(n)}
"""
TABLE = """
[kernel.gather_add]
triton = "kernels.py:gather_add"
signature = "table: *const fp32, rows: *const i64, y: *fp32, n: i32"
grid = "cdiv(n, BLOCK)"
inputs = "cases.py:inputs"
examples = [{ n = 1000003 }]
search = [[
  { BLOCK = 256, FLAW = "wrong" }, { BLOCK = 256, FLAW = "fault" }, { BLOCK = 256, FLAW = "hang" },
  { BLOCK = 256, FLAW = "overrun" }, { BLOCK = 16, FLAW = "" }, { BLOCK = 512, FLAW = "" },
]]
"""


def test_only_right_candidates_are_timed(project):
    project.declare(TABLE, KERNELS).write("cases.py", CASES)
    [row] = project.json("tune", "--timeout", "2")["results"]
    assert row["setting"]["search"] == {"BLOCK": 512, "FLAW": ""}
    assert row["gain"] > 2
    [site] = json.loads((project.folder / "precast-tuning.json").read_text())["results"]
    assert [[*candidate.get("dropped", [])] for candidate in site["candidates"]] == [
        ["its results differ from the others'"],
        ["CUDA_ERROR_ILLEGAL_ADDRESS"],
        ["it was still running after 2 seconds"],
        ["it writes out of bounds"],
        [],
        [],
    ]


def test_the_tuned_example_is_right_and_has_a_report(project):
    shutil.copytree(ROOT / "examples/tuned", project.folder, dirs_exist_ok=True)
    entries = project.json("test")["entry_points"]
    assert len(entries) == 2
    for entry in entries:
        assert any(case["ok"] and not case["skipped"] for case in entry["cases"]), entry
    manifest = (project.folder / "precast.toml").read_text().splitlines()
    project.write("precast.toml", "\n".join(line for line in manifest if "M = 1" not in line))
    report = project.json("bench", "--html", "page.html")
    *matmuls, towers = report["results"]
    assert [row["sizes"]["M"] for row in matmuls] == [64, 256, 4096, 8192]
    for row in matmuls:
        assert row["flops"]["count"] == 2 * row["sizes"]["M"] * 4096**2
        assert all(row[side]["device_us"] > 0 for side in ("precast", "original", "reference"))
    assert "original" in towers
    assert sum(kernel["of_call"] for kernel in towers["kernels"]) == pytest.approx(1)
    assert (project.folder / "page.html").read_text().count("<svg") == 6
    project.tool("vendor")
    [locked] = project.json("bench", "--locked", "towers")["results"]
    assert locked["sizes"] == towers["sizes"]
    assert all(locked[side]["device_us"] > 0 for side in ("precast", "original"))
