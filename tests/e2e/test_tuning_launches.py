"""`precast tune` times the same driver calls that the built library makes."""

import json
import shutil
import struct

import pytest

from harness import FAKES, ROOT
from harness.project import Project, needs_nvcc

pytestmark = pytest.mark.xdist_group("tuning_launches")

# No two buffers of an entry point have the same size, so a size identifies a buffer.
INPUTS = """
import torch

def blank(**sizes):
    return {name: torch.zeros(*size, dtype=dtype) for name, (dtype, *size) in sizes.items()}

def scalars(): return blank(floats=(torch.float64, 4), ints=(torch.int64, 9))
def barrier(): return blank(counter=(torch.int32, 1), out=(torch.int32, 264))
def increment(n): return blank(x=(torch.int32, n))
def total(n): return blank(x=(torch.int32, n), total=(torch.int32, 1))
def matmul(M, N, K): return blank(a=(torch.half, M, K), b=(torch.half, N, K), c=(torch.half, M, N))
"""
FUNCTION = """

def copy_and_convert(x):
    y = x[:100].clone()
    convert[(1,)](y, y, 100, BLOCK=128)
    return y
"""
TABLES = """
[kernel.scalars]
triton = "kernels.py:scalars"
signature = '''floats: *fp64, ints: *i64, a: fp16, b: bf16, c: fp32, d: fp64,
               e: i8, flag: i1, f: i16, g: i32, h: i64, i: u8, j: u16, k: u32, m: u64'''
grid = "1"
inputs = "inputs.py:scalars"

[[kernel.scalars.examples]]
a = 0.1
b = -0.2
c = 0.3
d = 0.4
flag = true
e = -1
f = -2
g = -3
h = -4
i = 5
j = 6
k = 7
m = 8

[kernel.dependent]
triton = "kernels.py:dependent_increment"
signature = "x: *i32, n: i32"
constants = { BLOCK = 1024 }
search = { launch_pdl = [true, false] }
grid = "cdiv(n, BLOCK)"
inputs = "inputs.py:increment"
examples = [{ n = 3000 }]

[kernel.cooperative]
triton = "kernels.py:grid_barrier"
signature = "counter: *i32, out: *i32"
launch_cooperative_grid = true
host = "blocks_per_sm: i32"
grid = "sm_count * blocks_per_sm"
inputs = "inputs.py:barrier"
examples = [{ blocks_per_sm = 2 }]

[kernel.clusters]
triton = "kernels.py:tile_matmul"
signature = "a: *const fp16, b: *const fp16, c: *fp16, M: i32:16, N: i32:16, K: i32:16"
constants = { BM = 128, BN = 128, BK = 64 }
num_ctas = 2
grid = "M // BM, N // BN"
inputs = "inputs.py:matmul"
examples = [{ M = 256, N = 384, K = 64 }]

[kernel.tensor_maps]
triton = "kernels.py:tuned_descriptor_matmul"
signature = "a: *const fp16, b: *const fp16, c: *fp16, K: i32:16"
host = "M: i32, N: i32"
grid = "cdiv(M, BM), cdiv(N, BN)"
bind.a = { descriptor = "a", shape = "M, K" }
bind.b = { descriptor = "b", shape = "N, K" }
bind.c = { descriptor = "c", shape = "M, N" }
inputs = "inputs.py:matmul"
examples = [{ M = 256, N = 384, K = 64 }]

[kernel.fill]
triton = "kernels.py:integer_sum"
signature = "x: *const i32, total: *i32, n: i32"
sizes = { total = 1 }
grid = "cdiv(n, BLOCK)"
inputs = "inputs.py:total"
examples = [{ n = 700 }]

[function.copy]
python = "kernels.py:copy_and_convert"
signature = "x: fp32[n]"
returns = "y: fp32[100]"
dims = { n = "100..1000" }
search.convert = { num_warps = [2, 4] }
examples = [{ n = 500 }]
"""
STRUCT_SOURCE = """
struct Fill { short value; int* x; int sizes[40]; };
__global__ void fill_struct(char first, Fill fill) { fill.x[fill.sizes[39]] = fill.value + first; }
"""
STRUCT_TABLE = f"""
[kernel.with_struct]
cuda = "kernels.cu:fill_struct"
signature = "x: *i32, n: i32"
bind.first = 1
bind.fill.fields = {{ value = -2, x = "x", sizes = {[f"n - {i}" for i in range(40)]} }}
grid = "1"
block = "THREADS"
search = {{ THREADS = [1, 2] }}
inputs = "inputs.py:increment"
examples = [{{ n = 50 }}]
"""


def buffer(size):
    """The address that this test gives to the buffer of that many bytes."""
    return size << 12


