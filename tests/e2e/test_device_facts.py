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
    cuda=SimpleNamespace(),
    accelerator=SimpleNamespace(),
    device=str,
    version=SimpleNamespace(hip=None, cuda=None),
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


CURIOUS = """
import ctypes, os, subprocess

nvml, card = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
query = ["nvidia-smi", "--query-gpu=compute_cap,name", "--format=csv,noheader"]
listed = subprocess.run(query, capture_output=True, text=True)
ANSWER = 0
if nvml.nvmlInit_v2() == 0:
    major, minor, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(96)
    assert nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card)) == 0
    assert nvml.nvmlDeviceGetCudaComputeCapability(card, *map(ctypes.byref, (major, minor))) == 0
    assert nvml.nvmlDeviceGetName(card, name, 96) == 0
    assert listed.stdout == f"{major.value}.{minor.value}, {name.value.decode()}\\n"
    extension = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "extension.so"))
    assert (extension.major(), extension.reserve()) == (major.value, 34)
    ANSWER = 10 * major.value + minor.value
else:
    assert listed.returncode != 0

@triton.heuristics({"CHIP": lambda _: ANSWER})
@triton.jit
def chip(x, CHIP: tl.constexpr):
    tl.store(x, CHIP)
"""
EXTENSION = """
int cuDeviceGetAttribute(int*, int, int);
int cuMemAddressReserve(void);
int cuMemcpyHtoDAsync_v2_ptsz(void);
int major(void) { int value = 0; cuDeviceGetAttribute(&value, 75, 0); return value; }
int reserve(void) { return cuMemAddressReserve() | cuMemcpyHtoDAsync_v2_ptsz(); }
"""


@pytest.mark.parametrize(("target", "chip"), [("sm_86", 86), ("gfx942", 0)])
def test_nvml_nvidia_smi_and_an_extension_see_the_target(project, target, chip):
    table = '[kernel.chip]\ntriton = "kernels.py:chip"\nsignature = "x: *i32"\ngrid = 1\n'
    project.declare(table, CURIOUS, [target]).write("extension.c", EXTENSION)
    driver = BUILD / "share/precast/cpu-driver/libcuda.so.1"
    project.run("cc", "-shared", "-fPIC", "-Wl,-z,now", "extension.c", driver, "-o", "extension.so")
    assert all(f"CHIP={chip}" in variant["settings"] for variant in project.variants())
    project.tool("vendor")
    assert "nvidia-smi" not in (project.folder / "precast.lock").read_text()
