"""Variants, the choice among them, and `explain`."""

import pytest

from harness import ROOT
from harness.drivers import unpack
from harness.project import X, Y, Z

pytestmark = pytest.mark.triton

MARK = """
@triton.jit
def mark(out, TAG: tl.constexpr):
    tl.store(out, TAG)
@triton.jit
def other(out, n):
    tl.store(out, n)
"""
MARK_TABLE = """
[kernel.mark]
triton = "kernels.py:mark"
signature = "out: *i32:any"
grid = "TAG"
"""
MATMUL = (ROOT / "examples/llm/kernels.py").read_text()
MATMUL_TABLE = """
[kernel.matmul]
triton = "kernels.py:matmul"
signature = "a: *fp16, b: *fp16, c: *fp16, M: i32, N: i32:16, K: i32:16"
grid = "cdiv(M, BM) * cdiv(N, BN)"
"""


def variant(name, lines, kernel="mark"):
    return f'[[kernel.{kernel}.variant]]\nname = "{name}"\n{lines}\n'


def tile(name, stages):
    lines = f"constants = {{ BM = 64, BN = 64, BK = 128 }}\nnum_stages = {stages}"
    return variant(name, lines, "matmul")


def test_specialize_builds_the_product_of_its_entries(project, cuda):
    extra = """
specialize = [{ B = [1, 2] }, [{ N = 96, OFF = 0 }, { N = 128, OFF = 96 }]]
derived = { BK = "next_pow2(N + OFF)", TAG = "B * 1000 + BK" }
"""
    ops = project.declare(MARK_TABLE + extra, MARK).library()
    for B in (1, 2):
        for N, OFF, BK in ((96, 0, 128), (128, 96, 256)):
            assert cuda.launch(ops, "mark", X, B, N, OFF).grid[0] == B * 1000 + BK
    for values, complaint in (((3, 96, 0), "B in (1, 2) is false"), ((1, 96, 96), "OFF == 0 is")):
        assert ops.mark(cuda.stream(), X, *values) == 1002
        assert complaint in ops.error


def test_the_first_legal_variant_runs_with_its_own_source_and_targets(project, cuda):
    tables = MARK_TABLE + 'host = "n: i32"\nrequires = "n != 7"\n'
    tables += variant("hopper", 'targets = ["sm_90a"]\nwhen = "n < 4"\nconstants = { TAG = 1 }')
    tables += variant("small", 'when = "100 // n > 10"\nconstants = { TAG = 2 }')
    tables += variant("rest", 'triton = "kernels.py:other"\nbind = { n = "n" }\ngrid = 3')
    ops = project.declare(tables, MARK, ["sm_80", "sm_90a"]).library()

    def chosen(n, device):
        launch = cuda.launch(ops, "mark", X, n, device=device)
        return launch.function, launch.grid[0]

    assert [chosen(3, 90), chosen(3, 80), chosen(5, 90)] == [("mark", 1), ("mark", 2), ("mark", 2)]
    assert chosen(50, 90) == ("other", 3)
    assert ops.mark(cuda.stream(), X, 7) == 1002
    assert ops.mark(cuda.stream(80), X, 0) == 1003
    assert "100 // n > 10 divides by zero" in ops.error


def test_a_variant_that_can_never_be_chosen_is_left_out_with_a_warning(project):
    tables = MARK_TABLE + 'host = "n: i32"\nconstants = { TAG = 1 }\n'
    tables += variant("wide", 'when = "n <= 64"') + variant("shadowed", 'when = "n <= 16"')
    tables += variant("elsewhere", 'targets = ["sm_80"]')
    tables += variant("rest", "") + variant("late", 'when = "n % 2 == 0"')
    project.declare(tables, MARK)
    for _ in range(2):  # a build with nothing to do still warns
        warnings = project.tool("build").stderr
        assert warnings.count("can never be chosen") == 3
        for name in ("shadowed", "elsewhere", "late"):
            assert f"variant `{name}` of `mark` can never be chosen" in warnings
    assert [variant["name"] for variant in project.variants()] == ["wide", "rest"]


