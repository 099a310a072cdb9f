"""Parameters and dimensions whose names are keywords or macros of C or C++."""

import keyword
import re

import pytest

from harness.drivers import unpack
from harness.project import X, Y, run

KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue contract_assert decltype default delete do double dynamic_cast else enum
    explicit export extern false float for friend goto if inline int long mutable namespace new
    noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast
    struct switch template this thread_local throw true try typedef typeid typename typeof
    typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq
    _Alignas _Atomic _BitInt _Bool _Complex _Decimal32 _Generic _Noreturn __asm__ __restrict
"""
OTHERS = """
    errno unix linux NULL I complex EOF NAN INFINITY EDOM M_PI CHAR_BIT UINT32_MAX INT8_MIN stdin
    assert offsetof size_t int32_t stream workspace workspace_bytes bytes handle user fallback call
    args status new_ OPS_RT_ABI_VERSION PRECAST_ops_H ops_rt_handle min cdiv
"""
NAMES = (KEYWORDS + OTHERS).split()
IN_PYTHON = [name for name in NAMES if not keyword.iskeyword(name)]
HEADERS = "assert complex errno fenv float inttypes iso646 limits math signal stdio stdlib time"
COMPILERS = ["cc -std=c99 -x c", "clang -std=gnu2x -x c", "c++ -std=gnu++23 -x c++"]
STRICT = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only"]


def compile_header(project):
    includes = [f"#include <{name}.h>" for name in HEADERS.split()]
    project.write("user.c", "\n".join([*includes, '#include "build/include/ops.h"\n']))
    for compiler in COMPILERS:
        project.run(*compiler.split(), *STRICT, "user.c")


def weighted_sum(names):
    return " + ".join(f"{weight} * {name}" for weight, name in enumerate(names, 1))


@pytest.mark.extended(needs=["clang"])
def test_keyword_names_compile_and_their_values_arrive(project, cuda):
    # In an expression `not` is always the operator, so it names no dimension.
    reserved = [name for name in NAMES if name not in IN_PYTHON and name != "not"] + ["in", "is"]
    dimensions = [*reserved, "int", "new", "true", "errno", "I", "stream", "workspace", "bytes"]
    signature = ", ".join(f"{name}: i32" for name in IN_PYTHON)
    listed = ", ".join(IN_PYTHON)
    project.declare(
        f"""
        [kernel.take]
        triton = "kernels.py:take"
        signature = "{signature}"
        host = "{", ".join(f"{name}: i32" for name in reserved)}, not: i32"
        grid = "{weighted_sum(IN_PYTHON)}, {weighted_sum(reserved)}"

        [function.forward]
        python = "kernels.py:forward"
        signature = "{signature}"

        [function.measure]
        python = "kernels.py:measure"
        signature = "this: u8[{", ".join(dimensions)}]:any"
        returns = "not: u8[1]:any"
        dims = {{ {", ".join(f'{name} = "1..3"' for name in dimensions)} }}
        """,
        f"""
        @triton.jit(do_not_specialize={IN_PYTHON})
        def take({listed}):
            pass

        def forward({listed}):
            take[(1,)]({listed})

        @triton.jit(do_not_specialize=["total"])
        def note(void, auto, total: tl.int64):
            tl.store(auto, total)

        def measure(this):
            result = this.new_empty(1)
            note[(1,)](this, result, sum(size * 4**i for i, size in enumerate(this.shape)))
            return result
        """,
    )
    ops = project.library("-j1")
    compile_header(project)

    values = list(range(100, 100 + len(IN_PYTHON)))
    extra = list(range(len(reserved)))
    launch = cuda.launch(ops, "take", *values, *extra, 0)
    assert unpack(launch, "i" * len(values)) == values
    sums = [sum(i * value for i, value in enumerate(each, 1)) for each in (values, extra)]
    assert launch.grid[:2] == sums
    assert unpack(cuda.launch(ops, "forward", *values, None, 0), "i" * len(values)) == values

    sizes = [1 + i % 3 for i in range(len(dimensions))]
    launch = cuda.launch(ops, "measure", X, Y, *sizes, None, 0)
    assert unpack(launch, "QQq") == [X, Y, sum(size * 4**i for i, size in enumerate(sizes))]


def macros_of(headers, standard):
    source = "".join(f"#include <{name}.h>\n" for name in headers.split())
    listing = run("cc", f"-std={standard}", "-dM", "-E", "-x", "c", "-", stdin=source).stdout
    return set(re.findall(r"^#define ([A-Za-z]\w*) ", listing, re.MULTILINE))


@pytest.mark.extended(needs=["clang"])
def test_no_macro_of_the_usual_headers_breaks_the_header(project):
    usual = macros_of("complex float iso646 limits math stdio stdlib time", "c99")
    macros = sorted(usual | macros_of("stdbool stddef stdint", "gnu2x"))
    assert {"linux", "INT_FAST8_MAX", "SIZE_WIDTH", "FLT_EPSILON"} < set(macros)
    table = f"""
        [kernel.take]
        triton = "kernels.py:take"
        signature = "{", ".join(f"{name}: i32" for name in macros)}"
        grid = 1
        """
    project.declare(table).tool("build", "--no-kernels", "--sources-only")
    compile_header(project)
