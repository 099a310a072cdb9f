"""Integer formulas in a normal form, so that equal sizes are seen to be equal without a guard."""

import math
from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True, order=True)
class Atom:
    """A name, or an operation that is not a sum or a product."""

    text: str
    value: int = field(compare=False)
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


def value_of(a: Polynomial) -> int:
    return sum(c * math.prod(atom.value for atom in monomial) for monomial, c in a.items())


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


def text_of(a: Polynomial) -> str:
    text = ""
    for monomial in sorted(_in_order(a), key=lambda monomial: a[monomial] < 0):
        size = abs(a[monomial])
        factors = [str(size)] * (size != 1 or not monomial) + [atom.text for atom in monomial]
        sign = "-" if a[monomial] < 0 else "+"
        text += (f" {sign} " if text else sign.strip("+")) + " * ".join(factors)
    return text or "0"