MATRICES = (buffer(256 * 64 * 2), buffer(384 * 64 * 2), buffer(256 * 384 * 2))
SCALARS = (0.1, -0.2, 0.3, 0.4, -1, True, -2, -3, -4, 5, 6, 7, 8)
# For each entry point: its arguments, the kinds of its steps, and the attributes of its launch.
CALLS = {
    "scalars": ((buffer(32), buffer(72), *SCALARS), ["launch"], {}),
    "dependent": ((buffer(12000), 3000), ["launch"], {"dependent": 1}),
    "cooperative": ((buffer(4), buffer(1056), 2), ["launch"], {"cooperative": 1}),
    "clusters": ((*MATRICES, 256, 384, 64), ["launch"], {"cluster": [2, 1, 1]}),
    "tensor_maps": ((*MATRICES, 64, 256, 384), ["launch"], {}),
    "fill": ((buffer(2800), buffer(4), 700), ["fill", "launch"], {}),
    "copy": ((buffer(2000), buffer(400), 500, None, 0), ["copy", "launch"], {}),
    "with_struct": ((buffer(200), 50), ["launch"], {}),
}


def read_log(path):
    """The driver calls of a tuning run, with the addresses that `buffer` gives."""
    sizes, events = {}, []
    for line in path.read_text().splitlines():
        event = json.loads(line)
        if (
            event["kind"] == "fill" and event["value"] == 0xFF
        ):  # a buffer is poisoned when it is made
            sizes[event["address"]] = event["bytes"]
        text = line
        for address, size in sizes.items():
            text = text.replace(str(address), str(buffer(size)))
            text = text.replace(*(struct.pack("<Q", a).hex() for a in (address, buffer(size))))
        events.append(json.loads(text))
    return events


def timed_steps(events, function):
    """The steps between each pair of timing events, for the samples that launch the function."""
    marks = [index for index, event in enumerate(events) if event["kind"] == "event"]
    samples = [events[a + 1 : b] for a, b in zip(marks[::2], marks[1::2], strict=True)]
    return [steps for steps in samples if steps[-1]["function"] == function]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, cache):
    """The library from before tuning, which has each first candidate, and the tuning run's log."""
    project = Project(tmp_path_factory.mktemp("tuning_launches"), cache)
    project.declare(TABLES + (STRUCT_TABLE if shutil.which("nvcc") else ""))
    project.write("kernels.cu", STRUCT_SOURCE)
    kernels = shutil.copy(ROOT / "tests/kernels/surface/kernels.py", project.folder)
    with open(kernels, "a") as file:
        file.write(FUNCTION)
    project.write("inputs.py", INPUTS)
    library = project.library()
    log = project.folder / "driver.log"
    project.tool("tune", "--prepare", "bundle")
    measuring = {
        "LD_LIBRARY_PATH": FAKES,
        "FAKE_LOG": log,
        "PRECAST_PYTHON": "/no/python",
        "PATH": "",
    }
    project.tool("tune", "--measure", "bundle", env=measuring)
    return library, read_log(log)


def library_events(cuda, library, entry):
    cuda.events()
    library.run(entry, *CALLS[entry][0])  # on the null stream, which tuning also uses
    return [vars(event) for event in cuda.events("launch", "fill", "copy", "tensor_map")]


@pytest.fixture(autouse=True)
def _leaves_no_context(cuda):
    yield
    cuda.native.cuCtxSetCurrent(None)


@pytest.mark.parametrize(
    "entry", [pytest.param(e, marks=[needs_nvcc] if e == "with_struct" else []) for e in CALLS]
)
def test_tuning_times_the_steps_of_the_library(tuned, cuda, entry):
    library, log = tuned
    _, kinds, attributes = CALLS[entry]
    events = library_events(cuda, library, entry)
    maps = [event for event in events if event["kind"] == "tensor_map"]
    steps = events[len(maps) :]
    launch = steps[-1]
    assert ([step["kind"] for step in steps], launch["attributes"]) == (kinds, attributes)
    if entry == "clusters":
        assert launch["allowed_shared_bytes"] == launch["shared_bytes"] > 48 * 1024
    if entry == "tensor_maps":
        assert len(maps) == 3
        assert [event for event in log if event["kind"] == "tensor_map"] == maps
    assert timed_steps(log, launch["function"])[0] == steps


def test_candidates_that_share_a_binary_keep_their_own_attributes(tuned):
    launches = [steps[-1] for steps in timed_steps(tuned[1], "dependent_increment")]
    assert len({launch["sha256"] for launch in launches}) == 1
    assert {launch["attributes"].get("dependent") for launch in launches} == {1, None}
