"""`[operator]`: a compiled operator as a Python function, a kernel or a callback."""

import ctypes
import json

import pytest

from harness import DEVICE
from harness.drivers import unpack
from harness.project import SCALE, Project, X, Y, run

SOURCE = """
import torch

# The tracer sees no Python kernel for these, as it would not for an extension's.
library = torch.library.Library("mine", "DEF")
library.define("times(Tensor(a!) y, Tensor x, float alpha, Tensor? bias=None) -> ()")
library.define("row_sums(Tensor x, int first, Tensor? bias, str mode='all') -> Tensor")
library.define("negate(Tensor(a!) y, Tensor x) -> ()")
for key in ("CPU", "CUDA"):
    library.impl("times", lambda y, x, alpha, bias=None: y.copy_(alpha * x).shape and None, key)
    library.impl("row_sums", lambda x, first, bias, mode="all": x[:, first:].sum(1), key)
torch.library._impls.clear()

def negate(y, x):
    scale[(triton.cdiv(len(x), 128),)](x, y, -1.0, len(x), 128)

def chain(x, repeats=1):
    sums = torch.ops.mine.row_sums(x, x.shape[1] // 2, None)
    for _ in range(repeats):
        middle, result = torch.empty_like(sums), torch.empty_like(sums)
        torch.ops.mine.times.default(middle, sums, alpha=1.25)
        negate(result, middle)
        sums = result
    return sums

def mapped(x):
    y = torch.empty_like(x)
    torch.ops.mine.negate(y, x)
    return y

def product(x, w):
    return (2 * x) @ w + 1
"""
OPERATORS = """
[operator.row_sums]
op = "mine::row_sums"
callback = true
signature = "x: fp32[rows, cols] strides(row, 1), first: i32, bias: fp32[rows]?"
returns = "sums: fp32[rows]"

[operator.times]
op = "mine::times"
kernel = "scale"
signature = "y: mut fp32[n], x: fp32[n], alpha: fp32"

[kernel.scale]
triton = "kernels.py:scale"
signature = "x: *const fp32, y: *fp32, alpha: fp32, n: i32"
constants = { BLOCK = 64 }
grid = "cdiv(n, BLOCK)"
requires = "n != 13"
"""
CHAIN = """
[function.{}]
python = "kernels.py:chain"
signature = "x: fp32[B, N]"
returns = "y: fp32[B]"
dims = {{ B = "1..4096", N = "1..512" }}
constants = {{ repeats = {} }}
"""
OTHERS = """
[function.mapped]
python = "kernels.py:mapped"
signature = "x: fp32[N]"
returns = "y: fp32[N]"
reference = "kernels.py:negated"

[operator.negate]
op = "mine::negate"
python = "kernels.py:negate"

[function.product]
python = "kernels.py:product"
signature = "x: fp32[M, 8], w: fp32[8, 4]"
returns = "y: fp32[M, 4]"
dims = { M = "1..64" }
fuse = true

[operator.gemm]
op = "aten::mm"
callback = true
signature = "self: fp32[m, k], mat2: fp32[k, n]"
returns = "c: fp32[m, n]"
"""
# The steps of the long one are a table, and those of the short one are written out.
CHAINS = {"short": 1, "long": 9}
ROW_SUMS = ctypes.CFUNCTYPE(
    ctypes.c_int,
    *[ctypes.c_void_p] * 3,
    ctypes.c_int32,
    *[ctypes.c_void_p] * 2,
    *[ctypes.c_int64] * 3,
)
WORKSPACE = (0x100000, 1 << 20)
pytestmark = pytest.mark.xdist_group("operators")


@pytest.fixture(scope="module")
def built(tmp_path_factory, cache):
    tables = OPERATORS + OTHERS + "".join(CHAIN.format(*each) for each in CHAINS.items())
    source = SCALE + SOURCE + "\ndef negated(x):\n    return -x\n"
    return Project(tmp_path_factory.mktemp("operators"), cache).declare(tables, source)


@pytest.fixture
def library(built, cuda):
    return built.library()


def test_the_library_computes_what_the_operators_do(built):
    names = [*CHAINS, "mapped", "product"]
    report = json.loads(built.tool("test", "--device", DEVICE, "--quick", "--json", *names).stdout)
    cases = {each["symbol"]: each["cases"] for each in report["entry_points"]}
    for name in names:
        assert cases[f"ops_{name}"]
        assert all(case["ok"] and not case.get("skipped") for case in cases[f"ops_{name}"])


