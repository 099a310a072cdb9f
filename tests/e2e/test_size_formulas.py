"""Random formulas of python/precast/sizes, checked against Python's own arithmetic."""

import math
import random
import sys

import pytest

from harness import BUILD, ROOT
from harness.project import run

sys.path.insert(0, str(ROOT / "python"))
from precast.sizes import formulas, normal_form, operators
from precast.sizes.parser import parse
from precast.sizes.products import Product, factors_of
from precast.sizes.symbolic import Explorer, Symbol

COUNT = 1500
RANGES = {"a": (0, 12), "b": (1, 5), "c": (-9, 9)}
# Written out here, so that a mistake in the table of operators cannot hide itself.
FUNCTIONS = {
    "cdiv": lambda a, b: (a + b - (1 if b > 0 else -1)) // b,
    "next_pow2": lambda n: next(2**k for k in range(200) if 2**k >= n) if n > 0 else 0,
}
INTEGER_OPERATORS = ["+", "-", "*"] * 3 + ["//", "%", "cdiv", "min", "max", "&", "|", "^"]
INTEGER_OPERATORS += ["<<", ">>", "next_pow2"]
OTHER_OPERATORS = ["neg", "~", "abs", "**", "if", "and", "or", "not", *operators.COMPARISONS]


def random_tree(rng, spellings, depth, constants=(0, 1, 2, 3, 4, 16, -1, -3)):
    """A name, a number, or a tuple of an operator and its operands."""
    if depth == 0 or rng.random() < 0.15:
        return rng.choice([*RANGES, *RANGES, rng.choice(constants)])
    spelling = rng.choice(spellings)
    arity = 1 if spelling in ("neg", "~", "abs", "not", "next_pow2") else 2 + (spelling == "if")
    operands = [random_tree(rng, spellings, depth - 1, constants) for _ in range(arity)]
    if spelling in ("<<", ">>", "**"):
        operands[1] = rng.choice([0, 1, 2, "b"] if spelling != "**" else [0, 2])
    return ("-" if spelling == "neg" else spelling, *operands)


def python_text(tree):
    """With brackets everywhere, so that no precedence matters."""
    if not isinstance(tree, tuple):
        return f"({tree})"
    spelling, *operands = tree[0], *map(python_text, tree[1:])
    if spelling == "if":
        return "({1} if {0} else {2})".format(*operands)
    if spelling in ("cdiv", "min", "max", "next_pow2", "abs"):
        return f"{spelling}({', '.join(operands)})"
    return f"({f' {spelling} '.join(operands if len(operands) == 2 else ['', *operands])})"


def formula_of(tree):
    if isinstance(tree, tuple):
        return formulas.make(tree[0], *map(formula_of, tree[1:]))
    return formulas.name(tree) if isinstance(tree, str) else formulas.literal(tree)


def normal_form_of(tree):
    if isinstance(tree, str):
        return normal_form.atom(formulas.name(tree), *RANGES[tree])
    if isinstance(tree, int):
        return normal_form.constant(tree)
    operands = map(normal_form_of, tree[1:])
    if tree[0] == "next_pow2":
        return normal_form.next_pow2(*operands)
    return normal_form.apply(tree[0], *operands)


def by_python(text, values):
    return eval(text, dict(FUNCTIONS), values)


def by_table(formula, values):
    if formula.operands:
        return operators.apply(formula.spelling, *(by_table(f, values) for f in formula.operands))
    return values[formula.text] if formula.is_name else formula.value


def divides_by_zero(tree, values):
    """Anywhere, even in an operand that Python would skip."""
    if not isinstance(tree, tuple):
        return False
    if any(divides_by_zero(operand, values) for operand in tree[1:]):
        return True
    return tree[0] in ("//", "%", "cdiv") and by_python(python_text(tree[2]), values) == 0


def random_cases(spellings, depth=4, **more):
    """Each has a tree, values for its names, and Python's result."""
    rng, cases = random.Random(0), []
    while len(cases) < COUNT:
        tree = random_tree(rng, spellings, rng.randint(1, depth), **more)
        values = {name: rng.randint(*ends) for name, ends in RANGES.items()}
        if not divides_by_zero(tree, values):
            cases.append((tree, values, by_python(python_text(tree), values)))
    return cases


def by_the_tool(texts_and_values):
    """An integer for each, or None for a fault."""
    lines = [
        ";".join(map(str, [f"int({text})", *values.values(), 0.0, True]))
        for text, values in texts_and_values
    ]
    answers = run(BUILD / "bin/probe", "expressions", stdin="\n".join(lines)).stdout.splitlines()
    results = [answer.partition(";")[0] for answer in answers]
    return [None if result == "fault" else int(result) for result in results]


