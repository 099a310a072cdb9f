"""Numbers that have a formula and no value, for running a kernel's decorators at build time.

Arithmetic on one makes a new formula. A branch on one is taken both ways, by running the code
again. Code that needs the value itself is refused.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, NoReturn, TypeVar

from precast.base.failures import Failure
from precast.sizes import formulas, operators
from precast.sizes.formulas import Formula

_Result = TypeVar("_Result")
_MOST_PATHS = 20_000


@dataclass
class _Choice:
    taken: int
    count: int


class _Limit(NamedTuple):
    """The condition `term <= limit` if it is an upper limit, and otherwise `term > limit`."""

    term: Formula
    limit: float
    is_upper: bool


class Explorer:
    """Runs a function once for each of its code paths."""

    def __init__(self) -> None:
        self.conditions: list[str] = []  # those that lead to the current path
        self._choices: list[_Choice] = []
        self._position = 0
        self._truths: dict[Formula, bool] = {}
        self._bounds: dict[Formula, tuple[float, float]] = {}

    def explore(self, function: Callable[[], _Result]) -> Iterator[_Result]:
        for _ in range(_MOST_PATHS):
            self.conditions, self._position, self._truths, self._bounds = [], 0, {}, {}
            yield function()
            while self._choices and self._choices[-1].taken + 1 == self._choices[-1].count:
                self._choices.pop()
            if not self._choices:
                return
            self._choices[-1].taken += 1
        raise Failure(
            "refused",
            f"its decorators can go more than {_MOST_PATHS} ways",
            hint="fix one autotune configuration in `constants`, or sizes in `specialize`",
        )

    def choose(self, count: int) -> int:
        """Which of `count` options the current path takes."""
        if self._position == len(self._choices):
            self._choices.append(_Choice(0, count))
        self._position += 1
        return self._choices[self._position - 1].taken

    def decide(self, condition: "Symbol") -> bool:
        if condition.formula not in self._truths:
            self._truths[condition.formula] = self._decide_anew(condition)
        return self._truths[condition.formula]

    def _decide_anew(self, condition: "Symbol") -> bool:
        # Comparing one size with many limits is common, and must not take 2**n runs.
        formula = condition.formula
        term, limit, is_upper = condition.limit or (formula, math.nan, True)
        low, high = self._bounds.get(term, (-math.inf, math.inf))
        if high <= limit or low > limit:
            return (high <= limit) == is_upper
        holds = self.choose(2) == 0
        self.conditions.append((formula if holds else formulas.make("not", formula)).text)
        if condition.limit:
            self._bounds[term] = (low, limit) if holds == is_upper else (limit + 1, high)
        return holds


class Symbol:
    def __init__(self, formula: Formula, kind: type, explorer: Explorer) -> None:
        self.formula = formula
        self.kind = kind
        self.explorer = explorer
        self.limit: _Limit | None = None  # set if it compares an integer with a constant
        self.is_integer_quotient = False  # so that `math.ceil(n / 64)` stays in integers

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance(n, int)` give the same answer as at a launch."""
        return self.kind

    def derive(self, kind: type, spelling: str, *operands: object) -> "Symbol":
        """The result of an operator, whose operands are symbols or plain numbers."""
        return Symbol(formulas.make(spelling, *map(_formula_of, operands)), kind, self.explorer)

    def __bool__(self) -> bool:
        return self.explorer.decide(self if self.kind is bool else self.derive(bool, "!=", self, 0))

    def __neg__(self) -> "Symbol":
        return self.derive(float if self.kind is float else int, "-", self)

    def __abs__(self) -> "Symbol":
        return self.derive(float if self.kind is float else int, "abs", self)

    def __invert__(self) -> "Symbol":
        return self.derive(int, "~", self)

    def __ceil__(self) -> "Symbol":
        return self._rounded("cdiv")

    def __floor__(self) -> "Symbol":
        return self._rounded("//")

    def _rounded(self, division: str) -> "Symbol":
        if self.kind is not float:
            return self
        if not self.is_integer_quotient:
            self._refuse()
        return Symbol(formulas.make(division, *self.formula.operands), int, self.explorer)

    def _refuse(self, *arguments: object) -> NoReturn:
        raise Failure(
            "refused",
            f"needs the value of `{self.formula.text}`, which is known only at run time",
            hint="list its values in `specialize`, or fix it in `constants`",
        )

    __int__ = __index__ = __float__ = __hash__ = __round__ = __trunc__ = _refuse
    __str__ = __repr__ = __format__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(self.kind, name) and not name.startswith("__"):
            self._refuse()
        raise AttributeError(name)


def _formula_of(number: object) -> Formula:
    if type(number) is Symbol:
        return number.formula
    if not isinstance(number, int | float):
        raise TypeError(f"a {type(number).__name__} is not a number")
    return formulas.literal(number)


def without_constexpr(value: object) -> object:
    """The value inside a `tl.constexpr`, or else the value itself."""
    return getattr(value, "value", value) if type(value).__name__ == "constexpr" else value


def _combine(spelling: str, left: object, right: object) -> object:
    left, right = without_constexpr(left), without_constexpr(right)
    symbol = next(each for each in (left, right) if type(each) is Symbol)
    if not (isinstance(left, int | float) and isinstance(right, int | float)):
        return NotImplemented
    has_float = isinstance(left, float) or isinstance(right, float)
    are_bools = isinstance(left, bool) and isinstance(right, bool)
    kind: type = float if has_float or spelling == "/" else int
    if spelling in operators.COMPARISONS or (are_bools and spelling in ("&", "|", "^")):
        kind = bool
    result = symbol.derive(kind, spelling, left, right)
    result.is_integer_quotient = spelling == "/" and not has_float
    if spelling in ("<", "<=", ">", ">=") and not has_float and type(right) is int:
        limit = right - 1 if spelling in ("<", ">=") else right
        result.limit = _Limit(_formula_of(left), limit, is_upper=spelling in ("<", "<="))
    return result


operators.overload_operators(Symbol, arithmetic=_combine, comparison=_combine)
