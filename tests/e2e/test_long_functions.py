"""Functions of many launches, whose steps are tables. See also bench/launches.py."""

import ctypes
import re
import struct
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from harness import FAKES, long_functions
from harness.drivers import unpack
from harness.library import Library
from harness.project import Project, X, Y, run
from harness.reports import passed_entry_points

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("long functions")]

STRICT = "-Wall -Wextra -Wshadow -Wconversion -Wpedantic -Werror"
WORKSPACE, ROOMY = 1 << 32, 1 << 39
STEPS = ("launch", "fill", "copy")

# `padding` launches at the end make it long, and change nothing before them.
AWKWARD = """
import torch
from triton.tools.tensor_descriptor import TensorDescriptor

@triton.jit
def scalars(p, half: tl.float16, brain: tl.bfloat16, double: tl.float64, single,
            narrow: tl.int8, wide: tl.int64, flag):
    tl.store(p, half + brain + double + single + narrow + wide, mask=flag)

@triton.jit
def tile(source, out):
    tl.store(out, tl.sum(source.load([0, 0])))

@triton.jit
def pad(out):
    tl.store(out, 1.0)

def awkward(x, spare, alpha, k, padding):
    n = len(x)
    a, b = x.new_full((n, 16), 1.5), x.new_zeros((2 * n + 1, 16), dtype=torch.float16)
    y = x.clone()
    scalars[(n, k)](a.view(-1)[n:], alpha / 3, alpha * n, -alpha, alpha + k, k - 9, n << 33, True)
    tile[(n,)](TensorDescriptor(a, [n + 1, 16], [16, 1], [8, 16]), y)
    tile[(1,)](TensorDescriptor(b, [k + 1, 16], [16, 1], [8, 16]), spare)
    scalars[(1,)](y, 1.0, 2.0, 3.0, 4.0, 5, (k + 1) * n << 45, False)
    for _ in range(padding):
        pad[(1,)](spare)
    return y
"""
AWKWARD_TABLE = """
[function.{}]
python = "kernels.py:awkward"
signature = "x: fp32[n, 16]:any, spare: mut fp32[4]:any, alpha: fp32, k: i32"
returns = "y: fp32[n, 16]:any"
constants = {{ padding = {} }}
dims = {{ n = "0..100000", k = "0..100000" }}
"""


def workspace_bytes(ops, query, n):
    size = ctypes.c_size_t()
    assert getattr(ops, query)(n, ctypes.byref(size)) == 0, ops.error
    return size.value


def bind(ops, name, stream, *values):
    handle = ctypes.c_void_p()
    ops.run(f"{name}_bind", *values, ctypes.byref(handle), stream=stream)
    return handle


def code_outside_tables(folder):
    """Returns the source without its tables, and with every number made the same."""
    source = (folder / "src/ops/ops.cpp").read_text()
    tables = re.compile(r"^ *static const .*\[\] = \{\n(?:.*,\n)* *\};\n", re.MULTILINE)
    return re.sub(r"[0-9a-f]{24}|\d+", "0", tables.sub("", source))


@pytest.mark.extended(needs=["clang"])
@pytest.mark.parametrize("target", ["sm_90a", "gfx942"])
def test_a_table_does_what_written_out_code_does(project, cuda, hip, target):
    driver = hip if target == "gfx942" else cuda
    tables = AWKWARD_TABLE.format("short", 0) + AWKWARD_TABLE.format("long", 20)
    project.env["CXXFLAGS"] = STRICT
    project.declare(tables, AWKWARD, targets=[target]).tool("build")
    project.tool("build", "--sources-only", "--out", "sources")
    source = (project.folder / "sources/src/ops/ops.cpp").read_text()
    assert "rt_run_table" in source
    assert "rt_launch" in source
    stream = driver.stream()

    def outcomes(name):
        ops = Library(project.out, "ops")
        workspaces = ((WORKSPACE, ROOMY), (WORKSPACE, 256), (WORKSPACE + 16, ROOMY))
        for n, k, workspace in product((0, 1, 77, 100000), (0, 3, 137, 70000), workspaces):
            values = (X, Y, 0.1 - k, k, 1 << 30, n, *workspace)
            driver.events()
            status = getattr(ops, name)(stream, *values)
            events = driver.events(*STEPS, "tensor_map")
            assert status == 0 or events == []
            assert getattr(ops, f"{name}_supported")(stream, *values) == status
            error = ops.error.partition("): ")[2] if status else ""
            yield status, error, [e for e in events if getattr(e, "function", "") != "pad"]

    expected = list(outcomes("short"))
    assert list(outcomes("long")) == expected
    errors = "\n".join(error for _, error, _ in expected)
    for cause in ("narrow (k - 9) is 128", "grid y (k) is 70000", "overflows", "workspace_bytes"):
        assert cause in errors
    assert {event.kind for _, _, events in expected for event in events} >= set(STEPS)

    for compiler in ("cc", "clang"):
        flags = ["-std=c99", "-x", "c", *STRICT.split(), "-fsyntax-only"]
        run(compiler, *flags, "ops.cpp", cwd=project.folder / "sources/src/ops")


