"""`host`, `bind`, annotations, hints and `*const`."""

import pytest

from harness.drivers import unpack
from harness.project import VECTOR_TABLE, X, Y

pytestmark = pytest.mark.triton


def test_bound_values_are_computed_checked_and_converted(project, cuda):
    ops = project.declare(
        """
        [kernel.k]
        triton = "kernels.py:k"
        signature = "state: *fp32, n: i32, wide: i32, ratio: i32"
        host = "big: i64, divisor: i32"
        grid = "1"
        [kernel.k.bind]
        h0 = "state"
        ht = "state + n"
        stride = "2 * n"
        count = { value = "big // divisor", type = "i32" }
        eighth = "n / 8"
        """,
        """
        @triton.jit
        def k(h0, ht, n, stride, count, eighth, wide: tl.int64, ratio: tl.float32):
            tl.store(ht, tl.load(h0) + n + stride + count + eighth + wide + ratio)
        """,
    ).library()
    launch = cuda.launch(ops, "k", X, 12, -3, 5, -7, 2)
    assert unpack(launch, "QQiiifqf") == [X, X + 48, 12, 24, -4, 1.5, -3, 5.0]

    for values, complaint in [
        ((2**30, 0, 0, 0, 1), "stride (2 * n) is 2147483648, and may be at most 2147483647"),
        ((1, 0, 0, 2**32 + 5, 1), "count (big // divisor) is 4294967301"),
        ((1, 0, 0, 1, 0), "count (big // divisor) divides by zero"),
    ]:
        assert ops.k(cuda.stream(), X, *values) == 1003
        assert complaint in ops.error
    assert cuda.events("launch") == []


def test_hints_follow_the_signature_and_the_kernel(project):
    project.declare(
        """
        [kernel.k]
        triton = "kernels.py:k"
        signature = "x: *fp32, table: *i32:any, n: i32:16, T: i32:16, m: i32:16, u: u64:16"
        bind = { stride = "3 * n", rows = "n + 1", width = 4096 }
        grid = "1"
        [kernel.plain]
        triton = "kernels.py:nothing"
        signature = ""
        grid = 1
        """,
        """
        @triton.jit(do_not_specialize=["T"], do_not_specialize_on_alignment=["m"])
        def k(x, table, n, T, m, u, stride, rows, width):
            tl.store(x + tl.load(table), n + T + m + stride + rows + width)
        @triton.jit
        def nothing():
            pass
        """,
    )
    warnings = project.tool("build").stderr
    assert "the hint on `T` is ignored" in warnings
    assert "the hint on `m` is ignored" in warnings
    assert [variant["guard"] for variant in project.variants()] == [
        "aligned(x, 16) and n % 16 == 0 and aligned(u, 16) and 3 * n % 16 == 0",
        "True",
        "True",
    ]


def test_a_misaligned_pointer_takes_the_general_variant(project, cuda):
    ops = project.declare(VECTOR_TABLE).library()
    cuda.events()
    for pointer in (Y, Y + 4, Y):
        ops.run("scale", X, pointer, 2.5, 320, stream=cuda.stream())
    events = cuda.events()
    assert [event.kind for event in events] == ["load", "launch", "load", "launch", "launch"]
    assert unpack(events[3], "QQfi") == [X, Y + 4, 2.5, 320]
    assert ops.rt_hint_miss_count(b"ops_scale") == 1


def test_a_parameter_named_as_an_option_is_both(project, cuda):
    ops = project.declare(
        """
        [kernel.by_option]
        triton = "kernels.py:k"
        signature = "x: *i32"
        num_warps = 2
        grid = "num_warps"
        [kernel.by_constant]
        triton = "kernels.py:k"
        signature = "x: *i32"
        constants = { num_warps = 8 }
        grid = "num_warps"
        """,
        """
        @triton.jit
        def k(x, num_warps: tl.constexpr):
            tl.store(x, num_warps)
        """,
    ).library()
    for entry, warps in (("by_option", 2), ("by_constant", 8)):
        launch = cuda.launch(ops, entry, X)
        assert (launch.threads, launch.grid[0]) == (32 * warps, warps)


WRITERS = {
    "direct": "tl.store(a + tl.arange(0, 4), 1.0)",
    "atomic": "tl.atomic_add(a, 1.0)",
    "chosen": "tl.store(tl.where(n > 0, b, a), 1.0)",
    "branched": "p = b\n    if n > 0:\n        p = a + 1\n    tl.store(p, 1.0)",
    "swapped": "for _ in range(n):\n        tl.store(b, 1.0)\n        a, b = b, a",
    "looped": "while n > 0:\n        b = a + n\n        n -= 1\n    tl.store(b, 1.0)",
    "called": "put(a)",
    "cast": "tl.store((a.to(tl.int64) + 4).to(b.dtype), 1.0)",
    "described": "tl.make_tensor_descriptor(a, [n], [1], [8]).store([0], tl.arange(0, 8) * 1.0)",
}
READERS = {
    "indexes": "tl.store(b + tl.load(a).to(tl.int32), 1.0)",
    "walks": "for _ in range(n):\n        tl.store(b, tl.load(a))\n        a += 1\n        b += 1",
    "counts": "while n > 0:\n        tl.store(b, tl.load(a))\n        a, n = a + 1, n - 1",
    "shares": "tl.store(step(b), tl.load(step(a)))",
    "points": "tl.store(b, a.to(tl.int64).to(tl.float32))",
}


def test_const_is_checked_against_what_the_kernel_does(project):
    kernels = "@triton.jit(noinline=True)\ndef put(p):\n    tl.store(p, 1.0)\n"
    kernels += "@triton.jit\ndef step(p):\n    return p + 1\n"
    tables = ""
    for name, body in (WRITERS | READERS).items():
        kernels += f"@triton.jit\ndef {name}(a, b, n):\n    {body}\n"
        tables += f'[kernel.{name}]\ntriton = "kernels.py:{name}"\ngrid = "1"\n'
        tables += 'signature = "a: *const fp32:any, b: *fp32:any, n: i32"\n'
    report = project.declare(tables, kernels).error(1)
    for name in WRITERS:
        assert f"kernel `{name}` writes to `a`" in report
    for name in READERS:
        assert f"ops_{name}: ok" in report
