"""cuTile kernels, as the fake driver sees their launches. tests/gpu checks their numbers."""

import json
import shutil
import struct
from importlib.util import find_spec

import pytest

from harness import FAKES
from harness.examples import with_example
from harness.library import Library
from harness.project import Project, X, Y, Z

pytestmark = [
    pytest.mark.skipif(
        not (find_spec("cuda") and find_spec("cuda.tile")), reason="cuTile is not installed"
    ),
    pytest.mark.xdist_group("cutile"),
]
needs_tileiras = pytest.mark.extended(needs=["tileiras"])
INVALID = 1003


@pytest.fixture(scope="module")
def vendored(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("cutile"), cache)
    with_example(project, "cutile", ["cutile_matmul"])
    project.tool("vendor", "-j1")
    return project


@pytest.fixture(scope="module")
def library(vendored):
    vendored.tool("build", "--locked", env={"PRECAST_PYTHON": "/no/python"})
    return Library(vendored.out, "cutile")


def values(launch, layout):
    assert len(launch.arguments) == len(layout)
    return struct.unpack("<" + layout, bytes.fromhex("".join(launch.arguments)))


@needs_tileiras
def test_an_array_is_a_pointer_then_sizes_then_strides(library, cuda):
    launch = cuda.launch(library, "cutile_matmul", X, Y, Z, 100, 144, 80)
    assert values(launch, "Qiiii" * 3) == (
        *(X, 100, 80, 80, 1),
        *(Y, 80, 144, 144, 1),
        *(Z, 100, 144, 144, 1),
    )
    # The driver takes the block and the shared memory from the binary.
    assert (launch.grid, launch.threads, launch.shared_bytes) == ([2, 3, 1], 1, 0)


@needs_tileiras
def test_a_call_that_misses_a_hint_takes_the_general_binary(library, cuda):
    def binary(a, k):
        return cuda.launch(library, "cutile_matmul", a, Y, Z, 100, 144, k).sha256

    assert binary(X, 80) == binary(X + 16, 96) != binary(X + 2, 80) == binary(X, 81)


@needs_tileiras
def test_scalars_strides_and_optional_arrays(library, cuda):
    launch = cuda.launch(library, "scale", X, Y, 2.5, True, Z, 600, 3)
    assert values(launch, "QiiQiif?Qii") == (X, 600, 3, Y, 600, 1, 2.5, True, Z, 600, 1)
    # With `num_ctas`, the grid still counts tile blocks, and the launch names no cluster.
    assert (launch.grid, launch.attributes) == ([3, 1, 1], {})
    launch = cuda.launch(library, "scale", X, Y, 2.5, False, None, 600, 0)
    assert values(launch, "QiiQiif?") == (X, 600, 0, Y, 600, 1, 2.5, False)
    assert library.scale(cuda.stream(), X, Y, 2.5, False, None, 600, -1) == INVALID
    assert "x's stride 0" in library.error


@needs_tileiras
def test_a_function_has_a_binary_for_each_captured_or_static_size(library, cuda):
    def launches(count):
        cuda.events()
        library.run("chain", X, Y, 2**40, count, Z, 4096, stream=cuda.stream())
        return cuda.events("launch")

    first, second = launches(20)
    assert values(first, "QiiQii") == (X, 20, 1, Z, 20, 1)
    assert values(second, "QiiQiiQqqq") == (Z, 20, 1, X, 20, 1, Y, 20, 1, 2**40)
    assert len({launch.sha256 for launch in (first, second, *launches(30))}) == 4


@needs_tileiras
def test_the_cpu_cannot_test_them(vendored):
    report = vendored.tool(
        "test", "cutile_matmul", "--device", "cpu", "--target", "sm_90a", "--locked"
    )
    assert "needs a GPU" in report.stdout


