"""Keeps `ceil(sqrt(n))` and `int(log2(n))` from needing a variant for each value of `n`.

Such a number never falls as `n` grows. So the values of `n` that give it form one range, and its
guard is that range.
"""

import bisect
import functools
import math
import operator
import sys
from collections.abc import Callable

from precast.base.user_values import UserValue
from precast.capture import launch_caches, numbers
from precast.sizes import formulas
from precast.sizes.operators import Scalar

_DEFAULT_LIMIT = (1 << 31) - 1
_ROUNDINGS = frozenset({"ceil", "floor", "int", "trunc"})


class Monotonic(numbers.Derived):
    def __init__(self, source: UserValue, function: Callable[[int], UserValue]) -> None:
        self._source, self._function = source, function
        self.value = function(source.value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    @property
    def formula(self) -> formulas.Formula:  # type: ignore[override]
        return formulas.literal(self.pin())

    def pin(self, is_for_text: bool = False) -> Scalar:
        source = self._source
        if type(self.value) is float:
            source.pin(is_for_text)
            return self.value
        sizes = range(1, _DEFAULT_LIMIT)
        first = 1 + bisect.bisect_left(sizes, self.value, key=self._function)
        last = bisect.bisect_right(sizes, self.value, key=self._function)
        if not first <= source <= last:  # this adds the guards
            source.pin(is_for_text)
        return self.value

    def then(self, function: Callable[[UserValue], UserValue]) -> "Monotonic":
        return Monotonic(self._source, lambda size: function(self._function(size)))

    def __ceil__(self) -> "Monotonic":
        return self.then(math.ceil)

    def __floor__(self) -> "Monotonic":
        return self.then(math.floor)

    __trunc__ = __floor__  # it is never negative

    def __int__(self) -> int:
        return int(self.__trunc__().pin())

    def __index__(self) -> int:
        return operator.index(self.pin())  # type: ignore[arg-type]


def _keeping_range(function: Callable[[float], float]) -> Callable[[UserValue], object]:
    @functools.wraps(function)
    def call(number: UserValue, /) -> object:
        # A result that is not rounded may go to PyTorch, which takes only a real float.
        if _has_range(number) and _is_rounded(sys._getframe(1)) and number > 0:
            return Monotonic(number, function)
        return function(number)

    return call


def _has_range(number: UserValue) -> bool:
    """A size with no range is pinned, so the tool asks for one before it compiles huge blocks."""
    return type(number) is numbers.Integer and numbers.bounds_of(number)[1] < _DEFAULT_LIMIT


def _is_rounded(frame: UserValue) -> bool:
    return not _ROUNDINGS.isdisjoint(launch_caches.used_on_line(frame.f_code, frame.f_lineno)[0])


@functools.cache
def install() -> dict[int, object]:
    """Returns the new functions, by the ids of the old."""
    replacements: dict[int, object] = {}
    for name in ("sqrt", "log2"):
        original = getattr(math, name)
        setattr(math, name, replacements.setdefault(id(original), _keeping_range(original)))
    return replacements
