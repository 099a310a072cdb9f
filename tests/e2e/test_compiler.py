"""The compiler against PyTorch, on corner cases, on PyTorch's own samples and on random programs.

`bench/scoreboard --operators` and `--programs` run the last two in full.
"""

import pytest

from harness.shards import check_in_processes


def problems_in(rows, allowed=("passed",)):
    return "\n\n".join(
        " ".join(map(str, row.values())) for row in rows if row["outcome"] not in allowed
    )


@pytest.fixture
def also_compile(monkeypatch):
    monkeypatch.setenv("PRECAST_TEST_ALSO_COMPILE", "1")


@pytest.mark.parametrize(
    "flags", [[], pytest.param(["tiny", "overlap"], marks=pytest.mark.extended)]
)
def test_corner_cases_and_kernel_counts(also_compile, flags):
    rows = check_in_processes("harness.case_checks", 1, flags=flags)
    assert len(rows) > 20
    assert not problems_in(rows)


@pytest.mark.extended
def test_a_sample_of_pytorchs_operator_database():
    rows = check_in_processes("harness.operator_database", 1, sample=60, most_samples=3, seed=1)
    assert not problems_in(rows, ("passed", "refused", "left out", "unsupported"))
    passed, refused = (
        sum(row["outcome"] == each for row in rows) for each in ("passed", "refused")
    )
    assert passed > 120
    assert passed >= 0.95 * (passed + refused)


@pytest.mark.extended
def test_random_programs():
    rows = check_in_processes("harness.program_checks", 1, first=0, count=120)
    assert len(rows) == 120
    assert not problems_in(rows)


@pytest.mark.extended
def test_triton_accepts_the_kernels_of_random_programs(also_compile):
    rows = check_in_processes("harness.program_checks", 1, first=120, count=20)
    assert len(rows) == 20
    assert not problems_in(rows)


@pytest.mark.extended
def test_random_operators_are_repeatable_and_have_pytorchs_distributions(also_compile):
    rows = check_in_processes("harness.random_checks", 1)
    assert len(rows) > 10
    assert not problems_in(rows)


def test_traced_sizes_and_strides_are_right_wherever_their_guards_hold():
    rows = check_in_processes("harness.formula_checks", 1)
    assert len(rows) == 2
    assert not problems_in(rows)


@pytest.mark.extended
def test_the_kernel_library_runs_alone():
    rows = check_in_processes("harness.library_checks", 1)
    assert len(rows) == 9
    assert not problems_in(rows)
