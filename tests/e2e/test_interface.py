"""The built library as a linker, a compiler and a program without a GPU see it."""

import re

import pytest

from harness import BUILD, FAKES
from harness.drivers import unpack
from harness.library import Library
from harness.project import IMPORTS, SCALE, SCALE_TABLE, VECTOR_TABLE, X, Y, run

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
COMPILERS = [
    "cc -std=c99 -x c",
    "clang -std=c99 -x c",
    "c++ -std=c++20 -x c++",
    "clang++ -std=c++20 -x c++",
]

FALLBACK_PROGRAM = r"""
#include <stdio.h>
#include "ops.h"
static int by_hand(void* user, void* stream, const float* x, float* y, float alpha, int32_t n) {
  (void)stream;
  for (int i = 0; i < n; ++i) y[i] = alpha * x[i] + *(float*)user;
  return 0;
}
int main(void) {
  float x = 1, y = 0, bias = 10;
  int status = ops_scale(NULL, &x, &y, 2.5f, 1);
  printf("%d %d %s\n", status, ops_load(NULL), ops_error_string(status));
  ops_scale_set_fallback(by_hand, &bias);
  printf("%d", ops_scale(NULL, &x, &y, 2.5f, 1));
  printf(" %g %d\n", y, (int)ops_rt_fallback_count("ops_scale", status));
}
"""


def run_program(project, source, *libraries, env=None):
    project.write("main.c", source)
    project.run("cc", "main.c", "-Ibuild/include", *libraries, "-o", "main")
    return project.run("./main", env=env)


def has_real_driver():
    return "libcuda.so.1" in run("/sbin/ldconfig", "-p").stdout


def test_it_needs_only_libc_and_exports_only_its_own_names(project):
    project.declare().tool("build")
    dynamic = project.run("readelf", "-d", "build/lib/libops.so").stdout
    assert re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic) == ["libc.so.6"]
    for flag, name in (("-D", "libops.so"), ("-g", "libops.a")):
        listing = project.run("nm", flag, "--defined-only", f"build/lib/{name}").stdout
        symbols = re.findall(r"^\w+ \w (\S+)$", listing, re.MULTILINE)
        assert "ops_scale_supported" in symbols
        assert [symbol for symbol in symbols if not symbol.startswith("ops_")] == []
    assert "RWE" not in project.run("readelf", "-lW", "build/lib/libops.so").stdout


@pytest.mark.skipif(has_real_driver(), reason="this machine has a CUDA driver")
def test_without_a_driver_calls_return_1000_or_fall_back(project):
    project.declare().tool("build")
    quiet = run_program(project, FALLBACK_PROGRAM, "build/lib/libops.a")
    assert (quiet.stdout, quiet.stderr) == ("1000 1000 no GPU driver\n0 12.5 1\n", "")
    shared = {"PRECAST_LOG": 1, "LD_LIBRARY_PATH": project.out / "lib"}
    logged = run_program(project, FALLBACK_PROGRAM, "-Lbuild/lib", "-lops", env=shared)
    assert logged.stdout == quiet.stdout
    assert "running the fallback: no GPU driver: libcuda.so.1 could not be opened" in logged.stderr


def test_the_fallback_runs_on_a_device_with_no_code_or_when_switched_off(project):
    project.declare(targets=["sm_80"]).tool("build")
    for variables, first in (({}, "1001 1001"), ({"PRECAST_DISABLE": "all"}, "1004 1001")):
        env = {"LD_LIBRARY_PATH": FAKES, **variables}
        output = run_program(project, FALLBACK_PROGRAM, "build/lib/libops.a", env=env).stdout
        assert output.startswith(first)
        assert output.endswith("\n0 12.5 1\n")


def test_without_kernels_the_header_is_the_same_and_no_python_is_needed(project):
    project.declare(VECTOR_TABLE).tool("build")
    with_kernels = project.outputs()
    (project.folder / "kernels.py").unlink()
    project.tool("build", "--no-kernels", env={"PRECAST_PYTHON": "/no/python"})
    assert project.outputs()["include/ops.h"] == with_kernels["include/ops.h"]
    assert with_kernels["lib/libops.so"].count(b"\x7fELF") == 3
    assert project.outputs()["lib/libops.so"].count(b"\x7fELF") == 1
    output = run_program(project, FALLBACK_PROGRAM, "build/lib/libops.a").stdout
    assert output == "1004 1004 switched off\n0 12.5 1\n"


@pytest.mark.extended(needs=["clang", "clang++"])
@pytest.mark.parametrize("options", [["-t", "sm_90a"], ["-t", "gfx942"], ["--no-kernels"]], ids=str)
def test_awkward_names_and_text_compile_without_warnings(project, options):
    project.declare(
        r"""
        [kernel.class]
        triton = "kernels.py:k"
        signature = "new: *const bf16, stream: *i1?, new_: u64:16, linux: u8, _Bool: i1, user: fp16"
        host = "sm_count: u32, call: fp64"
        requires = "(linux >= 0 or sm_count == sm_count) and '*/ ??/ \\ \" é' != '/*'"
        bind = { tile = { descriptor = "new", shape = "linux, 64", block = "8, 64" } }
        grid = "int(call) + _Bool"
        [[kernel.class.variant]]
        name = "\"); abort(); /* %s %n ??/\n"
        """,
        """
        @triton.jit
        def k(new, stream, new_, linux, _Bool, user, tile):
            pass
        """,
    ).tool("build", "--sources-only", *options)
    source = project.out / "src/ops"
    project.write("user.c", '#include <complex.h>\n#include "build/include/ops.h"\n')
    for compiler in COMPILERS:
        project.run(*compiler.split(), *STRICT, "-fsyntax-only", "user.c")
        flags = [*STRICT, "-Wconversion", "-Wshadow", "-O2" if "++" in compiler else "-O0"]
        run(*compiler.split(), *flags, "-c", "ops.cpp", "-o", "ops.o", cwd=source)


