"""Random expressions, held against Python's own evaluation of the same text.

Each is evaluated by the tool, folded as constants, printed and read back, and compiled as generated
code. All four must give Python's result, or a fault where Python raises or leaves 64 bits.
"""

import ast
import math
import random

import pytest

from harness import BUILD, ROOT
from harness.project import run

COUNT = 6000
INTEGERS = [0, 1, -1, 2, 3, -3, 7, 16, 63, 64, -100, 1000, 2**31, -(2**31), 2**53 + 1]
INTEGERS += [2**62, 2**63 - 1, -(2**63) + 1]
FLOATS = [
    0.0,
    -0.0,
    0.1,
    -2.5,
    3.0,
    1e-300,
    1e300,
    2.0**53,
    2.0**63,
    -(2.0**63),
    math.inf,
    math.nan,
]


def literal(value):
    return (
        f"float('{value}')"
        if isinstance(value, float) and not math.isfinite(value)
        else repr(value)
    )


class Generator:
    """Parentheses are left out at random, so precedence is tested too."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, depth, leaves, forms):
        if depth == 0 or self.random.random() < 0.15:
            return self.random.choice(leaves)
        parts = {"I": self.integer, "F": self.real, "B": self.boolean, "N": self.number}
        form = self.random.choice(forms.split("; "))
        text = "".join(parts[c](depth - 1) if c in parts else c for c in form)
        # A choice between a float and an integer would be a float here, and either in Python.
        is_loose = " if " in form or " and " in form or " or " in form or "not " in form
        return f"({text})" if is_loose or self.random.random() < 0.6 else text

    def integer(self, depth):
        forms = (
            "I + I; I - I; I * I; I // I; I % I; -I; ~I; I & I; I | I; I ^ I; I << (I % 70 - 2); "
        )
        forms += "I >> I; (I) ** 2; (I) ** 5; cdiv(I, I); min(I, I); max(I, I, I); next_pow2(I); "
        forms += "abs(I); int(F); (B) + (I); I if B else I; I and I; I or I"
        return self.pick(depth, ["a", "b", "c", literal(self.random.choice(INTEGERS))], forms)

    def real(self, depth):
        forms = "F + (N); (N) - F; F * (N); (N) / (N); (I) / (I); F // (N); (N) % (F); -F; abs(F); "
        forms += "min(F, F); max(F, F); float(I); F if B else F"
        return self.pick(depth, ["x", literal(self.random.choice(FLOATS))], forms)

    def boolean(self, depth):
        forms = "N < N; N <= N; N == N; N != N; N > N; I >= I; I < I <= I; not B; not I; B and B; "
        forms += "B or B and not B; (B) & (B); (B) ^ (B); B if B else B; I in (1, a, 16); "
        forms += "I not in (0, b)"
        return self.pick(depth, ["p", "True", "False"], forms)

    def number(self, depth):
        return self.random.choice([self.integer, self.real])(depth)

    def case(self):
        text = self.random.choice([self.integer, self.real, self.boolean])(
            self.random.randint(1, 4)
        )
        values = {name: self.random.choice(INTEGERS) for name in "abc"}
        if self.random.random() < 0.5:
            values = {name: self.random.randint(-40, 40) for name in "abc"}
        return text, {**values, "x": self.random.choice(FLOATS), "p": self.random.random() < 0.5}


class CheckEveryStep(ast.NodeTransformer):
    def visit(self, node):
        node = self.generic_visit(node)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift):
            node = ast.Call(ast.Name("shift", ast.Load()), [node.left, node.right], [])
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call):
            return ast.Call(ast.Name("checked", ast.Load()), [node], [])
        return node


def checked(value):
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError
    return value


def python_result(text, values):
    functions = {
        "checked": checked,
        "shift": lambda value, count: value << min(count, 100),
        "cdiv": lambda a, b: -(-a // b),
        "next_pow2": lambda n: 1 << (n - 1).bit_length() if n > 0 else 0,
    }
    tree = ast.fix_missing_locations(CheckEveryStep().visit(ast.parse(text, mode="eval")))
    try:
        return repr(eval(compile(tree, "case", "eval"), functions, values))
    except (ArithmeticError, ValueError):
        return "fault"


def canonical(printed):
    return printed if printed == "fault" else repr(eval(printed))


@pytest.fixture(scope="module")
def cases():
    generator = Generator(seed=1)
    made = [generator.case() for _ in range(COUNT)]
    lines = [";".join([text, *map(literal, values.values())]) for text, values in made]
    answers = run(BUILD / "bin/probe", "expressions", stdin="\n".join(lines)).stdout.splitlines()
    return [
        (text, values, python_result(text, values), answer.split(";"))
        for (text, values), answer in zip(made, answers, strict=True)
    ]


def test_the_cases_are_neither_all_faults_nor_free_of_them(cases):
    assert 0.05 < sum(expected == "fault" for _, _, expected, _ in cases) / COUNT < 0.4


@pytest.mark.parametrize("way", range(3), ids=["evaluated", "folded", "printed and read back"])
def test_the_tool_agrees_with_python(cases, way):
    for text, values, expected, answers in cases:
        assert canonical(answers[way]) == expected, (text, values)


CASE_FUNCTION = r"""
static void case{index}(int64_t a, int64_t b, int64_t c, double x, bool p) {{
  RtFault fault = RT_FAULT_NONE;
  char text[64];
  (void)a, (void)b, (void)c, (void)x, (void)p;
  snprintf(text, sizeof text, {shown});
  fputs(fault ? "fault\n" : text, stdout);
}}"""


def c_literal(value):
    if isinstance(value, float):
        return {"inf": "RT_INFINITY", "nan": "RT_NAN"}.get(str(value), str(value))
    return str(value).lower()


@pytest.mark.parametrize(
    "compiler",
    [
        "c++ -std=c++20 -x c++",
        pytest.param("clang -std=c99 -x c", marks=pytest.mark.extended(needs=["clang"])),
    ],
)
def test_generated_code_agrees_with_python(cases, compiler, tmp_path):
    compiled = [case for case in cases if case[3][3]][:2000]
    source = ['#include "arithmetic.h"']
    for index, (_, _, expected, answers) in enumerate(compiled):
        is_float = expected not in ("fault", "True", "False") and not expected.lstrip("-").isdigit()
        show = '"%a\\n", (double)' if is_float else '"%lld\\n", (long long)'
        if expected == "fault":
            show = '"no fault: %g\\n", (double)'
        source.append(CASE_FUNCTION.format(index=index, shown=show + answers[3]))
    calls = [
        f"case{i}({', '.join(map(c_literal, c[1].values()))});" for i, c in enumerate(compiled)
    ]
    (tmp_path / "cases").write_text("\n".join([*source, "int main(void) {", *calls, "}\n"]))
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/runtime"]
    flags += ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
    run(*compiler.split(), tmp_path / "cases", *flags, "-o", tmp_path / "program")

    printed = run(tmp_path / "program").stdout.splitlines()
    for (text, values, expected, _), actual in zip(compiled, printed, strict=True):
        if actual.lstrip("-").startswith(("0x", "inf", "nan")):
            actual = repr(float.fromhex(actual))
        assert actual == {"True": "1", "False": "0"}.get(expected, expected), (text, values)