@pytest.mark.parametrize("name", CHAINS)
def test_a_callback_is_a_step_on_the_stream(library, cuda, name):
    call, stream, seen = getattr(library, name), cuda.stream(), []
    assert call(stream, X, Y, 40, 6, *WORKSPACE) == 1003
    assert "the callback row_sums has not been set" in library.error

    callback = ROW_SUMS(lambda *arguments: seen.append(arguments) or 0)
    library.rt_set_row_sums_callback(callback, 77)
    cuda.events()
    assert getattr(library, f"{name}_supported")(stream, X, Y, 40, 6, *WORKSPACE) == 0
    assert seen == []
    assert call(stream, X, Y, 40, 6, *WORKSPACE) == 0
    [(user, on, x, first, bias, sums, *sizes)] = seen
    assert (user, on, x, first, bias, sizes) == (77, stream, X, 3, None, [40, 6, 6])
    launches = [unpack(launch, "QQfi") for launch in cuda.events("launch")]
    assert len(launches) == 2 * CHAINS[name]
    assert WORKSPACE[0] <= sums < sum(WORKSPACE)
    assert [each[0] for each in launches] == [sums, *(each[1] for each in launches[:-1])]
    assert (launches[0][2:], launches[-1][1]) == ([1.25, 40], Y)


@pytest.mark.parametrize("name", CHAINS)
def test_nothing_is_enqueued_if_a_later_kernel_would_refuse(library, cuda, name):
    seen = []
    callback = ROW_SUMS(lambda *arguments: seen.append(arguments) or 700)
    library.rt_set_row_sums_callback(callback, None)
    cuda.events()
    assert getattr(library, name)(cuda.stream(), X, Y, 13, 6, *WORKSPACE) == 1002
    assert "ops_scale does not accept its part of this call" in library.error
    assert seen == []

    assert getattr(library, name)(cuda.stream(), X, Y, 14, 6, *WORKSPACE) == 700
    assert "the callback row_sums failed" in library.error
    assert cuda.events("launch") == []


@pytest.mark.parametrize("name", CHAINS)
def test_a_bound_call_captures_what_its_callback_enqueues(library, cuda, name):
    streams = []

    def row_sums(user, stream, x, first, bias, sums, rows, *others):
        streams.append(stream)
        return library.scale(stream, x, sums, 9.0, rows)

    callback, handle, stream = ROW_SUMS(row_sums), ctypes.c_void_p(), cuda.stream()
    library.rt_set_row_sums_callback(callback, None)
    cuda.events()
    library.run(f"{name}_bind", X, Y, 40, 6, *WORKSPACE, ctypes.byref(handle), stream=stream)
    *launches, graph = cuda.events("launch", "instantiate")
    assert [unpack(each, "QQfi")[2] for each in launches] == [9.0, *[1.25, -1.0] * CHAINS[name]]
    assert graph.nodes == len(launches)
    assert library.rt_run(handle, stream) == 0
    assert len(streams) == 1
    library.rt_destroy(handle)


def test_the_source_is_strict_c_and_a_library_without_kernels_has_the_same_header(built, library):
    built.tool("build", "--sources-only", "--out", "sources")
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
    source = built.folder / "sources/src/ops/ops.cpp"
    run("cc", "-x", "c", "-std=c99", "-fsyntax-only", *strict, source)
    built.tool("build", "--no-kernels", "--out", "off")
    assert (built.folder / "off/include/ops.h").read_text() == library.header


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ("callback = true", "", 2, "needs exactly one of `python`, `kernel` and `callback`"),
        ('"mine::times"', '"mine.times"', 2, "`mine.times` does not name an operator"),
        ('kernel = "scale"', 'kernel = "scal"', 2, "there is no kernel `scal`"),
        ("y: mut fp32[n]", "y: fp32[n]", 2, "`y` is not `mut` here, and not `const` in the kernel"),
        ("x: fp32[n], alpha", "x: bf16[n], alpha", 2, "`x` is *const bf16 here, and *const fp32"),
        (', alpha: fp32"\n\n[k', '"\n\n[k', 2, "`alpha` is a parameter of the kernel"),
        ("sums: fp32[rows]", "sums: fp32[more]", 2, "gives the dimension `more` its value"),
        ("first: i32", "start: i32", 2, "`mine::row_sums` has no argument `start`"),
        ("first: i32, ", "", 1, "with types, ranks or constants that `row_sums` does not have"),
        ("mine::row_sums", "mine::other", 1, "`mine::row_sums` is a compiled operator"),
        ("strides(row, 1)", "strides(1, row)", 0, "`x` does not have the sizes and strides"),
    ],
)
def test_a_wrong_table_is_refused(project, old, new, status, message):
    assert old in OPERATORS
    project.declare(OPERATORS.replace(old, new, 1) + CHAIN.format("short", 1), SCALE + SOURCE)
    assert message in project.error(status)
