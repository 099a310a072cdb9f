"""TileLang programs, as the fake driver sees their launches. tests/gpu checks their numbers."""

import json
import shutil
import struct

import pytest

from harness import ROOT
from harness.builder import Builder
from harness.library import Library
from harness.project import Project, X, Y, Z, needs_nvcc

pytestmark = [pytest.mark.extended, needs_nvcc]
shares_mixed = pytest.mark.xdist_group("examples/mixed")
shares_languages = pytest.mark.xdist_group("tests/kernels/languages")
UNSUPPORTED, INVALID = 1002, 1003


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, cache):
    """The example, for one target, vendored and then built with nothing but CMake."""
    project = Project(tmp_path_factory.mktemp("mixed"), cache)
    shutil.copytree(ROOT / "examples/mixed", project.folder, dirs_exist_ok=True)
    manifest = (project.folder / "precast.toml").read_text()
    start, end = manifest.index("[kernel.attention]"), manifest.index("[kernel.center]")
    project.write(
        "precast.toml", (manifest[:start] + manifest[end:]).replace('"sm_80", "sm_', '"sm_')
    )
    project.tool("vendor")
    return project


@pytest.fixture(scope="module")
def library(mixed, compilers_only):
    builder = Builder(mixed.folder / "vendor", mixed.out, compilers_only)
    builder.configure("-DBUILD_SHARED_LIBS=ON", f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={mixed.out}/lib")
    builder.make()
    shutil.copytree(builder.source / "include", mixed.out / "include")
    return Library(mixed.out, "mixed")


@pytest.fixture(scope="module")
def languages(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("languages"), cache)
    shutil.copytree(ROOT / "tests/kernels/languages", project.folder, dirs_exist_ok=True)
    return project.library()


def values(launch, layout):
    return struct.unpack("<" + layout, bytes.fromhex("".join(launch.arguments)))


def launches(cuda, library, entry, *arguments):
    cuda.events()
    library.run(entry, *arguments, stream=cuda.stream())
    return cuda.events("launch")


@shares_mixed
def test_a_gemm_with_descriptors(library, cuda):
    assert "gemm(void* stream, const void* a, const void* b, void* c, int64_t M);" in library.header
    cuda.events()
    library.run("gemm", X, Y, Z, 1001, stream=cuda.stream())
    *maps, launch = cuda.events("tensor_map", "launch")
    assert [(m.base, m.shape, m.strides, m.box) for m in maps] == [
        (X, [4096, 1001], [8192], [64, 128]),
        (Y, [4096, 4096], [8192], [64, 256]),
        (Z, [4096, 1001], [8192], [64, 128]),
    ]
    # A third of the threads only load.
    assert (launch.grid, launch.threads) == ([16, 8, 1], 384)
    assert launches(cuda, library, "gemm", X, Y, Z, 0) == []
    for rows in (-1, -1000, 2**31):
        assert library.gemm(cuda.stream(), X, Y, Z, rows) == INVALID


@shares_mixed
def test_a_descriptor_is_encoded_again_only_when_it_differs(library, cuda):
    first = cuda.launch(library, "gemm", X, Y, Z, 300)
    library.run("gemm", X, Y, Z, 300, stream=cuda.stream())
    (again,) = cuda.events("tensor_map", "launch")
    assert again.arguments == first.arguments
    library.run("gemm", X, Y, Z, 301, stream=cuda.stream())
    assert [(m.base, m.shape[1]) for m in cuda.events("tensor_map")] == [(X, 301), (Z, 301)]


@shares_mixed
def test_a_cuda_variant_takes_the_calls_that_tilelang_does_not(mixed, library, cuda):
    launch = cuda.launch(library, "gemm", X + 2, Y, Z, 5)
    assert (launch.grid, values(launch, "QQQ")) == ([5, 32, 1], (X + 2, Y, Z))
    assert "runs plain on grid (5, 32, 1)" in mixed.tool("explain", "gemm", "M=5", "a=2").stdout
    assert library.center(cuda.stream(), X + 4, Y, Z, 3) == UNSUPPORTED
    assert "aligned(x, 16)" in library.error


@shares_mixed
def test_two_programs_of_one_inner_name(mixed, library, cuda):
    first, second = launches(cuda, library, "center", X, Y, Z, 3)
    assert (first.grid, values(first, "QQi")) == ([3, 1, 1], (Y, X, 3))
    assert (second.grid, values(second, "QQQi")) == ([3, 2, 1], (Y, X, Z, 3))
    steps = [variant["steps"][0] for variant in mixed.variants()]
    assert len({step["sha256"] for step in steps if step["function"] == "main_kernel"}) == 3


@shares_mixed
def test_a_function_calls_tilelang_and_triton(library, cuda):
    cuda.events()
    assert library.project(cuda.stream(), X, Y, Z, 130, None, 0) == 0, library.error
    *maps, product, relu = cuda.events("tensor_map", "launch")
    assert [m.shape for m in maps] == [[200, 130], [200, 328], [328, 130]]
    assert product.grid == [3, 2, 1]
    assert values(relu, "QQiQQ")[:3] == (maps[2].base, Z, 130 * 328)
    assert library.project(cuda.stream(), X + 2, Y, Z, 130, None, 0) == INVALID


@shares_mixed
def test_the_lock_has_every_generator_and_source(mixed):
    lock = (mixed.folder / "precast.lock").read_text()
    for phrase in (
        "generator tilelang 0.1.13",
        "generator nvcc",
        "generator triton",
        " tiles.py\n",
    ):
        assert phrase in lock
    assert "package-source" not in lock
    for data in (path.read_bytes() for path in (mixed.folder / "vendor").rglob("*.cubin")):
        assert b"site-packages" not in data


@shares_languages
def test_parameters_are_reordered_and_dropped(languages, cuda):
    launch = cuda.launch(languages, "strided", X + 4, 99, 0.375, 2**32 + 5, Y, 77, 3)
    assert values(launch, "QQiqfi") == (Y, X + 4, 77, 2**32 + 5, 0.375, 3)


@shares_languages
def test_the_number_of_multiprocessors(languages, cuda):
    assert cuda.launch(languages, "persistent", X, 10).grid == [132, 1, 1]
    assert languages.persistent(cuda.stream(), X, 0) == UNSUPPORTED


@shares_languages
def test_a_grid_must_be_whole_clusters(languages, cuda):
    for entry, arguments in (("clustered", lambda n: (n, X)), ("ranks", lambda n: (X, n))):
        launch = cuda.launch(languages, entry, *arguments(6))
        assert (launch.grid, launch.attributes) == ([6, 1, 1], {"cluster": [2, 1, 1]})
        assert getattr(languages, entry)(cuda.stream(), *arguments(1)) == UNSUPPORTED


@shares_languages
def test_host_loops_and_branches(languages, cuda):
    for size, grids in ((4, [4, 4, 4]), (5, [5, 5, 5, 1])):
        assert [each.grid[0] for each in launches(cuda, languages, "staged", X, size)] == grids


@shares_languages
def test_an_autotuner_gives_its_first_configuration(languages, cuda):
    assert cuda.launch(languages, "eager_fp16", X, Y, 9, 256).threads == 32


@shares_languages
def test_a_dynamic_size_may_have_the_name_of_the_factorys_argument(languages, cuda):
    calls = [(f"{way}_size", X, 300) for way in ("replaced", "omitted", "given", "specialized")]
    for call in (*calls, ("count_up", X, 300, None, 0)):
        launch = cuda.launch(languages, *call)
        assert (launch.grid, values(launch, "Qi")) == ([300, 1, 1], (X, 300))
    assert "replaced_size(void* stream, int32_t* x, int64_t M);" in languages.header


FAULTY = """
    import tilelang
    import tilelang.language as T

    n = T.dynamic("n")

    def fill(WIDTH, turns=1):
        @T.prim_func
        def main(x: T.Tensor((n, WIDTH), T.float32)):
            for _ in T.serial(turns or n):
                with T.Kernel(n, threads=32) as row:
                    x[row, 0] = 1
        return main

    def misspelt():
        return fill(WIDHT)

    def flagged():
        @T.prim_func
        def main(x: T.Tensor((1,), T.float32)):
            with T.Kernel(1, threads=1):
                x[0] = 1
        return tilelang.compile(main, compile_flags="--no-such-flag")

    @tilelang.jit
    def eager(x, negates=False):
        width = T.const("width")
        x: T.Tensor((width,), T.float32)
        with T.Kernel(1, threads=1):
            x[0] = -1 if negates else 1

    def in_place(x):
        tilelang.compile(fill(4))(x)
        return x
"""


def test_each_fault_is_reported_in_its_own_words(project):
    tables = """
        [kernel.loop]
        tilelang = "kernels.py:fill"
        constants = { WIDTH = 4, turns = 0 }
        [kernel.lacking]
        tilelang = "kernels.py:fill"
        [kernel.misspelt]
        tilelang = "kernels.py:misspelt"
        [kernel.flagged]
        tilelang = "kernels.py:flagged"
        [kernel.constant]
        tilelang = "kernels.py:fill"
        signature = "x: *const fp32, n: i32"
        constants = { WIDTH = 4 }
        [kernel.static]
        tilelang = "kernels.py:fill"
        signature = "x: *fp32, n: i32, WIDTH: i32"
        constants = { WIDTH = 4 }
        [kernel.extra]
        tilelang = "kernels.py:fill"
        constants = { WIDTH = 4, turn = 2 }
        [kernel.eager]
        tilelang = "kernels.py:eager"
        constants = { width = 4, negate = true }
        [function.in_place]
        python = "kernels.py:in_place"
        signature = "x: fp32[n, 4]"
        returns = "_"
    """
    project.declare(tables).write("kernels.py", FAULTY)
    said = project.error(2)
    for complaint in (
        "kernel `loop`: the length of a loop around its launches is `n`",
        "missing 1 required positional argument: 'WIDTH'",
        "kernels.py:16:5: error: kernel `misspelt`: NameError",
        "--no-such-flag",
        "may write to `x`, which is declared `*const`",
        "`WIDTH` is both a C parameter and a constant",
        "did you mean `turns`?",
        "did you mean `negates`?",
        "`main` writes to the input `x`",
    ):
        assert complaint in said


def test_only_an_inferred_signature_needs_python_when_built_off(project):
    table = '[kernel.fill]\ntilelang = "kernels.py:fill"\nconstants = { WIDTH = 4 }\n'
    project.declare(table + 'signature = "x: *fp32, n: i64"\n', FAULTY)
    project.tool("build", "--no-kernels", env={"PRECAST_PYTHON": "/no/python"})
    prototype = "int ops_fill(void* stream, float* x, int64_t n);"
    assert prototype in (project.out / "include/ops.h").read_text()
    assert prototype in project.declare(table, FAULTY).library("--no-kernels").header


def test_another_release_is_refused(project):
    project.write("site/tilelang-0.1.9.dist-info/METADATA", "Name: tilelang\nVersion: 0.1.9\n")
    project.env["PYTHONPATH"] = project.folder / "site"
    checks = json.loads(project.tool("doctor", "--json").stdout)["checks"]
    (check,) = [check for check in checks if check["name"] == "tilelang"]
    assert (check["is_present"], check["hint"]) == (False, "pip install tilelang==0.1.13")
    project.declare('[kernel.fill]\ntilelang = "kernels.py:fill"\n', FAULTY)
    assert "has TileLang 0.1.9, and Precast needs 0.1.13" in project.error(3)


@shares_mixed
def test_on_the_cpu_only_its_triton_kernel_is_tested(mixed):
    result = mixed.tool("test", "--device", "cpu", "--locked", env={"PRECAST_NVCC": "/no/nvcc"})
    rows = [line.split() for line in result.stdout.splitlines()[:-1]]
    assert [row[2] for row in rows if row[0] == "ok"] == ["mixed_relu"]
    assert result.stdout.count("only Triton kernels run on the CPU") == len(rows) - 1 == 5
