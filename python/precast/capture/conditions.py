"""Conditions on traced numbers. Testing one adds a guard."""

from collections.abc import Iterable
from dataclasses import dataclass

from precast.capture import recording
from precast.sizes import formulas
from precast.sizes.formulas import Formula


@dataclass(frozen=True)
class Condition:
    formula: Formula
    holds: bool  # for the example values
    opposite: Formula | None = None  # if it has a simpler form than `not formula`

    def __bool__(self) -> bool:
        guard = self.formula if self.holds else self.opposite or formulas.make("not", self.formula)
        recording.add_guard(guard.text)
        return self.holds


Truth = Condition | bool  # a bool is the same for every call


def negated(truth: Truth) -> Truth:
    if isinstance(truth, bool):
        return not truth
    opposite = truth.opposite or formulas.make("not", truth.formula)
    return Condition(opposite, not truth.holds, truth.formula)


def _join(terms: Iterable[Truth], spelling: str, decisive: bool) -> Truth:
    """One term whose value is `decisive` decides the result."""
    terms = list(terms)
    if any(term is decisive for term in terms):
        return decisive
    open_terms = list(dict.fromkeys(term for term in terms if isinstance(term, Condition)))
    if len(open_terms) <= 1:
        return open_terms[0] if open_terms else not decisive
    formula = formulas.chain(spelling, [term.formula for term in open_terms])
    is_decided = any(term.holds == decisive for term in open_terms)
    return Condition(formula, is_decided == decisive)


def all_of(terms: Iterable[Truth]) -> Truth:
    """One condition gives two variants, where testing term by term would give one for each term."""
    return _join(terms, "and", False)


def any_of(terms: Iterable[Truth]) -> Truth:
    return _join(terms, "or", True)
