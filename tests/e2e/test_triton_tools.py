"""`precast compile` and `precast link`. tests/gpu runs them beside Triton's own."""

import ctypes
import hashlib

import pytest
import triton

from harness import FAKES, ROOT
from harness.drivers import unpack
from harness.project import IMPORTS, SCALE, X, Y

pytestmark = pytest.mark.triton

CUDA_HEADERS = f"-isystem{triton.__path__[0]}/backends/nvidia/include"
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def compile_(project, signature, grid, *flags, status=0):
    common = [
        "kernels.py",
        "-n",
        "k",
        "-on",
        "scale",
        "-o",
        "aot/scale",
        "-s",
        signature,
        "-g",
        grid,
    ]
    return project.tool("compile", *common, *(flags or ["-t", "cuda:90:32"]), status=status)


def link(project, status=0):
    headers = sorted(project.folder.glob("aot/*.h"), key=lambda path: path.stat().st_mtime_ns)
    return project.tool("link", *headers, "-o", "aot/kernel", status=status)


def load(project):
    sources = project.folder.glob("aot/*.c")
    project.run("cc", *STRICT, *sources, CUDA_HEADERS, "-shared", "-fPIC", "-o", "aot.so")
    return ctypes.CDLL(str(project.folder / "aot.so"))


def launch(cuda, function, *values):
    cuda.events()
    assert function(ctypes.c_void_p(cuda.stream()), *values) == 0
    return cuda.events("launch")[0]


def test_an_existing_caller_builds_unchanged(project):
    project.write("kernels.py", IMPORTS + SCALE.replace("def scale", "def k"))
    compile_(project, "*fp32:16, *fp32:16, fp32, i32, 128", "(n + 127) / 128, 1, 1")
    compile_(
        project, "*fp32, *fp32, fp32, i32, 256", "(n + 255) / 256, 1, 1", "-ns", "2", "-w", "4"
    )
    link(project)
    tag = hashlib.sha256(b"*fp32:16 *fp32:16 fp32 i32 128 warps1xstages3").hexdigest()[:8]
    assert (project.folder / f"aot/scale.{tag}_0d1d234.c").exists()
    header = (project.folder / "aot/kernel.h").read_text()
    parameters = "CUstream stream, CUdeviceptr x, CUdeviceptr y, double alpha, int32_t n"
    assert f"CUresult scale({parameters}, int algo_id);" in header
    assert f"CUresult scale_256_warps4xstages2({parameters});" in header

    sources = [*project.folder.glob("aot/*.c"), ROOT / "tests/kernels/aot_caller.c"]
    project.run(
        "cc", *STRICT, *sources, CUDA_HEADERS, "-Iaot", FAKES / "libcuda.so.1", "-o", "main"
    )
    result = project.run("./main", env={"LD_LIBRARY_PATH": FAKES, "PRECAST_LOG": 2})
    assert result.stdout.startswith("2 algorithms\n")
    assert result.stderr.count("alpha=2.5, n=1000): variant default") == 3


def test_values_hints_and_grids_arrive_correctly(project, cuda):
    kernel = (
        "@triton.jit\ndef k(x, B: tl.constexpr, a, h, flag, stride, n):\n    tl.store(x, a + h)\n"
    )
    project.write("kernels.py", IMPORTS + kernel)
    for hints, grid_z in (("i32:1, i32:16", 1), ("i32, i32:16", 2)):
        grid = f"(n + B - 1) / B, 5 + -7 / 2, {grid_z}"
        compile_(project, f"*fp32:16, 8, fp32, fp16, i1, {hints}", grid)
    link(project)
    aot = load(project)

    def call(function, x, stride, n, *rest):
        reals = ctypes.c_double(2.5), ctypes.c_double(0.375)
        return launch(cuda, function, ctypes.c_uint64(x), *reals, 1, stride, n, *rest)

    folded = call(aot.scale_default, X, 1, 32)
    assert (unpack(folded, "Qfe?i"), folded.grid) == ([X, 2.5, 0.375, True, 32], [4, 2, 1])
    assert call(aot.scale_default, X, 2, 32).grid == [4, 2, 2]
    # No specialisation fits. Triton's launcher would give up here.
    assert unpack(call(aot.scale, Y + 4, 2, 33, 1), "Qfe?ii") == [Y + 4, 2.5, 0.375, True, 2, 33]

    assert aot.scale_get_num_algos() == 2
    zeros = (ctypes.c_uint64(X), ctypes.c_double(), ctypes.c_double(), 0, 1)
    assert aot.scale(ctypes.c_void_p(cuda.stream()), *zeros, 0, 0) == 0
    assert aot.scale(ctypes.c_void_p(cuda.stream()), *zeros, 8, 2) == 1
    assert aot.scale(ctypes.c_void_p(cuda.stream(80)), *zeros, 8, 0) == 209
    assert cuda.events("launch") == []


def test_mistakes_are_named(project):
    project.write("kernels.py", IMPORTS + SCALE.replace("def scale", "def k"))
    for signature, grid, complaint in [
        ("*fp32, *fp32, fp32, i32, 128, 1", "1, 1, 1", "`k` has only 5 parameters"),
        ("*fp32, *fp32, fp32, i32", "1, 1, 1", "parameter `BLOCK` of `k` has no value"),
        ("*fp32, *fp23, fp32, i32, 128", "1, 1, 1", "did you mean `fp32`?"),
        ("*fp32, *fp32, fp32, i32, 128", 'system("ls"), 1, 1', "unknown function `system`"),
    ]:
        assert complaint in compile_(project, signature, grid, status=2).stderr

    compile_(project, "*fp32, *fp32, fp32, i32, 128", "1, 1, 1")
    compile_(project, "*fp16, *fp16, fp32, i32, 128", "1, 1, 1")
    assert "other types than an earlier header" in link(project, status=2).stderr
    theirs = project.write("theirs.h", "// tt-linker: k_0_0:int n:_warps1xstages3\n")
    assert (
        "made by triton.tools.compile" in project.tool("link", theirs, "-o", "k", status=2).stderr
    )


def test_with_no_target_it_builds_for_all_that_can_take_the_kernel(project):
    project.write(
        "kernels.py", IMPORTS + "@triton.jit\ndef k(x):\n    tl.store(x, tl.load(x + 1))\n"
    )
    warnings = compile_(project, "*fp8e4nv", "1, 1, 1", "-w", "1").stderr
    assert [target for target in ("sm_80", "sm_86", "sm_89") if target in warnings] == [
        "sm_80",
        "sm_86",
    ]
