"""Polynomials with integer coefficients, whose variables are formulas."""

import math
from collections import Counter
from dataclasses import dataclass, field

from precast.sizes import formulas
from precast.sizes.formulas import Formula


@dataclass(frozen=True, order=True)
class Atom:
    """A name, or an operation that is not a sum or a product."""

    text: str  # as it stands in a product
    formula: Formula = field(compare=False)
    low: float = field(default=-math.inf, compare=False)
    high: float = field(default=math.inf, compare=False)


Monomial = tuple[Atom, ...]  # sorted, with repeats for powers
Polynomial = dict[Monomial, int]  # no coefficient is zero
Bounds = tuple[float, float]


def constant(value: int) -> Polynomial:
    return {(): value} if value else {}


def add(a: Polynomial, b: Polynomial, sign: int = 1) -> Polynomial:
    total = dict(a)
    for monomial, coefficient in b.items():
        total[monomial] = total.get(monomial, 0) + sign * coefficient
    return {monomial: coefficient for monomial, coefficient in total.items() if coefficient}


def multiply(a: Polynomial, b: Polynomial) -> Polynomial:
    product: Polynomial = {}
    for left, factor in a.items():
        product = add(product, {tuple(sorted(left + m)): factor * c for m, c in b.items()})
    return product


def _in_order(a: Polynomial) -> list[Monomial]:
    return sorted(a, key=lambda monomial: (-len(monomial), monomial))


def divide_exactly(a: Polynomial, b: Polynomial) -> Polynomial | None:
    """The q for which a == q * b whatever the atoms are, if there is one."""
    divisor = _in_order(b)[0]
    quotient: Polynomial = {}
    while a:
        leading = _in_order(a)[0]
        if a[leading] % b[divisor] or Counter(divisor) - Counter(leading):
            return None
        rest = tuple(sorted((Counter(leading) - Counter(divisor)).elements()))
        term = {rest: a[leading] // b[divisor]}
        quotient, a = add(quotient, term), add(a, multiply(term, b), -1)
    return quotient


def bounds_of(a: Polynomial) -> Bounds:
    low: float = 0
    high: float = 0
    for monomial, coefficient in a.items():
        corners: list[float] = [coefficient]
        for atom in monomial:
            corners = [x * y if x and y else 0 for x in corners for y in (atom.low, atom.high)]
            corners = [min(corners), max(corners)]
        low, high = low + corners[0], high + corners[-1]
    return low, high


def _term(coefficient: int, monomial: Monomial) -> Formula:
    factors = [atom.formula for atom in monomial]
    if coefficient == -1 and factors:
        factors[0] = formulas.make("-", factors[0])
    elif coefficient != 1 or not factors:
        factors.insert(0, formulas.literal(coefficient))
    return formulas.chain("*", factors)


def formula_of(a: Polynomial) -> Formula:
    """The terms that are added come before those that are subtracted."""
    if not a:
        return formulas.literal(0)
    first, *rest = sorted(_in_order(a), key=lambda monomial: a[monomial] < 0)
    formula = _term(a[first], first)
    for monomial in rest:
        sign = "-" if a[monomial] < 0 else "+"
        formula = formulas.make(sign, formula, _term(abs(a[monomial]), monomial))
    return formula
