"""An exported function enqueues the same launches as Python. tests/gpu checks the numbers."""

import json
import random
import sys

import pytest

from harness import ROOT, TOOL
from harness.function_cases import DECODER, OWN
from harness.functions import Function
from harness.launches import check_launches
from harness.library import Library
from harness.project import run

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("function_launches")]
MANIFESTS = {"functions": "tests/kernels/functions", "decoder": "examples/decoder_layer"}


@pytest.fixture(scope="module")
def built(tmp_path_factory, cache):
    libraries = {}
    env = {"PRECAST_PYTHON": sys.executable, "PRECAST_CACHE_DIR": cache}
    for name, folder in MANIFESTS.items():
        out, tool = tmp_path_factory.mktemp(name), [TOOL, "-C", ROOT / folder]
        assert "warning" not in run(*tool, "build", "-o", out, "-t", "sm_90a", env=env).stderr
        report = json.loads(run(*tool, "inspect", "--json", "-t", "sm_90a", env=env).stdout)
        libraries[name] = Library(out, name), report
    return libraries


# `persistent_total` is left out, because it asks PyTorch about the GPU.
@pytest.mark.parametrize(
    "case", [c for c in (*OWN, DECODER) if c.name != "persistent_total"], ids=str
)
def test_launches_match_python_at_random_sizes(built, case):
    taken = check_launches(case, *built[case.library], "cpu", 60)
    assert len(taken) > 1 or case.name in ("fills", "doubled")


@pytest.mark.parametrize("case", [*OWN, DECODER], ids=str)
def test_the_largest_workspace_covers_all_smaller_sizes(built, case):
    function, rng = Function(built[case.library][0], case.name), random.Random(0)
    calls = [case.draw(rng) for _ in range(40)]
    for count in range(1, len(calls)):
        most = {name: max(call[name] for call in calls[:count]) for name in function.dimensions}
        needed = max(function.workspace_bytes(call) for call in calls[:count])
        assert function.workspace_bytes(most, "workspace_max") >= needed


def test_temporaries_share_memory(built):
    chain = Function(built["functions"][0], "chain")
    assert (
        chain.workspace_bytes({"n": 1024})
        == chain.workspace_bytes({"n": 1024}, "workspace_max")
        == 2 * 4096
    )
    # At its peak the layer holds its first residual, and both sides of the SwiGLU.
    layer = Function(built["decoder"][0], "layer")
    assert layer.workspace_bytes({"tokens": 64, "capacity": 64}) == 64 * 2 * (512 + 3 * 1408)


def test_a_device_fact_is_read_at_the_call(built, cuda):
    library = built["functions"][0]
    cuda.events()
    library.run("persistent_total", 0x1000, 0x2000, 1000, None, 0, stream=cuda.stream())
    assert [launch.grid[0] for launch in cuda.events("launch")] == [132, 1]
    assert Function(library, "persistent_total").workspace_bytes({"n": 1000}) == 512 * 4


def test_an_integer_past_32_bits_is_passed_in_64(built, cuda):
    library = built["functions"][0]
    for n, width in ((2**31 - 1, 4), (2**31, 8)):
        launch = cuda.launch(library, "scaled_i8", 0x1000, 2.0, 0x2000, n, None, 0)
        assert bytes.fromhex(launch.arguments[4]) == n.to_bytes(width, "little")
