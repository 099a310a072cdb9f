"""Drivers that reject an image, devices with no memory pools, and which HIP runtime is used."""

import ctypes
import shutil

import pytest

from harness import FAKES
from harness.library import Library
from harness.project import SCALE, SCALE_TABLE, Project, X, Y

pytestmark = pytest.mark.xdist_group("driver_limits")

KERNELS = """
import torch

@triton.jit
def other(x):
    tl.store(x, 1.0)

@triton.jit
def describes(x, n):
    tl.make_tensor_descriptor(x, [n], [1], [32]).store([0], tl.zeros([32], tl.float32))

def twice(x):
    half, y = torch.empty_like(x), torch.empty_like(x)
    half.zero_()
    scale[(1,)](x, half, 2.0, len(x), BLOCK=128)
    other[(1,)](y)
    scale[(1,)](half, y, 2.0, len(x), BLOCK=128)
    return y
"""
TABLES = """
[function.twice]
python = "kernels.py:twice"
signature = "x: fp32[n]"
returns = "y: fp32[n]"
dims = { n = "1..128" }
"""
SCRATCH_TABLE = """
[kernel.describes]
triton = "kernels.py:describes"
signature = "x: *fp32, n: i32"
grid = "1"
targets = ["sm_90a"]
"""
CUBIN, PTX = "\x7fELF", ".target"
WORK = ("launch", "fill", "allocate")


def build(folder, cache, tables, targets):
    project = Project(folder, cache).declare(SCALE_TABLE + tables, SCALE + KERNELS, targets)
    project.tool("build")
    return project


@pytest.fixture(scope="module")
def nvidia(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("nvidia")
    return build(folder, cache, TABLES + SCRATCH_TABLE, ["sm_90a", "compute_80"])


@pytest.fixture(scope="module")
def amd(tmp_path_factory, cache):
    return build(tmp_path_factory.mktemp("amd"), cache, TABLES, ["gfx942"])


@pytest.fixture
def vendor(request, cuda, hip):
    """A driver, and a library for it that has made no call."""
    driver = cuda if request.param == "nvidia" else hip
    driver.events()
    return driver, Library(request.getfixturevalue(request.param).out, "ops")


@pytest.fixture
def ops(nvidia, cuda):
    cuda.events()
    return Library(nvidia.out, "ops")


# It reads none of its arguments, so it serves every entry point.
FALLBACK = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 42)


def bind(ops, stream):
    handle = ctypes.c_void_p()
    return ops.twice_bind(stream, X, Y, 100, None, 0, ctypes.byref(handle)), handle


@pytest.mark.parametrize(
    ("vendor", "function", "code"),
    [
        *(("nvidia", "cuLibraryLoadData", code) for code in (200, 209, 218, 221, 222, 223, 300)),
        # With lazy loading, the driver reads the image only in these.
        ("nvidia", "cuLibraryGetKernel", 209),
        ("nvidia", "cuKernelGetFunction", 222),
        *(("amd", "hipModuleLoadData", code) for code in (200, 209, 218, 303)),
        ("amd", "hipModuleGetFunction", 209),
    ],
    indirect=["vendor"],
)
def test_a_rejected_image_counts_as_no_code(vendor, function, code):
    driver, ops = vendor
    stream = driver.stream()
    with driver.rejecting(function, code):
        assert ops.scale_supported(stream, X, Y, 2.5, 10) == 1001
        assert ops.scale(stream, X, Y, 2.5, 10) == 1001
        for words in (f"{function} failed", f"({code})", "update the driver"):
            assert words in ops.error
        assert ops.load(stream) == 1001
        assert bind(ops, stream)[0] == 1001

        ops.scale_set_fallback(FALLBACK, None)
        assert ops.scale(stream, X, Y, 2.5, 10) == 42
        assert ops.scale(stream, X, Y, 2.5, -1) == 1003
        assert ops.rt_fallback_count(b"ops_scale", 1001) == 1
    assert driver.events(*WORK) == []


def test_other_errors_of_loading_are_returned_and_not_remembered(ops, cuda):
    ops.scale_set_fallback(FALLBACK, None)
    with cuda.rejecting("cuLibraryLoadData", 2):
        assert ops.scale_supported(cuda.stream(), X, Y, 2.5, 10) == 2
        assert ops.scale(cuda.stream(), X, Y, 2.5, 10) == 2
    assert cuda.launch(ops, "scale", X, Y, 2.5, 10).code == "sm_90a"


def test_a_rejection_is_remembered_for_its_device_until_unloading(ops, cuda):
    with cuda.rejecting("cuKernelGetFunction", 209):
        assert [ops.scale(cuda.stream(80), X, Y, 2.5, 10) for _ in range(3)] == [1001] * 3
    assert len(cuda.events("reject")) == 1
    assert cuda.launch(ops, "scale", X, Y, 2.5, 10, device=86).code == "compute_80"
    assert ops.scale(cuda.stream(80), X, Y, 2.5, 10) == 1001
    ops.rt_unload()
    assert cuda.launch(ops, "scale", X, Y, 2.5, 10, device=80).code == "compute_80"


def test_ptx_runs_where_the_cubin_is_rejected(ops, cuda):
    stream = cuda.stream()
    ops.scale_set_fallback(FALLBACK, None)
    with cuda.rejecting("cuLibraryLoadData", 200, CUBIN):
        assert ops.scale_supported(stream, X, Y, 2.5, 10) == 0
        assert cuda.launch(ops, "scale", X, Y + 4, 2.5, 10).code == "compute_80"
        assert ops.rt_hint_miss_count(None) == 1
        assert ops.describes(stream, X, 32) == 1001  # it has no PTX

        status, handle = bind(ops, stream)
        assert status == 0
        assert [launch.code for launch in cuda.events("launch")] == ["compute_80"] * 3
        ops.rt_destroy(handle)


