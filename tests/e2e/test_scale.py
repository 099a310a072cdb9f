"""Libraries of many variants, whose dispatch goes through tables. See also bench/scale.py."""

import re
from itertools import product

from harness.project import X

MARK = """
@triton.jit
def mark(out, TAG: tl.constexpr):
    tl.store(out + tl.arange(0, 1024), TAG)
"""
STRICT = {"CXXFLAGS": "-Wall -Wextra -Wshadow -Wconversion -Wpedantic -Werror"}
# Few enough variants to be written out.
PLAIN = """
        [kernel.plain]
        triton = "kernels.py:mark"
        signature = "out: *i32"
        specialize = [{{ TAG = {} }}]
        grid = "1"
"""


def tags_by_image(ops, cuda, count):
    calls = product((X, X + 4), range(count))
    return {cuda.launch(ops, "plain", address, tag).sha256: tag for address, tag in calls}


def test_each_of_thousands_of_variants_is_taken_and_only_those_used_are_loaded(project, cuda):
    rows, cols = range(-5, 95), [0, 3, 7, 1000, 2**40]
    project.env |= STRICT
    ops = project.declare(
        f"""
        [kernel.mark]
        triton = "kernels.py:mark"
        signature = "out: *i32"
        host = "n: i32"
        specialize = [{{ A = {list(rows)} }}, {{ B = {cols} }}]
        grid = "1 + A % 2"
        [[kernel.mark.variant]]
        name = "some"
        when = "60 // n > B"
        derived = {{ TAG = "(A + B) % 7" }}
        [[kernel.mark.variant]]
        name = "rest"
        when = "n > 0"
        derived = {{ TAG = "7 + (3 * A + B) % 5" }}
        """
        + PLAIN.format(list(range(12))),
        MARK,
    ).library()
    stream = cuda.stream()
    cuda.events()
    for a in (0, 94, 50, 94, 0):
        ops.run("mark", X, 1, a, 0, stream=stream)
    assert ops.mark_supported(stream, X, 1, 4, 0) == 0
    assert len(cuda.events("load")) == 4

    tags = tags_by_image(ops, cuda, 12)
    assert len(tags) == 24
    for a, b, n, address in product(rows, cols, (1, 10), (X, X + 4)):
        misses = ops.rt_hint_miss_count(b"ops_mark")
        ops.run("mark", address, n, a, b, stream=stream)
        (launch,) = cuda.events("launch")
        assert tags[launch.sha256] == ((a + b) % 7 if 60 // n > b else 7 + (3 * a + b) % 5)
        assert launch.grid == [1 + a % 2, 1, 1]
        assert ops.rt_hint_miss_count(b"ops_mark") - misses == (address != X)

    for values, status, complaint in [
        ((1, 95, 0), 1002, r"A in \(-5, -4, .*, \.\.\., 94\)"),
        ((1, 9, 4), 1002, r"B in \(0, 3, 7, 1000, 1099511627776\)"),
        ((-1, 9, 3), 1002, "n > 0"),
        ((0, 9, 3), 1003, "60 // n"),
    ]:
        assert ops.mark(stream, X, *values) == status
        assert re.search(complaint, ops.error)


def test_a_function_with_many_paths_makes_the_launches_of_each(project, cuda):
    project.env |= STRICT
    ops = project.declare(
        """
        [function.marks]
        python = "kernels.py:marks"
        signature = "out: mut i32[n]"
        dims = { n = "1024..1093" }
        """
        + PLAIN.format(list(range(5))),
        MARK
        + """
def marks(out):
    n = int(out.shape[0])
    for turn in range(n % 4):
        mark[(1,)](out, (n + turn) % 5)
""",
    ).library()
    tags, stream = tags_by_image(ops, cuda, 5), cuda.stream()
    cuda.events()
    for n in range(1024, 1094):
        ops.run("marks", X, n, None, 0, stream=stream)
        found = [tags[launch.sha256] for launch in cuda.events("launch")]
        assert found == [(n + turn) % 5 for turn in range(n % 4)]
