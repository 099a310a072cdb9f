"""The keys of a `[function]`, and its C interface, on the fake drivers."""

import ctypes
import textwrap

import pytest

from harness.drivers import unpack
from harness.functions import Function
from harness.project import SCALE, X, Y, Z, run

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
TWICE = """
import torch

def twice(x, alpha):
    middle, y = torch.empty_like(x), torch.empty_like(x)
    for source, target in ((x, middle), (middle, y)):
        scale[(triton.cdiv(len(x), 128),)](source, target, alpha, len(x), 128)
    return y
"""
TWICE_TABLE = """
[function.twice]
python = "kernels.py:twice"
signature = "x: fp32[n], alpha: fp32"
returns = "y: fp32[n]"
"""


def test_the_prototype_follows_from_the_manifest_alone(project):
    project.declare("""
        [function.f]
        python = "nowhere.py:Layer"
        signature = "x: mut T[B, handle] strides(row, 1), n: i32, cu: i32[N + 1]:any, b: fp32[n]?"
        weights = "norm.weight: T[handle]"
        returns = "_, y: T[2 * B, M]?, x"
        types = { T = ["bf16"] }
        dims = { B = [1, 4], handle = 64, n = "0..9" }
    """)
    library = project.library("--no-kernels")
    tensors = (
        "void* x, int32_t n, const int32_t* cu, const float* b, const void* norm_weight, void* y"
    )
    sizes = "int64_t B, int64_t handle_, int64_t row, int64_t N, int64_t M"
    rest = f"{tensors}, {sizes}, void* workspace, size_t workspace_bytes"
    for line in (
        f"int ops_f_bf16(void* stream, {rest});",
        f"int ops_f_bf16_workspace({sizes}, size_t* bytes);",
        f"int ops_f_bf16_bind(void* stream, {rest}, ops_rt_handle** handle);",
        f"int ops_f_bf16_rebind(ops_rt_handle* handle, {rest});",
        " * @param x updated in place, bf16[B, handle] strides(row, 1)",
        " * @param cu input, i32[N + 1]",
        " * @param y output, bf16[2 * B, M], or NULL",
        " * @param B one of 1, 4",
    ):
        assert line in library.header.splitlines()
    size = ctypes.c_size_t(7)
    assert (library.f_bf16_workspace(4, 64, 64, 1, 1, ctypes.byref(size)), size.value) == (0, 0)
    assert library.f_bf16_workspace(2, 64, 64, 1, 1, ctypes.byref(size)) == 1002
    assert "B == 1 or B == 4 is false" in library.error


def test_a_module_takes_its_weights_as_inputs(project, cuda):
    module = """
        import torch

        class Inner(torch.nn.Module):
            def __init__(self, width):
                super().__init__()
                self.gain = torch.nn.Parameter(torch.ones(width, device="cuda"))
                self.register_buffer("seen", torch.zeros(width).cuda())

        class Layer(torch.nn.Module):
            def __init__(self, width, factor):
                super().__init__()
                self.inner = Inner(width)
                self.tied = self.inner.gain
                self.factor = torch.tensor(factor).item()

            def forward(self, *, block):
                assert not self.training
                scale[(1,)](self.tied, self.inner.seen, self.factor, len(self.tied), block)
    """
    table = """
        [function.f]
        python = "kernels.py:Layer"
        signature = ""
        init = { width = 24, factor = 0.5 }
        constants = { block = 32 }
        weights = "inner.gain: fp16[w], inner_seen: mut fp32[w]"
        dims = { w = [24, 32] }
    """
    ops = project.declare(table, SCALE + textwrap.dedent(module)).library()
    assert unpack(cuda.launch(ops, "f", X, Y, 24, None, 0), "QQfi") == [X, Y, 0.5, 24]
    assert ops.f(cuda.stream(), X, Y, 32, None, 0) == 1002

    project.declare(table.replace("inner.gain", "inner.gian"), SCALE + textwrap.dedent(module))
    assert "did you mean `inner_gain`?" in project.error(2)


def test_replace_reaches_a_helper_that_was_imported_by_name(project, cuda):
    project.write("helpers.py", "def offsets(x, step=1):\n    return x.cumsum(0)\n")
    source = f"""{SCALE}
import torch
from helpers import offsets

def f(x):
    y = torch.empty_like(x)
    scale[(1,)](offsets(x), y, 1.0, len(offsets(x, step=STEP)), 16)
    return y
"""
    table = """
        [function.f]
        python = "kernels.py:f"
        signature = "x: fp32[8], table: fp32[m]"
        returns = "y: fp32[8]"
        replace = { "helpers.py:offsets" = "table" }
    """
    ops = project.declare(table, source + "STEP = 1").library()
    assert unpack(cuda.launch(ops, "f", X, Y, Z, 5, None, 0), "QQfi") == [Y, Z, 1.0, 5]
    assert "again with other arguments" in project.declare(table, source + "STEP = 2").error(1)


