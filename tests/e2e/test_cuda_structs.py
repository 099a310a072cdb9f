"""Structs that a CUDA C++ kernel takes by value."""

import struct

from harness.project import X, Y, needs_nvcc, run

pytestmark = needs_nvcc

SOURCE = """
    struct Base { char tag; double weight; };
    template <class T> struct View { const T* data; int sizes[2][2]; };
    enum class Mode : short { plain, fancy };
    template <class T> struct alignas(32) Job : Base {
      View<T> views[2];
      float4* out;
      Mode mode;
      bool flag;
      union { int whole; short half; };
      struct {} nothing;
      char after;
    };
    template <class T> __global__ void work(char first, Job<T> job, dim3 shape, int last) {
      job.out->x = job.views[1].data[job.views[0].sizes[1][0]] + first + last + shape.y;
    }
"""
TABLE = """
    [kernel.work]
    cuda = "kernels.cu:work"
    signature = "x: *const T, out: *fp32?, n: i32, weight: fp64"
    types = { T = ["fp32"] }
    grid = "1"
    block = 1
    bind.first = 7
    bind.last = "-n"
    bind.shape = { fields = { z = 3, y = "n", x = 1 } }

    [kernel.work.bind.job.fields]
    weight = "weight"
    tag = "n"
    views = [
      { fields = { data = "x", sizes = [[1, 2], [3, "n"]] } },
      { fields = { data = "x + n", sizes = [[5, 6], [7, "2 * n"]] } },
    ]
    out = "out"
    mode = 1
    flag = "n > 9"
    whole = -2
    nothing = { fields = {} }
    after = 4
"""
JOB = "<b7xd" + "Q4i" * 2 + "Qh?xixb14x"


def declare(project, table=TABLE, source=SOURCE):
    project.declare(table).write("kernels.cu", source)
    project.env["PRECAST_PYTHON"] = "/no/python"
    return project


def expected(x, out, n, weight):
    job = struct.pack(
        JOB, n, weight, x, 1, 2, 3, n, x + 4 * n, 5, 6, 7, 2 * n, out, 1, n > 9, -2, 4
    )
    return [
        data.hex() for data in (b"\x07", job, struct.pack("<3I", 1, n, 3), struct.pack("<i", -n))
    ]


def test_fields_go_where_the_compiler_put_them(project, cuda):
    ops = declare(project).library()
    assert cuda.launch(ops, "work_fp32", X, Y, 10, 0.1).arguments == expected(X, Y, 10, 0.1)
    assert cuda.launch(ops, "work_fp32", X, None, 9, 2.0).arguments == expected(X, 0, 9, 2.0)

    assert ops.work_fp32(cuda.stream(), X, Y, 128, 0.0) == 1003
    assert "job.tag (n) is 128" in ops.error
    assert ops.work_fp32(cuda.stream(), X, Y + 4, 1, 0.0) == 1002  # a float4 must be aligned

    project.tool("build", "--sources-only")
    for compiler in ("cc -std=c99 -x c", "c++ -std=c++20"):
        run(
            *compiler.split(),
            "-Wall",
            "-Wextra",
            "-Werror",
            "-fsyntax-only",
            "ops.cpp",
            cwd=project.out / "src/ops",
        )


def test_mistakes_in_the_fields_are_named(project):
    mistakes = {
        "narrow": ('tag = "n"', 'tag = "weight"', "`job.tag` is fp64 here, but `work` takes i8"),
        "constant": ("out: *fp32", "out: *const fp32", "may write to `job.out`"),
        "number": ("mode = 1", "mode = []", "`job.mode` is neither a struct nor an array"),
        "element": ('data = "x",', 'data = "n",', "`job.views[0].data` is i32 here"),
        "in_padding": ('flag = "n > 9"', "", "not every field of `job` has a value"),
        "at_the_end": ("after = 4", "", "after `nothing`"),
        "inherited": ('tag = "n"', "", "bytes are left at its start"),
        "misspelt": ("weight =", "wieght =", "`job` has no field `wieght`"),
        "short_list": ("[1, 2], [3", "[1], [3", "`job.views[0].sizes[0]` is an array of 2"),
        "overlap": ("whole = -2", "whole = -2\nhalf = 1", "`whole` and `half` of `job` overlap"),
        "positional": (
            '{ fields = { z = 3, y = "n", x = 1 } }',
            "[1, 2, 3]",
            "`shape` is a struct",
        ),
    }
    tables = "".join(
        TABLE.replace(old, new).replace("kernel.work", f"kernel.{name}")
        for name, (old, new, _) in mistakes.items()
    )
    said = declare(project, tables).error(2)
    assert f"{len(mistakes)} of {len(mistakes)} entry points failed" in said
    for _, _, complaint in mistakes.values():
        assert complaint in said
