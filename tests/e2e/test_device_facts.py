"""The limits of each chip, as user code sees them and as launches are checked against them."""

import json
import sys

import pytest

from harness import BUILD
from harness.project import X, needs_nvcc, run

# From the table of compute capabilities in NVIDIA's programming guide.
THREADS = {80: 2048, 86: 1536, 89: 1536, 90: 2048, 100: 2048, 103: 2048, 120: 1536, 121: 1536}
ASK = """
import json, sys
from types import SimpleNamespace
from precast.base import target_device
from precast.messages.common import Target

torch = sys.modules["torch"] = SimpleNamespace(
    cuda=SimpleNamespace(), version=SimpleNamespace(hip=None, cuda=None)
)
for backend, number in json.loads(sys.argv[1]):
    target_device.install(Target("", backend, number, False, "", sm_count=1, shared_bytes=1))
    threads = torch.cuda.get_device_properties(0).max_threads_per_multi_processor
    print(threads, torch.cuda.is_tf32_supported())
"""


def test_user_code_sees_the_thread_limit_of_each_chip():
    chips = [*(("cuda", number) for number in THREADS), ("hip", 0x942), ("hip", 0x950)]
    env = {"PYTHONPATH": BUILD / "share/precast/python"}
    said = run(sys.executable, "-B", "-c", ASK, json.dumps(chips), env=env).stdout
    assert said.splitlines() == [f"{threads} True" for threads in [*THREADS.values(), 2048, 2048]]


HUNGRY = """
    __global__ void __maxnreg__(144) hungry(volatile float* x) {
      float kept[160];
    #pragma unroll
      for (int i = 0; i < 160; ++i) kept[i] = x[i];
    #pragma unroll
      for (int i = 0; i < 160; ++i) x[i] = kept[159 - i];
    }
"""
HUNGRY_TABLE = """
    [kernel.hungry]
    cuda = "kernels.cu:hungry"
    signature = "x: *fp32"
    grid = "1"
    [[kernel.hungry.variant]]
    name = "wide"
    when = "aligned(x, 16)"
    block = {}
    [[kernel.hungry.variant]]
    name = "narrow"
    block = 384
"""


@needs_nvcc
@pytest.mark.parametrize("threads", [385, 448])
def test_registers_are_counted_for_whole_groups_of_four_warps(project, cuda, threads):
    """144 registers for each of 448 threads are under 65,536, but for 16 warps they are not."""
    project.declare(HUNGRY_TABLE.format(threads)).write("kernels.cu", HUNGRY)
    assert "needs 73728 registers" in project.tool("build").stderr
    assert cuda.launch(project.library(), "hungry", X).threads == 384
