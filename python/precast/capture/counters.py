"""Finds the numbers of calls after which a function takes another branch on its counters.

Each counter is given the formula `value + step * calls`. The guards that mention `calls` then say
where to look.
"""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType

from precast.base.user_values import UserValue
from precast.capture import numbers
from precast.capture.python_state import Path, Snapshot, Variable
from precast.capture.recording import Guard
from precast.sizes.operators import FUNCTIONS, Scalar

_NAME = "precast_calls"
_MOST_CALLS = 1 << 48
_SEARCHED_IN_FULL = 4096
_MOST_VALUES_OF_A_PIN = 64
_MOST_LITERALS = 8


@dataclass(frozen=True)
class Counter:
    variable: Variable
    value: Scalar
    step: Scalar


def _is_number(value: UserValue) -> bool:
    is_plain = numbers.is_symbolic(value) or type(value) in (int, float)
    return is_plain and math.isfinite(numbers.value_of(value))


def find(before: Snapshot, after: Snapshot) -> dict[Path, Counter]:
    """The numbers that one call has changed."""
    found = {}
    for path in after.changes_from(before):
        old, new = before.variables.get(path), after.variables[path]
        if old and new.put and _is_number(old.value) and _is_number(new.value):
            value = numbers.value_of(new.value)
            found[path] = Counter(new, value, value - numbers.value_of(old.value))
    return found


def skip_ahead(counters: list[Counter], calls: int) -> None:
    count = numbers.integer_variable(_NAME, calls, 0, _MOST_CALLS)
    for counter in counters:
        assert counter.variable.put is not None
        counter.variable.put(counter.value + counter.step * count)


def _worth_trying(text: str) -> Iterator[int]:
    yield from range(_SEARCHED_IN_FULL)
    literals = sorted({1, *map(int, re.findall(r"(?<![\w.])\d+(?![\w.])", text))})
    literals = [0, *literals[: _MOST_LITERALS // 2], *literals[-_MOST_LITERALS // 2 :]]
    for goal, start, step in itertools.product(literals, literals, literals[1:]):
        yield from (abs(goal + sign * start) // max(step, 1) for sign in (-1, 1))
    yield from (1 << power for power in range(_MOST_CALLS.bit_length()))


def turning_points(guards: list[Guard], values: dict[str, Scalar]) -> Iterator[int]:
    """For each guard on a counter, a number of calls that fails it and meets those before it."""
    earlier: list[CodeType] = []

    def result(code: CodeType, calls: int) -> UserValue:
        try:
            return eval(code, {"__builtins__": {}, **FUNCTIONS, **values, _NAME: calls})
        except (ArithmeticError, NameError):
            return None

    for guard in guards:
        text, is_condition = guard.expression, guard.value is None
        if guard.refusal is not None or _NAME not in text:
            continue
        try:
            code = compile(text, "<guard>", "eval")
        except SyntaxError:  # a dimension is named like one of Python's keywords
            yield from range(_MOST_VALUES_OF_A_PIN)
            continue
        seen = {True if is_condition else guard.value}
        for calls in _worth_trying(text):
            outcome = result(code, calls)
            if (
                outcome not in seen
                and calls <= _MOST_CALLS
                and all(result(e, calls) for e in earlier)
            ):
                seen.add(outcome)
                yield calls
                if is_condition or len(seen) > _MOST_VALUES_OF_A_PIN:
                    break
        if is_condition:
            earlier.append(code)
