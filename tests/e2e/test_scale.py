"""A library of many variants."""

from harness.project import X


def test_a_library_of_a_thousand_variants_loads_only_those_that_are_used(project, cuda):
    ops = project.declare(
        f"""
        [kernel.mark]
        triton = "kernels.py:mark"
        signature = "out: *i32:any"
        specialize = [{{ TAG = {list(range(1000))} }}]
        grid = "1"
        """,
        """
        @triton.jit
        def mark(out, TAG: tl.constexpr):
            tl.store(out, TAG)
        """,
    ).library()
    assert len({variant["steps"][0]["sha256"] for variant in project.variants()}) == 1000
    cuda.events()
    for tag in (0, 999, 500, 999, 0):
        ops.run("mark", X, tag, stream=cuda.stream())
    assert ops.mark_supported(cuda.stream(), X, 7) == 0
    assert len(cuda.events("load")) == 3