def test_loading_ahead_goes_on_to_the_ptx(ops, cuda):
    with cuda.rejecting("cuLibraryLoadData", 200, CUBIN):
        assert ops.load(cuda.stream()) == 0
        cuda.events()
        ops.run("twice", X, Y, 100, Y, 2**20, stream=cuda.stream())
    assert cuda.events("load", "reject") == []


def test_a_rejected_ptx_does_not_matter_where_a_cubin_runs(ops, cuda):
    with cuda.rejecting("cuLibraryLoadData", 222, PTX):
        assert [ops.load(cuda.stream(device)) for device in (80, 90)] == [1001, 0]
        assert cuda.launch(ops, "scale", X, Y, 2.5, 10).code == "sm_90a"


def test_one_rejected_kernel_stops_its_function_before_any_step_and_no_other(ops, cuda):
    with cuda.rejecting("cuLibraryLoadData", 222, "other"):
        assert ops.twice_supported(cuda.stream(), X, Y, 100, None, 0) == 1001
        assert ops.twice(cuda.stream(), X, Y, 100, None, 0) == 1001
        assert cuda.events(*WORK) == []
        assert cuda.launch(ops, "scale", X, Y, 2.5, 10).code == "sm_90a"


def test_orin_takes_ptx_and_never_a_desktop_cubin(project, cuda):
    ops = project.declare(targets=["sm_80", "compute_80"]).library()
    cuda.events()
    ops.run("scale", X, Y, 2.5, 10, stream=cuda.stream(87))
    assert [event.kind for event in cuda.events()] == ["load", "launch"]
    assert cuda.launch(ops, "scale", X, Y, 2.5, 10, device=87).code == "compute_80"
    assert cuda.launch(ops, "scale", X, Y, 2.5, 10, device=89).code == "sm_80"


@pytest.mark.parametrize("vendor", ["nvidia", "amd"], indirect=True)
def test_without_memory_pools_a_function_needs_a_workspace_or_a_handle(vendor):
    driver, ops = vendor
    stream = driver.stream()
    with driver.without_pools():
        assert ops.twice_supported(stream, X, Y, 100, None, 0) == 1002
        assert ops.twice(stream, X, Y, 100, None, 0) == 1002
        assert "the device has no memory pools" in ops.error
        ops.twice_set_fallback(FALLBACK, None)
        assert ops.twice(stream, X, Y, 100, None, 0) == 42
        assert driver.events(*WORK) == []

        assert ops.twice_supported(stream, X, Y, 100, Y, 2**20) == 0
        ops.run("twice", X, Y, 100, Y, 2**20, stream=stream)
        assert [event.kind for event in driver.events(*WORK)] == ["fill", *["launch"] * 3]
        status, handle = bind(ops, stream)
        assert (status, ops.rt_run(handle, stream)) == (0, 0)
        ops.rt_destroy(handle)


def test_without_memory_pools_only_a_kernel_with_scratch_is_declined(ops, cuda):
    with cuda.without_pools():
        assert ops.describes_supported(cuda.stream(), X, 32) == 1002
        assert ops.describes(cuda.stream(), X, 32) == 1002
        assert ops.scale_supported(cuda.stream(), X, Y, 2.5, 10) == 0
        assert ops.scale(cuda.stream(), X, Y, 2.5, 10) == 0


def test_unloading_destroys_the_pool_of_each_device(ops, cuda):
    before = cuda.native.fake_count_pools()
    for _ in range(2):
        for device in (90, 80, 90):
            ops.run("twice", X, Y, 100, None, 0, stream=cuda.stream(device))
        assert cuda.native.fake_count_pools() == before + 2
        ops.rt_unload()
        ops.rt_unload()
        assert cuda.native.fake_count_pools() == before


OWN_HIP = r"""
#include <dlfcn.h>
#include <stdio.h>
#include "ops.h"
int main(int count, char** words) {
  void* own = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
  const int status = ops_scale(NULL, (float*)16, (float*)32, 2.5f, 1);
  const char* (*take_events)(void) = (const char* (*)(void))dlsym(own, "fake_take_events");
  printf("%d %d %s", status, dlopen(words[2], RTLD_NOW | RTLD_NOLOAD) != NULL, take_events());
}
"""


@pytest.mark.parametrize("name", ["libamdhip64.so.6", "libamdhip64.so.8", "libamdhip64-1f2e.so.7"])
def test_the_hip_runtime_of_the_process_is_used_and_no_other_is_loaded(amd, tmp_path, name):
    # Another release has a different soname, so the loader would load it as a second library.
    image = (FAKES / "libamdhip64.so").read_bytes()
    (tmp_path / name).write_bytes(image.replace(b"libamdhip64.so\0", b"libanother.so\0\0"))
    (tmp_path / "rocm").mkdir()
    installed = shutil.copy(FAKES / "libamdhip64.so", tmp_path / "rocm")
    amd.write("main.c", OWN_HIP)
    amd.run("cc", "main.c", "-Ibuild/include", "build/lib/libops.a", "-o", tmp_path / "main")
    env = {"LD_LIBRARY_PATH": tmp_path / "rocm"}
    said = amd.run(tmp_path / "main", tmp_path / name, installed, env=env).stdout
    assert said.startswith("0 0 ")
    assert '"kind":"launch"' in said