def test_libraries_of_different_runtimes_live_in_one_program(project):
    for name in ("one", "two"):
        project.declare(name=name).tool("build", "--sources-only")
        runtime = project.out / f"src/{name}/precast-runtime.h"
        # As another release would, the second has other layouts and words under the same names.
        text = runtime.read_text()
        if name == "two":
            text = text.replace("int switched;", "char more[999]; int switched;")
            runtime.write_text(text.replace('"switched off"', '"off"'))
        run(
            "c++",
            "-std=c++20",
            "-c",
            f"{name}.cpp",
            "-o",
            project.folder / f"{name}.o",
            cwd=runtime.parent,
        )
    source = r"""
    #include <stdio.h>
    #include "one.h"
    #include "two.h"
    int main(void) {
      two_rt_set_enabled(NULL, false);
      printf("%d %d ", one_scale(NULL, NULL, NULL, 1, 1), two_scale(NULL, NULL, NULL, 1, 1));
      printf("%s, %s, [%s]\n", one_error_string(1004), two_error_string(1004), one_last_error());
    }
    """
    result = run_program(project, source, "one.o", "two.o", env={"LD_LIBRARY_PATH": FAKES})
    assert result.stdout == "0 1004 switched off, off, []\n"


def test_a_call_that_has_run_before_neither_locks_nor_allocates(project):
    project.declare(VECTOR_TABLE).tool("build")
    source = r"""
    #include <stdio.h>
    #include "ops.h"
    static int count;
    #define COUNTED(name) \
      void* __real_##name(void*, void*); \
      void* __wrap_##name(void* a, void* b) { ++count; return __real_##name(a, b); }
    COUNTED(pthread_mutex_lock) COUNTED(pthread_once) COUNTED(malloc) COUNTED(calloc)
    static int counted_call(int shift) {
      count = 0;
      return ops_scale(NULL, (float*)16, (float*)16 + shift, 1, 16) == 0 ? count > 0 : -1;
    }
    int main(void) {
      for (int i = 0; i < 4; ++i) printf("%d ", counted_call(i % 2));
    }
    """
    wraps = "-Wl,--wrap=pthread_mutex_lock,--wrap=pthread_once,--wrap=malloc,--wrap=calloc"
    result = run_program(
        project, source, "build/lib/libops.a", wraps, env={"LD_LIBRARY_PATH": FAKES}
    )
    assert result.stdout == "1 1 0 0 "


@pytest.mark.parametrize("target", ["sm_90a", "gfx942"])
def test_a_program_of_several_steps_and_temporaries(project, cuda, hip, target):
    driver = hip if target == "gfx942" else cuda
    run(BUILD / "bin/probe", "steps", project.out, target)
    (project.out / "lib").mkdir()
    flags = ["-shared", "-fPIC", *STRICT, "-o", project.out / "lib/libsteps.so"]
    run("c++", "-std=c++20", "steps.cpp", *flags, cwd=project.out / "src/steps")
    steps = Library(project.out, "steps")

    driver.events()
    steps.run("stage", X, Y, 100, stream=driver.stream())
    allocate, fill, *copies, free = driver.events()
    first, second = allocate.address, allocate.address + 512
    assert (allocate.bytes, free.address) == (1024, first)
    assert (fill.address, fill.bytes, fill.value) == (first, 400, 7)
    moves = [(vars(copy)["from"], copy.to, copy.bytes) for copy in copies]
    assert moves == [(X, second, 400), (first, Y, 400), (second, Y + 400, 400)]

    for n, status in ((0, 0), (-1, 1003), (2**61, 1003), (2**60, 1003)):
        assert steps.stage(driver.stream(), X, Y, n) == status
        assert driver.events() == []


def test_kernels_in_packages_and_awkward_files(project, cuda):
    project.write("pkg/__init__.py", "")
    project.write("pkg/base.py", IMPORTS + SCALE)
    project.write("pkg/relative.py", "from .base import scale\n")
    project.write("heavy/__init__.py", "import a_compiled_extension\n")
    project.write("heavy/alone.py", IMPORTS + SCALE)
    project.write(
        "my kernels é/json.py", "\ufeff" + (IMPORTS + SCALE).replace("\n", "\r\n").rstrip()
    )
    sources = ["pkg/relative.py", "heavy/alone.py", "my kernels é/json.py", "pkg.base"]
    tables = "".join(
        SCALE_TABLE.replace("kernel.scale", f"kernel.k{index}").replace("kernels.py", source)
        for index, source in enumerate(sources)
    )
    ops = project.declare(tables + '[python]\npath = ["."]\n').library()
    for index in range(len(sources)):
        assert unpack(cuda.launch(ops, f"k{index}", X, Y, 2.5, 9), "QQfi") == [X, Y, 2.5, 9]
    assert list(project.folder.rglob("__pycache__")) == []