def test_a_formula_keeps_its_value_when_it_is_printed_and_parsed():
    cases = random_cases(INTEGER_OPERATORS + OTHER_OPERATORS * 2, depth=3)
    printed = [(formula_of(tree).text, values) for tree, values, _ in cases]
    for (text, values), (*_, expected) in zip(printed, cases, strict=True):
        assert by_python(text, values) == expected, (text, values)
        assert by_table(parse(text), values) == expected, (text, values)
    assert by_the_tool(printed) == [expected for *_, expected in cases]


def test_a_normal_form_has_the_same_value_and_stays_within_its_bounds():
    cases = random_cases(INTEGER_OPERATORS)
    printed = []
    for tree, values, expected in cases:
        form = normal_form_of(tree)
        printed.append((form.formula.text, values))
        assert by_python(form.formula.text, values) == expected, (tree, values)
        assert by_table(parse(form.formula.text), values) == expected, (tree, values)
        assert form.bounds[0] <= expected <= form.bounds[1], (tree, values)
    assert by_the_tool(printed) == [expected for *_, expected in cases]


def test_near_the_ends_of_64_bits_the_tool_gives_the_right_value_or_a_fault():
    constants = (3, 2**31, 2**62, 2**63 - 1, -(2**63))
    cases = random_cases(["+", "-", "*", "//", "%", "cdiv", "max"], depth=2, constants=constants)
    results = by_the_tool((normal_form_of(tree).formula.text, values) for tree, values, _ in cases)
    for (tree, values, expected), result in zip(cases, results, strict=True):
        assert result in (expected, None), (tree, values)
    assert 0 < results.count(None) < COUNT / 4


def test_a_comparison_is_decided_only_if_every_call_agrees():
    rng, decided = random.Random(0), 0
    for tree, values, value in random_cases(INTEGER_OPERATORS, depth=3):
        comparison, limit = rng.choice(list(operators.COMPARISONS)), rng.randint(-3, 20)
        result = normal_form.decide(comparison, normal_form_of(tree), normal_form.constant(limit))
        assert result in (None, eval(f"{value} {comparison} {limit}")), (tree, values, limit)
        decided += result is not None
    assert COUNT / 10 < decided < COUNT


def test_a_product_has_the_same_value_and_one_text_in_any_order():
    for tree, values, expected in random_cases(["*", "*", "*", "+", "//", "neg"]):
        factors = list(factors_of(formula_of(tree)))
        text = Product.of(factors).text
        assert by_python(text, values) == expected, (tree, values)
        assert Product.of(reversed(factors)).text == text


def test_exactly_one_code_path_of_a_symbol_applies_and_gives_pythons_value():
    spellings = [each for each in INTEGER_OPERATORS if each not in FUNCTIONS] + OTHER_OPERATORS
    for tree, values, expected in random_cases(spellings, depth=3):
        explorer, results = Explorer(), []
        symbols = {name: Symbol(formulas.name(name), int, explorer) for name in RANGES}
        for result in explorer.explore(lambda: by_python(python_text(tree), symbols)):  # noqa: B023
            if all(by_python(condition, values) for condition in explorer.conditions):
                is_symbol = type(result) is Symbol
                results.append(by_python(result.formula.text, values) if is_symbol else result)
        assert results == [expected], (tree, values)


@pytest.mark.parametrize(
    "text",
    [
        "in + lambda * w.0",
        "is if if else else",
        "0 if x is None else c_div(n, 2) + c_mod(n, -3)",
        "aligned(x + 4 * n, 16)",
        "a * 1e-05 + 2.5 - float('-inf')",
        "(-2) ** n - -2 ** n",
    ],
)
def test_the_parser_reads_what_the_tool_prints(text):
    assert parse(text).text == text


@pytest.mark.parametrize("text", ["", "a +", "(a", "a b", "a < b < c", "sqrt(a)", "cdiv(a)", "a $"])
def test_the_parser_rejects_what_is_not_a_formula(text):
    with pytest.raises(ValueError, match="is not a formula"):
        parse(text)


def test_literals_that_need_care():
    assert by_the_tool([(formulas.literal(-(2**63)).text, dict.fromkeys("abc", 0))]) == [-(2**63)]
    assert math.isnan(parse(formulas.literal(math.nan).text).value)
    assert parse("x is not None").text == "not x is None"
