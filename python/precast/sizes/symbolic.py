"""Numbers that are known only at run time, for running user code without them.

Arithmetic on one builds an expression in the tool's language. A branch on one is taken both ways,
by running the code again. Whatever would need the value itself is refused, never guessed.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

from precast.base.failures import Failure

_Result = TypeVar("_Result")
_MOST_PATHS = 20_000


class Explorer:
    """Runs a function once for each way that its choices can go."""

    def __init__(self) -> None:
        self.conditions: list[str] = []
        self._trail: list[
            list[int]
        ] = []  # for each choice: the option taken, and how many there are
        self._position = 0
        self._truths: dict[str, bool] = {}
        self._bounds: dict[str, tuple[float, float]] = {}

    def explore(self, function: Callable[[], _Result]) -> Iterator[_Result]:
        for _ in range(_MOST_PATHS):
            self.conditions, self._position, self._truths, self._bounds = [], 0, {}, {}
            yield function()
            while self._trail and self._trail[-1][0] + 1 == self._trail[-1][1]:
                self._trail.pop()
            if not self._trail:
                return
            self._trail[-1][0] += 1
        raise Failure(
            "refused",
            f"its decorators can go more than {_MOST_PATHS} ways",
            hint="fix one autotune configuration in `constants`, or sizes in `specialize`",
        )

    def choose(self, count: int) -> int:
        if self._position == len(self._trail):
            self._trail.append([0, count])
        self._position += 1
        return self._trail[self._position - 1][0]

    def decide(self, condition: "Symbol") -> bool:
        if condition.text not in self._truths:
            self._truths[condition.text] = self._decide_anew(condition)
        return self._truths[condition.text]

    def _decide_anew(self, condition: "Symbol") -> bool:
        # Comparing one size with many limits is common, and must not take 2**n runs.
        term, limit, is_upper = condition.bound or (condition.text, math.nan, True)
        low, high = self._bounds.get(term, (-math.inf, math.inf))
        if high <= limit or low > limit:
            return (high <= limit) == is_upper
        holds = self.choose(2) == 0
        self.conditions.append(condition.text if holds else f"not {condition.text}")
        if condition.bound:
            self._bounds[term] = (low, limit) if holds == is_upper else (limit + 1, high)
        return holds


def text_of(value: Any) -> str:
    if type(value) is Symbol:
        return value.text
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return f"({value!r})"


class Symbol:
    def __init__(self, text: str, kind: type, explorer: Explorer) -> None:
        self.text = text
        self.kind = kind
        self.explorer = explorer
        self.bound: tuple[str, float, bool] | None = None  # (term, limit, is `term <= limit`)
        self.quotient: tuple[Any, Any] | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(n, int)` goes as it would at a launch."""
        return self.kind

    def derive(self, text: str, kind: type) -> "Symbol":
        return Symbol(text, kind, self.explorer)

    def __bool__(self) -> bool:
        is_test = self.kind is bool
        return self.explorer.decide(self if is_test else self.derive(f"({self.text} != 0)", bool))

    def __neg__(self) -> "Symbol":
        return self.derive(f"(-{self.text})", float if self.kind is float else int)

    def __abs__(self) -> "Symbol":
        return self.derive(f"abs({self.text})", float if self.kind is float else int)

    def __invert__(self) -> "Symbol":
        return self.derive(f"(~{self.text})", int)

    def __ceil__(self) -> "Symbol":
        return self._rounded("cdiv({}, {})")

    def __floor__(self) -> "Symbol":
        return self._rounded("({} // {})")

    def _rounded(self, pattern: str) -> "Symbol":
        if self.kind is not float:
            return self
        if self.quotient is None:
            self._refuse()
        return self.derive(pattern.format(*map(text_of, self.quotient)), int)

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise Failure(
            "refused",
            f"needs the value of `{self.text}`, which is known only at run time",
            hint="list its values in `specialize`, or fix it in `constants`",
        )

    __int__ = __index__ = __float__ = __hash__ = __round__ = __trunc__ = _refuse
    __str__ = __repr__ = __format__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if hasattr(self.kind, name) and not name.startswith("__"):
            self._refuse()
        raise AttributeError(name)


def _combine(spelling: str, left: Any, right: Any) -> Any:
    left, right = (getattr(x, "value", x) if _is_constexpr(x) else x for x in (left, right))
    if not (isinstance(left, int | float) and isinstance(right, int | float)):
        return NotImplemented
    symbol: Any = left if type(left) is Symbol else right  # type: ignore[comparison-overlap]
    has_float = isinstance(left, float) or isinstance(right, float)
    are_bools = isinstance(left, bool) and isinstance(right, bool)
    kind: type = float if has_float or spelling == "/" else int
    if spelling in _COMPARISONS.values() or (are_bools and spelling in "&|^"):
        kind = bool
    result = symbol.derive(f"({text_of(left)} {spelling} {text_of(right)})", kind)
    if spelling == "/" and not has_float:
        result.quotient = (left, right)
    if spelling in ("<", "<=", ">", ">=") and not has_float and type(right) is int:
        result.bound = (text_of(left), right - (spelling in ("<", ">=")), spelling[0] == "<")
    return result


def _is_constexpr(value: Any) -> bool:
    return type(value).__name__ == "constexpr"


_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"}
_ARITHMETIC |= {"pow": "**", "lshift": "<<", "rshift": ">>", "and": "&", "or": "|", "xor": "^"}


def _define_operator(name: str, spelling: str) -> None:
    setattr(Symbol, f"__{name}__", lambda self, other: _combine(spelling, self, other))
    if name in _ARITHMETIC:
        setattr(Symbol, f"__r{name}__", lambda self, other: _combine(spelling, other, self))


for _name, _spelling in (_COMPARISONS | _ARITHMETIC).items():
    _define_operator(_name, _spelling)
