"""Conditions on run-time numbers. Testing one is what makes a guard."""

from collections.abc import Iterable
from dataclasses import dataclass

from precast.capture import recording


@dataclass(frozen=True)
class Condition:
    text: str
    opposite: str
    holds: bool

    def __bool__(self) -> bool:
        text = self.text if self.holds else self.opposite
        recording.add_guard(text)
        return self.holds


Truth = Condition | bool  # a bool is the same for every call


def _join(terms: Iterable[Truth], word: str, decisive: bool) -> Truth:
    terms = list(terms)
    if any(term is decisive for term in terms):
        return decisive
    open_terms = list(dict.fromkeys(term for term in terms if isinstance(term, Condition)))
    if len(open_terms) <= 1:
        return open_terms[0] if open_terms else not decisive
    text = f" {word} ".join(f"({term.text})" for term in open_terms)
    is_decided = any(term.holds == decisive for term in open_terms)
    return Condition(text, f"not ({text})", is_decided == decisive)


def all_of(terms: Iterable[Truth]) -> Truth:
    """One condition, and so two variants, where testing each term would give one for each."""
    return _join(terms, "and", False)


def any_of(terms: Iterable[Truth]) -> Truth:
    return _join(terms, "or", True)