def test_a_variant_is_dropped_where_it_does_not_fit_and_skipped_on_smaller_devices(project, cuda):
    tables = MATMUL_TABLE + tile("huge", 8) + tile("large", 5) + tile("small", 2)
    warnings = project.declare(tables, MATMUL, ["sm_80"]).tool("build").stderr
    assert "variant `huge` of `matmul` is dropped for sm_80: it needs" in warnings
    assert "bytes of shared memory, and sm_80 has 166912" in warnings

    ops = project.library()
    call = ("matmul", X, Y, Z, 64, 64, 1024)
    assert cuda.launch(ops, *call, device=80).shared_bytes > 101376
    assert cuda.launch(ops, *call, device=86).shared_bytes <= 101376
    assert ops.load(cuda.stream(86)) == 0, ops.error

    explanation = project.tool("explain", "ops_matmul", "M=1", "N=64", "K=64").stdout
    assert "dropped" in explanation


def test_the_build_fails_if_no_variant_fits(project):
    report = project.declare(MATMUL_TABLE + tile("huge", 8), MATMUL, ["sm_86"]).error(1)
    assert "no variant of `matmul` fits sm_86" in report
    assert "huge: it needs" in report


def test_explain_gives_each_candidate_its_reason_and_agrees_with_the_library(project, cuda):
    tables = MATMUL_TABLE + 'types = { T = ["bf16"] }\n'
    skinny = 'when = "M <= 16"\nconstants = { BM = 16, BN = 32, BK = 32 }'
    tables += variant("skinny", skinny, "matmul") + tile("square", 2)
    ops = project.declare(tables, MATMUL).library()

    text = project.tool("explain", "ops_matmul_bf16", "M=80", "N=4096", "K=4096").stdout
    assert "sm_90a: runs square on grid (128, 1, 1) with BM=64" in text
    assert "M <= 16 is false (M=80)" in text
    assert "not reached" in text

    for a, M, N in [(X, 8, 64), (X + 2, 8, 64), (X, 17, 65), (X, -1, 64), (X, 2**31 - 1, 2**20)]:
        values = (f"a={a:#x}", f"M={M}", f"N={N}", "K=64")
        (verdict,) = project.json("explain", "ops_matmul_bf16", *values)["targets"]
        cuda.events()
        misses = ops.rt_hint_miss_count(None)
        assert ops.matmul_bf16(cuda.stream(), a, Y, Z, M, N, 64) == verdict["status"]
        grids = [", ".join(map(str, launch.grid)) for launch in cuda.events("launch")]
        assert grids == verdict.get("grids", [])
        assert ops.rt_hint_miss_count(None) - misses == verdict.get("chosen", "").count("general")

    for words, complaint in [
        (["ops_matmul_bf61"], "did you mean `ops_matmul_bf16`?"),
        (["ops_matmul_bf16", "m=8"], "did you mean `M`?"),
        (["ops_matmul_bf16"], "add M=VALUE"),
    ]:
        assert complaint in project.tool("explain", *words, status=2).stderr


def test_an_optional_pointer_can_steer_variants_and_the_grid(project, cuda):
    ops = project.declare(
        """
        [kernel.k]
        triton = "kernels.py:k"
        signature = "a: *fp32?, b: *fp32:any?"
        requires = "a is not None or b is not None"
        grid = "1 if a is None else 2"
        """,
        """
        @triton.jit
        def k(a, b):
            if a is not None:
                tl.store(a, 1.0)
            if b is not None:
                tl.store(b, 1.0)
        """,
    ).library()
    assert unpack(cuda.launch(ops, "k", X, Y), "QQ") == [X, Y]
    launch = cuda.launch(ops, "k", None, Y + 4)
    assert (unpack(launch, "Q"), launch.grid[0]) == ([Y + 4], 1)
    assert ops.k(cuda.stream(), None, None) == 1002
