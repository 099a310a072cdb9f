"""Integer formulas in a normal form, so that equal sizes are seen to be equal without a guard.

Sums and products are multiplied out into a polynomial. Every other operation becomes an atom of
the polynomial, with bounds that follow from those of its operands.

A normal form has the same value as the formula that it came from, wherever that has one. Its steps
are other steps, so near the ends of 64 bits the tool may report an overflow for only one of them.
"""

import math

from precast.sizes import formulas, operators, polynomials
from precast.sizes.formulas import Formula
from precast.sizes.operators import Precedence
from precast.sizes.polynomials import Atom, Bounds, Polynomial


class NormalForm:
    def __init__(self, terms: Polynomial) -> None:
        self.terms = terms
        self.constant = None if any(terms) else terms.get((), 0)  # its value, if it has no atom
        self._formula: Formula | None = None
        self._bounds: Bounds | None = None

    @property
    def formula(self) -> Formula:
        if self._formula is None:
            self._formula = polynomials.formula_of(self.terms)
        return self._formula

    @property
    def bounds(self) -> Bounds:
        """The least and the greatest value that it can have. Either may be infinite."""
        if self._bounds is None:
            self._bounds = polynomials.bounds_of(self.terms)
        return self._bounds


def constant(value: int) -> NormalForm:
    return NormalForm(polynomials.constant(value))


def atom(formula: Formula, low: float = -math.inf, high: float = math.inf) -> NormalForm:
    """A variable, or any integer formula that is to be taken as a whole."""
    if low == high:
        return constant(int(low))
    return NormalForm({(Atom(formula.text_within(Precedence.CALL), formula, low, high),): 1})


def apply(spelling: str, left: NormalForm, right: NormalForm) -> NormalForm:
    """For a binary operator that takes integers and gives an integer."""
    if spelling in ("+", "-"):
        return NormalForm(polynomials.add(left.terms, right.terms, 1 if spelling == "+" else -1))
    if spelling == "*":
        return NormalForm(polynomials.multiply(left.terms, right.terms))
    if spelling in ("min", "max"):
        return _min_or_max(spelling, left, right)
    if left.constant is not None and right.constant is not None:
        return constant(int(operators.apply(spelling, left.constant, right.constant)))
    if spelling in ("<<", ">>") and right.constant is not None:
        return apply("*" if spelling == "<<" else "//", left, constant(1 << right.constant))
    if spelling in ("//", "%", "cdiv"):
        return _divide(spelling, left, right)
    return atom(formulas.make(spelling, left.formula, right.formula))


def next_pow2(number: NormalForm) -> NormalForm:
    def rounded_up(bound: float) -> float:
        return max(bound, 0) if abs(bound) == math.inf else operators.next_pow2(int(bound))

    return atom(formulas.make("next_pow2", number.formula), *map(rounded_up, number.bounds))


def decide(comparison: str, left: NormalForm, right: NormalForm) -> bool | None:
    """The result of a comparison, if the bounds show that it is always the same."""
    low, high = polynomials.bounds_of(polynomials.add(left.terms, right.terms, -1))
    test = operators.OPERATORS[comparison, 2].apply
    nearest_to_zero = max(low, min(high, 0))
    outcomes = {test(low, 0), test(high, 0), test(nearest_to_zero, 0)}
    return bool(outcomes.pop()) if len(outcomes) == 1 else None


def _min_or_max(spelling: str, left: NormalForm, right: NormalForm) -> NormalForm:
    """Returns one of the operands itself if it is always the result."""
    for first, second in ((left, right), (right, left)):
        if decide("<=" if spelling == "min" else ">=", first, second):
            return first
    in_order = sorted(
        (left, right), key=lambda each: (each.constant is not None, each.formula.text)
    )
    formula = formulas.make(spelling, *(each.formula for each in in_order))
    return atom(formula, *map(operators.FUNCTIONS[spelling], left.bounds, right.bounds))


def _divide(spelling: str, top: NormalForm, bottom: NormalForm) -> NormalForm:
    if bottom.constant == 0:
        raise ZeroDivisionError("division by zero")
    quotient = polynomials.divide_exactly(top.terms, bottom.terms)
    if quotient is not None:
        return constant(0) if spelling == "%" else NormalForm(quotient)
    formula = formulas.make(spelling, top.formula, bottom.formula)
    (low, high), (least, most) = top.bounds, bottom.bounds
    if least <= 0:
        return atom(formula, 0 if min(low, least) >= 0 else -math.inf)
    if spelling == "%":
        return top if low >= 0 and high < least else atom(formula, 0, most - 1)
    if low < 0 or math.inf in (high, most):
        return atom(formula, -math.inf if low < 0 else 0)
    lowest, highest = operators.apply(spelling, low, most), operators.apply(spelling, high, least)
    return atom(formula, lowest, highest)