def test_autotune_configurations_follow_the_device_and_the_manifest(project, cuda):
    source = """
        import torch

        @triton.autotune([triton.Config({"K": k}, num_stages=1) for k in (512, 64, 32)], key=[])
        @triton.jit
        def product(a, c, SMS: tl.constexpr, K: tl.constexpr):
            tile = tl.arange(0, 128)[:, None] * K + tl.arange(0, K)[None, :]
            total = tl.dot(tl.load(a + tile), tl.load(a + 128 * K + tile).T)
            tl.store(c + tl.arange(0, 128), tl.sum(total, 0) + SMS)

        def f(a):
            c = a.new_empty(128)
            count = torch.cuda.get_device_properties(0).multi_processor_count
            product[lambda meta: (meta["K"], count)](a, c, count)
            return c
    """
    table = '[function.f]\npython = "kernels.py:f"\n'
    table += 'signature = "a: fp16[n]:any"\nreturns = "c: fp16[128]:any"\n'
    project.declare(table, source, targets=["sm_80"])
    assert "it always sees 108" in project.tool("build").stderr
    grids = [cuda.launch(project.library(), "f", X, Y, 1, None, 0, device=d).grid for d in (80, 86)]
    assert grids == [[512, 108, 1], [64, 108, 1]]

    pinned = "configs = { product = { K = 32 }, prodcut = {} }\ndims = { sm_count = [72, 108] }"
    project.declare(table + pinned, source, targets=["sm_80"])
    assert "launches no autotuned kernel `prodcut`" in project.tool("build").stderr
    assert cuda.launch(project.library(), "f", X, Y, 1, None, 0, device=86).grid == [32, 72, 1]
    assert project.library().f(cuda.stream(89), X, Y, 1, None, 0) == 1002


def test_examples_are_specialised_with_more_general_levels_behind_them(project, cuda):
    source = """
        import torch

        @triton.jit
        def rows(x, y, count, width):
            lanes = tl.arange(0, 1024)
            for row in range(count):
                tl.store(y + row * width + lanes, tl.load(x + row * width + lanes), lanes < width)

        def f(x):
            y = torch.empty_like(x)
            rows[(1,)](x, y, *x.shape)
            return y
    """
    table = """
        [function.f]
        python = "kernels.py:f"
        signature = "x: fp16[m, n]"
        returns = "y: fp16[m, n]"
        dims = { m = "1..99", n = "1..1024" }
        examples = [{ m = 1, n = 512 }, { m = 32, n = 512 }]
    """
    ops = project.declare(table, source).library()
    for x, m, n, variant, misses in (
        (X, 1, 64, "example1", 0),
        (X, 16, 64, "example2", 0),
        (X, 7, 64, "aligned", 0),
        (X, 7, 65, "general", 1),
        (X + 2, 16, 64, "general", 2),
    ):
        (explained,) = project.json("explain", "ops_f", f"x={x}", f"m={m}", f"n={n}")["targets"]
        assert explained["chosen"] == f"path1/{variant}"
        launch = cuda.launch(ops, "f", x, Y, m, n, None, 0)
        assert unpack(launch, "QQi" if m == 1 else "QQii")[2:] == ([n] if m == 1 else [m, n])
        assert ops.rt_hint_miss_count(None) == misses


@pytest.mark.extended(needs=["clang++"])
def test_bound_calls_on_amd_and_on_the_wrong_device(project, cuda, hip):
    for driver, target, other in ((hip, "gfx942", "second gfx942"), (cuda, "sm_90a", 89)):
        ops = project.declare(TWICE_TABLE, SCALE + TWICE, targets=[target]).library()
        twice, stream = Function(ops, "twice"), driver.stream()
        driver.events()
        handle = twice.bind({"x": X, "alpha": 2, "y": Y, "n": 200}, stream=stream)
        first, second = (unpack(launch, "QQfi") for launch in driver.events("launch"))
        assert (first, second) == ([X, second[0], 2, 200], [first[1], Y, 2, 200])
        assert ops.twice_rebind(handle, Z, 2, Y, 100, None, 0) == ops.rt_run(handle, stream) == 0
        assert [event.kind for event in driver.events()] == ["launch", "launch", "update", "replay"]
        assert ops.rt_run(handle, driver.stream(other)) == (1003 if driver is hip else 1001)
        assert ("is not on the device that the handle was bound for" in ops.error) == (
            driver is hip
        )
        ops.rt_destroy(handle)

        project.tool("build", "--sources-only")
        for compiler in ("cc -std=c99 -x c", "clang++ -std=c++20"):
            run(*compiler.split(), *STRICT, "-c", "ops.cpp", cwd=project.out / "src/ops")
