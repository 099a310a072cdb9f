"""`at_run_time`: what it refuses. test_hints.py runs the kernels that it accepts."""

import pytest

from harness.drivers import unpack
from harness.project import X

TABLE = """
    [kernel.k]
    triton = "kernels.py:k"
    signature = "out: *i32, POOL: i64"
    at_run_time = ["POOL"]
    grid = "1"
"""
KERNEL = """
    @triton.constexpr_function
    def either(flag):
        return 1 if flag else 2

    @triton.jit
    def k(out, POOL: tl.constexpr):
        IS_LARGE: tl.constexpr = POOL > 64
        BODY
"""
LINES = KERNEL.count("\n")
FUNCTION = """
    def f(x):
        k[(1,)](x, POOL=x.shape[0])
"""
FUNCTION_TABLE = """
    [function.f]
    python = "kernels.py:f"
    signature = "x: mut i32[n]"
    dims = { n = "1..4096" }
    at_run_time = { k = ["POOL"] }
"""


def several(project, bodies):
    """Declares the kernels k0, k1... Each takes `LINES` lines of the file."""
    tables = [TABLE.replace("l.k]", f"l.k{i}]").replace(":k", f":k{i}") for i in range(len(bodies))]
    kernels = [KERNEL.replace("k(", f"k{i}(").replace("BODY", b) for i, b in enumerate(bodies)]
    return project.declare("".join(tables), "".join(kernels))


@pytest.mark.triton
def test_a_line_that_needs_the_constant_is_named(project):
    bodies = [
        "tl.store(out + tl.arange(0, POOL), 0)",
        "tl.static_assert(IS_LARGE)",
        "tl.store(out, either(IS_LARGE))",
    ]
    said = several(project, bodies).error(1)
    for index in range(len(bodies)):
        assert f"kernels.py:{11 + LINES * index}:" in said
    assert said.count("`at_run_time` makes `POOL` a run-time value") == len(bodies)


@pytest.mark.triton
def test_a_call_is_refused_where_a_constant_would_give_another_number(project, cuda):
    truncates = "tl.store(out, POOL * 4 if IS_LARGE else POOL)"
    divides = "if POOL > 0:\n            tl.store(out, (64 - POOL) // POOL)"
    ops = several(project, [truncates, divides]).library()
    assert unpack(cuda.launch(ops, "k0", X, 2**29 - 1), "Qq") == [X, 2**29 - 1]
    assert ops.k0(cuda.stream(), X, 2**29) == 1002
    # The condition applies only in the branch that divides.
    assert [ops.k1(cuda.stream(), X, pool) for pool in (0, -5, 64, 65)] == [0, 0, 0, 1002]


def test_a_wrong_table(project):
    mistakes = [
        ('["POOL"]', '["POLL"]', "`k` has no tl.constexpr parameter `POLL`"),
        ('["POOL"]', '["POOL", "out"]', "`k` has no tl.constexpr parameter `out`"),
        ('["POOL"]', "[]", 'add at_run_time = ["POOL"]'),
        ("POOL: i64", "POOL: *i64", "`POOL` is in `at_run_time`, so it must be a number"),
    ]
    tables = "".join(
        TABLE.replace(old, new).replace("l.k]", f"l.k{index}]")
        for index, (old, new, _) in enumerate(mistakes)
    )
    said = project.declare(tables, KERNEL.replace("BODY", "pass")).error(2)
    for _, _, complaint in mistakes:
        assert complaint in said


def test_a_function_names_the_line_and_the_launch(project):
    source = KERNEL.replace("BODY", "tl.store(out + tl.arange(0, POOL), 0)") + FUNCTION
    misspelt = FUNCTION_TABLE.replace("POOL", "POLL").replace("function.f", "function.g")
    said = project.declare(FUNCTION_TABLE + misspelt, source).error(1)
    assert "kernels.py:11:" in said
    assert "is launched at" in said
    assert "`at_run_time` makes `POOL` a run-time value" in said
    assert "`k` has no tl.constexpr `POLL`" in said
