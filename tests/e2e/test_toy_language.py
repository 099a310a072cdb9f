"""A new language is one folder on each side, and one line in each registry."""

import shutil
import struct

import pytest

from harness import BUILD, ROOT
from harness.library import Library
from harness.project import SCALE, X, Y

TOY = ROOT / "tests/toy_language"
KERNELS = (
    SCALE
    + """
import toy
import torch

add, multiply, divide = toy.Kernel("add"), toy.Kernel("mul"), toy.Kernel("div")

def mixed(x, bias):
    n = x.numel()
    shifted, scaled, y = (torch.empty_like(x) for _ in range(3))
    add(x, shifted, bias, n)
    scale[(triton.cdiv(n, 64),)](shifted, scaled, 3.0, n, BLOCK=64)
    multiply(scaled, y, 0.5, n)
    return y

def overwrites(x):
    add(x, x, 1.0, x.numel())
"""
)
KERNEL_TABLE = """
[kernel.add]
toy = "kernels.py:add"
signature = "x: *const fp32, y: *fp32, value: fp32, n: i32"
"""
FUNCTION_TABLE = """
[function.mixed]
python = "kernels.py:mixed"
signature = "x: fp32[N], bias: fp32"
returns = "y: fp32[N]"
dims = { N = "1..100000" }
"""


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("toy")
    shutil.copytree(BUILD / "share/precast", prefix / "share/precast")
    (prefix / "bin").mkdir()
    shutil.copy(BUILD / "bin/precast_with_toy", prefix / "bin/precast")
    languages = prefix / "share/precast/python/precast/languages"
    shutil.copytree(TOY / "python", languages / "toy")
    registry = languages / "registry.py"
    registry.write_text(registry.read_text().replace('"tilelang",\n', '"tilelang",\n    "toy",\n'))
    return prefix / "bin/precast"


def declare(project, tables):
    project.declare(tables, KERNELS)
    shutil.copy(TOY / "site/toy.py", project.folder)


def values_of(launch):
    x, y, value, n = (bytes.fromhex(parameter) for parameter in launch.arguments)
    return struct.unpack("<QQfi", x + y + value + n)


def test_a_toy_kernel_is_launched_alone_and_between_triton_kernels(tool, project, cuda):
    declare(project, KERNEL_TABLE + FUNCTION_TABLE)
    project.run(tool, "build")
    library = Library(project.out, "ops")

    launch = cuda.launch(library, "add", X, Y, 1.5, 1000)
    assert (launch.function, launch.grid, launch.threads) == ("toy", [8, 1, 1], 128)
    assert values_of(launch) == (X, Y, 1.5, 1000)

    workspace = 0x1000000
    library.run("mixed", X, 2.5, Y, 320, workspace, 1 << 20, stream=cuda.stream())
    first, second, third = cuda.events("launch")
    assert [each.function for each in (first, second, third)] == ["toy", "scale", "toy"]
    assert [each.grid[0] for each in (first, second, third)] == [3, 5, 3]
    shifted, scaled = (int.from_bytes(bytes.fromhex(p), "little") for p in second.arguments[:2])
    assert values_of(first) == (X, shifted, 2.5, 320)
    assert values_of(third) == (scaled, Y, 0.5, 320)
    assert first.sha256 == launch.sha256 != third.sha256


def test_a_toy_kernel_gets_the_checks_and_errors_of_every_language(tool, project):
    overwrites = '[function.f]\npython = "kernels.py:overwrites"\nsignature = "x: fp32[8]"\n'
    writes_const = KERNEL_TABLE.replace("y: *fp32", "y: *const fp32")
    unknown = KERNEL_TABLE.replace("add", "divide")
    declare(project, overwrites + writes_const + unknown)
    report = project.run(tool, "build", status=1).stderr
    assert "`add` writes to the input `x` (a store)" in report
    assert "kernel `add` writes to `y` (a store), which is declared `*const`" in report
    assert "kernel `divide`: the toy language has no `div`" in report


def test_the_ordinary_tool_does_not_know_it(project):
    declare(project, KERNEL_TABLE)
    assert "`toy`" in project.error(2)
