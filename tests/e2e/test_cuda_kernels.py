"""CUDA C++ kernels, which take nvcc and no Python."""

import json
import struct

import pytest

from harness.builder import files_of
from harness.project import Project, X, Y, needs_nvcc

pytestmark = needs_nvcc

SOURCE = """
    #include <factor.cuh>
    namespace {
    // Its attributes and defaults have commas, brackets and comparisons of their own.
    template <typename T, int THREADS = (3 > 2 ? 64 : 32), bool ADDS = false>
    __global__ void __launch_bounds__(THREADS, 1) scale(
        const T* __restrict__ x, T y[], float alpha, long long n = 1 << 3) {
      if (threadIdx.x < n) y[threadIdx.x] = x[threadIdx.x] * alpha * factor + ADDS;
    }
    template __global__ void scale<double>(const double*, double*, float, long long);
    }
    struct Pair { int a, b; };
    __global__ void paired(Pair pair) {}
"""
TABLE = """
    [kernel.scale]
    cuda = "kernels.cu:scale"
    signature = "n: i64, alpha: fp32, y: *T, x: *const T"
    types = { T = ["fp32"] }
    constants = { ADDS = true }
    grid = "cdiv(n, 64)"
    block = "32, 2"
    include_dirs = ["first", "in $(touch ran) `touch ran`"]
    defines = { NOTE = '"$(touch ran)"' }
"""
HEADER = "in $(touch ran) `touch ran`/factor.cuh"


def declare(project, table=TABLE, source=SOURCE):
    project.declare(table)
    project.write("kernels.cu", source)
    project.write(HEADER, "static_assert(sizeof NOTE == 13);\nconstexpr float factor = 2;\n")
    (project.folder / "first").mkdir(exist_ok=True)
    project.env["PRECAST_PYTHON"] = "/no/python"
    return project


def test_parameters_go_by_name_and_headers_are_tracked(project, cuda):
    library = declare(project).library()
    launch = cuda.launch(library, "scale_fp32", 2**32 + 5, 0.375, Y, X)
    assert (launch.grid, launch.threads) == ([2**26 + 1, 1, 1], 64)
    packed = bytes.fromhex("".join(launch.arguments))
    assert struct.unpack("<QQfq", packed) == (X, Y, 0.375, 2**32 + 5)
    (step,) = project.variants()[0]["steps"]
    assert step["block"] == [32, 2, 1]
    assert "scaleIfLi64ELb1E" in step["function"]
    assert b"paired" not in (project.out / "lib/libops.so").read_bytes()

    assert project.json("build")["was_current"]
    digests = {step["sha256"]}
    for header, factor in ((HEADER, 3), ("first/factor.cuh", 4)):
        project.write(header, f"constexpr float factor = {factor};\n")
        assert project.json("build")["compiled"] == 1
        digests.add(project.variants()[0]["steps"][0]["sha256"])
    assert len(digests) == 3


def test_a_vendored_tree_is_the_same_anywhere_and_knows_its_headers(project, tmp_path):
    other = Project(tmp_path / "else where", tmp_path / "other cache")
    for each in (project, other):
        declare(each).tool("vendor")
    assert files_of(project.folder) == {
        name.replace("else where", "project"): data for name, data in files_of(other.folder).items()
    }
    assert "\ngenerator nvcc 1" in (project.folder / "precast.lock").read_text()
    project.write(HEADER, "")
    assert "factor.cuh has changed" in project.tool("check", status=1).stderr


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("n: i64", "n: i32", "`n` is i32 here, but `scale` takes i64"),
        ("y: *T", "y: *fp16", "`y` is *fp16 here, but `scale` takes *fp32"),
        ("y: *T", "y: *const T", "may write to `y`"),
        ("alpha: fp32, ", "", "parameter `alpha` of `scale` has no value"),
        ("alpha:", "alpah:", "did you mean `alpha`?"),
        ('"32, 2"', "128", "__launch_bounds__ allow 64"),
        ('"32, 2"', '"n"', "`block` must be known at build time"),
        ("block =", "shared = 300000\nblock =", "it needs 300000 bytes of shared memory"),
        (":scale", ":scael", "did you mean `scale`?"),
        ("block =", "num_warps = 4\nblock =", "`num_warps` is for `triton` kernels"),
        ("block =", 'nvcc_flags = ["-D$(id)"]\nblock =', "a flag must start with"),
    ],
)
@pytest.mark.xdist_group("one compile serves most of these")
def test_a_wrong_table(project, old, new, complaint):
    declare(project, TABLE.replace(old, new))
    status = 1 if "may write" in complaint or "it needs" in complaint else 2
    said = project.error(status)
    assert complaint in said
    assert "precast.toml:" in said


def test_a_compile_error_is_shown_at_its_line(project):
    said = declare(project, source=SOURCE.replace("* alpha", "* beta")).error(1)
    assert 'kernels.cu:8:1: error: kernel `scale`: identifier "beta" is undefined' in said


def test_a_struct_without_its_fields_is_refused(project):
    table = TABLE.replace(":scale", ":paired").replace("constants", "# constants")
    table = table.replace(", alpha: fp32, y: *T, x: *const T", "")
    said = declare(project, table).error(2)
    assert "neither a number nor a pointer" in said
    assert "bind.pair = { fields" in said


@pytest.mark.parametrize(("release", "complaint"), [(None, "no nvcc"), ("11.8.89", "too old")])
def test_a_missing_or_old_nvcc(project, release, complaint):
    nvcc = project.folder / "nvcc"
    if release:
        project.write("nvcc", f"#!/bin/sh\necho 'release 11.8, V{release}'\n").chmod(0o755)
    project.env["PRECAST_NVCC"] = nvcc
    checks = json.loads(project.tool("doctor", "--json").stdout)["checks"]
    (check,) = [check for check in checks if check["name"] == "nvcc"]
    assert not check["is_present"]
    assert complaint in check["detail"]
    assert complaint in declare(project).error(3)