@needs_tileiras
def test_tuning_searches_constants_and_options(vendored, project, cuda):
    shutil.copy(vendored.folder / "kernels.py", project.folder)
    manifest = (vendored.folder / "precast.toml").read_text()
    manifest = manifest[: manifest.index("[kernel.cutile_mat")].replace("[20, 30]", "20")
    manifest = manifest.replace(":any?", ":any").replace(
        "constants = { TILE = 256 }",
        "search = [[{ TILE = 16, occupancy = 1 }, { TILE = 1024, occupancy = 2 }]]\n"
        'inputs = "cases.py:inputs"\nexamples = [{ n = 65536, step = 1 }]',
    )
    project.write("precast.toml", manifest)
    project.write(
        "cases.py",
        "import torch\ndef inputs(n): return {name: torch.ones(n) for name in ('x', 'y', 'bias')}",
    )
    project.tool("tune", env={"LD_LIBRARY_PATH": FAKES})
    sites = json.loads((project.folder / "precast-tuning.json").read_text())["results"]
    assert [len(site["candidates"]) for site in sites] == [2, 2]
    # The fake driver's clock favours few blocks.
    launch = cuda.launch(project.library(), "scale", X, Y, 1.0, False, Z, 65536, 1)
    assert launch.grid == [64, 1, 1]


KERNELS = """
import cuda.tile as ct

@ct.kernel
def fill(x, TILE: ct.Constant[int]):
    ct.store(x, (0,), ct.zeros((TILE,), ct.float32))

def launcher(x):
    pass
"""
TABLE = """
[kernel.NAME]
cutile = "kernels.py:fill"
signature = "x: *fp32:any, n: i32"
bind.x = { array = "x", shape = "n" }
constants = { TILE = 16 }
grid = 1
"""


def errors_for(project, changes, status, **options):
    tables = [
        TABLE.replace("NAME", f"k{index}").replace(*change) for index, change in enumerate(changes)
    ]
    return project.declare("".join(tables), KERNELS, **options).error(status)


def test_a_wrong_table_is_explained(project):
    mistakes = {
        (
            '{ array = "x", shape = "n" }',
            '"x + n"',
        ): "cuTile takes an array for `x`, with its shape",
        ('array = "x"', 'array = "n"'): "`array` takes a pointer of the signature",
        (
            'shape = "n"',
            'shape = "n / 2"',
        ): "the shape and the strides of an array must be integers",
        ("constants = { TILE = 16 }", 'bind.TILE = "n"'): "`TILE` is a ct.Constant, and this is",
        ("constants = { TILE = 16 }", ""): "parameter `TILE` of `fill` has no value",
        ("grid = 1", "grid = 1\noptions = { ocupancy = 2 }"): "cuTile has no option `ocupancy`",
        (":fill", ":launcher"): "`launcher` is not a @ct.kernel function",
    }
    errors = errors_for(project, mistakes, 2)
    assert [message for message in mistakes.values() if message not in errors] == []
    assert "cannot make the PTX" in errors_for(project, [("", "")], 2, targets=["compute_80"])
    strides = ('shape = "n"', 'shape = "n", strides = "1, 1"')
    assert "`strides` has 2 dimensions, but `shape` has 1" in errors_for(project, [strides], 2)


@needs_tileiras
def test_a_wrong_kernel_is_explained(project):
    errors = errors_for(project, [("TILE = 16", "TILE = 3"), ("*fp32", "*const fp32")], 1)
    assert "kernels.py:8:23: error: kernel `k0`" in errors
    assert "not a power of two" in errors
    assert "kernel `k1` writes to `x` (store), which is declared `*const`" in errors


def test_doctor_and_build_say_how_to_get_the_compiler(project):
    path = {"PATH": "/usr/bin:/bin"}
    checks = {check["name"]: check for check in project.json("doctor", env=path)["checks"]}
    assert checks["cuda-tile"]["is_present"]
    if checks["tileiras"]["is_present"]:
        pytest.skip("this machine's CUDA toolkit has tileiras")
    assert not checks["tileiras"]["is_required"]
    assert "cuda-toolkit[tileiras" in checks["tileiras"]["hint"]
    project.declare(TABLE, KERNELS)
    errors = project.tool("build", status=3, env=path).stderr
    assert "cuTile kernels need NVIDIA's compiler tileiras" in errors