def test_only_tables_grow_with_the_launches(project):
    shapes = ["alive", "branches", "formulas", "transfers", "descriptors"]
    codes = []
    for launches in (80, 160):
        long_functions.declare(project, launches, shapes).tool("build", "--sources-only")
        codes.append(code_outside_tables(project.out))
    assert len(codes[0]) == len(codes[1])


@pytest.fixture(scope="module")
def long_project(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("long"), cache)
    tables = long_functions.table_of("residual", 2000) + long_functions.table_of("weights", 1000)
    long_functions.declare(project, 0, [], more_tables=tables).tool("build")
    return project


def check_residual(launches, n, x, y, workspace_size):
    """Follows each value from the launch that writes it to those that read it."""
    assert len(launches) == 2000
    writers = {(x, x + 64 * n): -1}
    for step, launch in enumerate(launches):
        a, b, out, share, a_count, count = unpack(launch, "QQQfii")
        layer = step - step % 4
        sources = [(layer - 1,) * 2, (layer - 1,) * 2, (layer, layer + 1), (layer - 1, layer + 2)]
        found = {start: writer for (start, _), writer in writers.items()}
        assert (found[a], found[b]) == sources[step % 4]
        assert (a_count, count) == [(16 * n, 64 * n), (64 * n, 16 * n), (16 * n, 16 * n)][
            max(step % 4 - 1, 0)
        ]
        assert struct.pack("f", share) == struct.pack("f", 1 / (step + 2))
        assert launch.grid == [-(-count // 256), 1, 1]
        end = out + 4 * count
        assert out == y if step == 1999 else WORKSPACE <= out < end <= WORKSPACE + workspace_size
        writers = {(s, e): w for (s, e), w in writers.items() if e <= out or end <= s}
        assert {a, b} <= {start for start, _ in writers}
        writers[out, end] = step


def test_2000_launches_are_made_plain_bound_and_rebound(long_project, cuda):
    ops, stream = Library(long_project.out, "ops"), cuda.stream()
    size = workspace_bytes(ops, "residual_workspace", 100)
    assert size == workspace_bytes(ops, "residual_workspace_max", 100)
    assert size <= (4 + 4 + 1 + 1 + 1) * 64 * 100
    cuda.events()
    ops.run("residual", X, Y, 100, WORKSPACE, size, stream=stream)
    check_residual(cuda.events("launch"), 100, X, Y, size)

    handle = bind(ops, "residual", stream, X, Y, 100, WORKSPACE, size)
    *launches, graph = cuda.events("launch", "instantiate")
    check_residual(launches, 100, X, Y, size)
    # In each layer two launches run in parallel, except those that start a window of 256 steps.
    for layer in range(0, 2000, 4):
        before = [layer] if layer else []
        if layer % 256 or layer == 0:
            assert graph.parents[layer : layer + 3] == [before, before, [layer + 2, layer + 1]]

    assert ops.residual_rebind(handle, Y + 4, X, 7, WORKSPACE, size) == 0
    *launches, update = cuda.events("launch", "update")
    assert update.kind == "update"
    check_residual(launches, 7, Y + 4, X, size)
    ops.rt_destroy(handle)

    assert ops.residual(stream, X, Y, 100, WORKSPACE, size - 1) == 1003
    assert f"workspace_bytes is {size - 1}, and may be at least {size}" in ops.error
    assert cuda.events(*STEPS) == []
    ops.run("residual", X, Y, 100, None, 0, stream=stream)
    allocation, _ = cuda.events("allocate", "free")
    assert allocation.bytes == size


def test_threads_do_not_share_their_values(long_project, cuda):
    ops, stream = Library(long_project.out, "ops"), cuda.stream()
    sizes = {n: workspace_bytes(ops, "residual_workspace", n) for n in range(1, 9)}

    def asks(n):
        size = sizes[n]
        return {
            ops.residual_supported(stream, X, Y, n, WORKSPACE, size - turn % 2) - 1003 * (turn % 2)
            for turn in range(300)
        }

    with ThreadPoolExecutor(len(sizes)) as pool:
        assert list(pool.map(asks, sizes)) == [{0}] * len(sizes)


def test_a_long_call_needs_little_stack_and_allocates_only_the_first_time(long_project):
    source = r"""
    #include <pthread.h>
    #include <stdio.h>
    #include "ops.h"
    static int count;
    void* __real_malloc(size_t);
    void* __wrap_malloc(size_t bytes) { ++count; return __real_malloc(bytes); }
    static int call(void) {
      count = 0;
      return ops_residual(NULL, (float*)16, (float*)32, 1, (void*)256, 1 << 20) ? -1 : count > 0;
    }
    static void* call_again(void* unused) { printf("%d ", call()); return unused; }
    int main(void) {
      pthread_attr_t small;
      pthread_t thread;
      printf("%d ", call());
      pthread_attr_init(&small);
      if (pthread_attr_setstacksize(&small, 32 << 10)) return 1;
      return pthread_create(&thread, &small, call_again, NULL) || pthread_join(thread, NULL);
    }
    """
    long_project.write("main.c", source)
    libraries = ["build/lib/libops.a", "-lpthread", "-Wl,--wrap=malloc"]
    long_project.run("cc", "main.c", "-Ibuild/include", *libraries, "-o", "main")
    assert long_project.run("./main", env={"LD_LIBRARY_PATH": FAKES}).stdout == "1 0 "


def test_each_of_1000_weights_is_tested_for_its_hint_and_passed(long_project, cuda):
    ops, stream = Library(long_project.out, "ops"), cuda.stream()
    weights = [(1 << 20) + 64 * index for index in range(1000)]
    for misses, shift in enumerate((0, 4)):
        weights[876] += shift
        cuda.events()
        ops.run("weights", X, *weights, Y, 3, WORKSPACE, ROOMY, stream=stream)
        assert [unpack(launch, "QQQfii")[1] for launch in cuda.events("launch")] == weights
        assert ops.rt_hint_miss_count(b"ops_weights") == misses
    assert ops.rt_last_missed_hint(b"ops_weights") == b"aligned(w_876, 16)"
    assert ops.weights(stream, X, *weights, Y, -3, WORKSPACE, ROOMY) == 1003
    assert ops.error.endswith(
        "..., n=-3): invalid argument: the size n is -3, and may be at least 0"
    )
    ops.rt_destroy(bind(ops, "weights", stream, X, *weights, Y, 3, WORKSPACE, ROOMY))
    assert [unpack(launch, "QQQfii")[1] for launch in cuda.events("launch")] == weights


def test_a_long_function_is_inspected_explained_and_vendored(long_project):
    variants = long_project.variants()
    assert [len(variant["steps"]) for variant in variants] == [2000, 2000, 1000, 1000]
    assert "aligned(w_998, 16) and aligned(w_999, 16)" in variants[2]["guard"]
    [verdict] = long_project.json("explain", "weights", "n=32", "w_999=4")["targets"]
    assert verdict["candidates"][0]["reason"] == "aligned(w_999, 16) is false (w_999=0x4)"
    assert verdict["grids"] == ["2, 1, 1"] * 1000
    long_project.tool("vendor")
    assert long_project.json("check")["ok"]


def test_many_parameters_that_overlap_keep_a_bound_call_in_order(project, cuda):
    project.env["CXXFLAGS"] = STRICT
    names = [f"p{index}" for index in range(70)]
    ops = project.declare(
        f"""
        [function.marks]
        python = "kernels.py:marks"
        signature = "{", ".join(f"{name}: mut fp32[n]" for name in names)}"
        """,
        f"""
        @triton.jit
        def mark(out):
            tl.store(out, 1.0)

        def marks({", ".join(names)}):
            for each in ({", ".join(names)}):
                mark[(1,)](each)
        """,
    ).library()
    addresses = [X + 64 * index for index in range(70)]
    for n, parents in ((16, [[]] * 70), (17, [[]] + [[node] for node in range(1, 70)])):
        cuda.events()
        ops.rt_destroy(bind(ops, "marks", cuda.stream(), *addresses, n, None, 0))
        [graph] = cuda.events("instantiate")
        assert graph.parents == parents


def test_a_long_function_needs_no_kernel(project, cuda):
    project.env["CXXFLAGS"] = STRICT
    ops = project.declare(
        """
        [function.fills]
        python = "kernels.py:fills"
        signature = "out: mut i32[40, n]"
        """,
        """
        def fills(out):
            for row in range(40):
                out[row].fill_(row + 1)
        """,
    ).library()
    cuda.events()
    ops.run("fills", X, 3, None, 0, stream=cuda.stream())
    fills = [(fill.address, fill.bytes, fill.value) for fill in cuda.events("fill")]
    assert fills == [(X + 12 * row, 12, row + 1) for row in range(40)]


def test_launches_of_one_binary_move_to_their_next_configuration_together(cold_project):
    built = cold_project.declare(
        """
        [function.marks]
        python = "kernels.py:marks"
        signature = "out: mut fp32[64]:any"
        """,
        """
        @triton.autotune([triton.Config({"BLOCK": size}) for size in (128, 64, 32)], key=[])
        @triton.jit
        def mark(out, MOST: tl.constexpr, BLOCK: tl.constexpr):
            tl.static_assert(BLOCK <= MOST)
            tl.store(out + tl.arange(0, BLOCK), 1.0)

        def marks(out):
            for most in (64, 128, 32) * 8:
                mark[(1,)](out, most)
        """,
    ).tool("build", "--sources-only", "--verbose")
    assert built.stderr.count("tracing marks") == 4
    [variant] = cold_project.variants()
    blocks = [re.search(r"BLOCK=(\d+)", step["settings"])[1] for step in variant["steps"]]
    assert blocks == ["64", "128", "32"] * 8


def test_the_numbers_of_long_functions(project):
    alive = long_functions.table_of("alive", 68, most_rows=20)
    long_functions.declare(project, 18, ["transfers", "descriptors"], 20, more_tables=alive)
    report = project.json("test", "--device", "cpu")
    assert passed_entry_points(report) == ["ops_alive", "ops_descriptors", "ops_transfers"]
