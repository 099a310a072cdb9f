"""Branches that no call can take give no warning, and the hint for an undecided one is safe."""

import re

import pytest

from harness.build_warnings import warnings_of
from harness.project import Project, X

pytestmark = pytest.mark.xdist_group("impossible_conditions")

KERNELS = """
import math, torch

@triton.jit
def touch(x, B: tl.constexpr):
    tl.store(x, B)

def bit_length(x):
    sm_count = torch.cuda.get_device_properties(x.device).multi_processor_count
    n = -(x.numel() // -(2 * sm_count))
    touch[(1,)](x, 32 * min(4, 1 if n < 1 else 1 << (n - 1).bit_length()))
"""
FUNCTION = """
def {}(x):
    M, N = x.shape
    n, power = M * N, triton.next_power_of_2(M * N)
    assert not ({})
    touch[(1,)](x, 1)
"""
TABLE = """
[function.{0}]
python = "kernels.py:{0}"
signature = "x: mut fp32[M, N]"
dims = {{ M = "1..1048576", N = "1..1048576" }}
"""
IMPOSSIBLE = {
    "between_powers": "power > 2**20 and power < 2**21",
    "odd_factor": "power % 3 == 0",
    "both_orders": "M < N and M > N",
    "lost_divisor": "N % 16 == 0 and n % 16 != 0",
    "through_floats": "n / 1024 > 10**6 and math.floor(n / 1024.0) < 10**5",
}
# No square is twice a square, but the reasoning cannot prove that. The second function also needs
# an actual value.
UNDECIDED = {
    "branch": "M > 5 and M * M == 2 * N * N",
    "value": "[0, 0, 0][min(abs(M * M - 2 * N * N), 2)]",
}
NO_WORKSPACE = (0, 0)
SOURCE = KERNELS + "".join(FUNCTION.format(*entry) for entry in (IMPOSSIBLE | UNDECIDED).items())


@pytest.fixture(scope="module")
def exported(tmp_path_factory, cache):
    tables = TABLE.format("bit_length").replace("M, N", "N").replace('M = "1..1048576", ', "")
    tables += "".join(map(TABLE.format, IMPOSSIBLE | UNDECIDED))
    project = Project(tmp_path_factory.mktemp("conditions"), cache).declare(tables, SOURCE)
    return project, warnings_of(project)


def about(name, warnings):
    return [warning for warning in warnings if f"function `{name}`" in warning.message]


@pytest.mark.parametrize("name", ["bit_length", *IMPOSSIBLE])
def test_a_branch_that_no_call_takes_gives_no_warning(exported, name):
    assert not about(name, exported[1])


def test_every_block_size_that_a_call_can_have_is_still_built(exported, cuda):
    ops, binaries = exported[0].library(), set()
    for size in (1, 200, 400, 600, 1000, 2000, 2**20):
        binaries.add(cuda.launch(ops, "bit_length", X, size, *NO_WORKSPACE).sha256)
    assert len(binaries) == 3


def test_the_hint_for_an_undecided_branch_refuses_no_call_that_worked(exported, project, cuda):
    tables = ""
    for name in UNDECIDED:
        (warning,) = about(name, exported[1])
        requirement = re.search("add `(.*)` to `requires`", warning.hint)[1]
        tables += TABLE.format(name) + f'requires = "{requirement}"\n'

    assert not warnings_of(project.declare(tables, SOURCE))
    ops = project.library()
    for name in UNDECIDED:
        for sizes in [(1, 1), (3, 2), (5, 1), (6, 4), (1000, 707)]:
            assert cuda.launch(ops, name, X, *sizes, *NO_WORKSPACE).function == "touch"
    assert all("refuses the sizes that you leave out" in warning.hint for warning in exported[1])
