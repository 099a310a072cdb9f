"""Refuses a function whose launches depend on the sizes or the scalars of an earlier call.

Two calls with the same sizes do not show that, so the function is called with other sizes. It may
have kept a formula, which the new launches must not mention. Or it may have kept a plain value that
it chose by a branch, such as a flag or a block size.
"""

import contextlib
import re
from collections.abc import Container, Iterator
from dataclasses import fields, is_dataclass

from precast.base.failures import Failure
from precast.capture import blame, numbers
from precast.capture.calls import REJECTIONS, Call, Caller
from precast.capture.differences import Comparison, call_and_compare
from precast.capture.python_state import Path, Snapshot
from precast.messages import trace
from precast.sizes.operators import Scalar

_OTHER = "precast_other_"
# The fields of a step, or of its parts, that hold formulas or lead to some.
_FORMULAS = frozenset(
    {"number", "offset", "grid", "count", "bytes", "sizes"}
    | {"arguments", "items", "operands", "pointer", "base", "details"}
)


def _mentions(value: object, names: set[str]) -> bool:
    if is_dataclass(value):
        value = [getattr(value, each.name) for each in fields(value) if each.name in _FORMULAS]
    if isinstance(value, list | tuple):
        return any(_mentions(item, names) for item in value)
    return isinstance(value, str) and not names.isdisjoint(re.findall(r"\w+", value))


def _names_in(formulas: list[trace.Formula]) -> Iterator[str]:
    for formula in formulas:
        if isinstance(formula, trace.Arithmetic):
            yield from _names_in(formula.operands)
        elif isinstance(formula, str):
            yield formula


def _names_that_vary(request: trace.Request) -> set[str]:
    """The sizes of weights and of bound state are the same in every call."""
    bound = {state.input for state in request.state}
    names = {spec.name for spec in request.arguments}
    for spec in request.arguments:
        if isinstance(spec.value, trace.HostInput):
            names.update(_names_in(list(spec.value.readings.values())))
    for spec in (*request.weights, *(each for each in request.arguments if each.name in bound)):
        if isinstance(spec.value, trace.TensorInput):
            names.difference_update(_names_in([*spec.value.sizes, *spec.value.strides]))
    return names


def _other_number(name: str, number: object, is_larger: bool) -> Scalar | None:
    """A new variable with a much larger or smaller value, or None if its range has none."""
    if type(number) is numbers.Real:
        return numbers.float_variable(_OTHER + name, number.value * (2.5 if is_larger else 0.3))
    if type(number) is not numbers.Integer:
        return None
    low, high = numbers.bounds_of(number)
    far = 16 * abs(number.value) + 1024 if is_larger else max(number.value // 16, 1)
    value = int(max(low, min(high, far)))
    return (
        numbers.integer_variable(_OTHER + name, value, low, high) if value != number.value else None
    )


def _use_of_earlier_sizes(caller: Caller, others: dict[str, Scalar]) -> Comparison:
    try:
        call = caller.later_call(caller.declarations.with_numbers(others))
    except (Failure, *REJECTIONS):
        return Comparison()  # those sizes have a trace of their own, if they are valid
    earlier = set(others)
    guards = [
        each for each in call.guards if not each.refusal and _mentions(each.expression, earlier)
    ]
    conditions = [guard.expression for guard in guards if guard.value is None]
    if any(_OTHER in text and " == " in text and "not " not in text for text in conditions):
        return Comparison()  # it has checked that what it remembers still holds
    # A size that goes to a tl.constexpr shows only as a guard on the launch's line.
    places = {guard.place for guard in guards if guard.value is not None}
    for step, stack in zip(call.steps, call.stacks, strict=True):
        if step.place and (_mentions(step, earlier) or step.place in places):
            return Comparison("launch differently", stack)
    return Comparison()


def _other_sizes(caller: Caller) -> Iterator[dict[str, Scalar]]:
    given, names = caller.declarations.numbers, sorted(_names_that_vary(caller.request))
    for is_larger in (True, False):
        found = {name: _other_number(name, given.get(name), is_larger) for name in names}
        if others := {name: value for name, value in found.items() if value is not None}:
            yield others


def _difference_from_formulas(caller: Caller, first: Call) -> Comparison:
    for others in _other_sizes(caller):
        found = _use_of_earlier_sizes(caller, others)
        found = found if found.difference else call_and_compare(caller, first)
        if found.difference and not found.has_raised:
            return found
    return Comparison()


def _difference_from_settings(
    caller: Caller, first: Call, fresh: Snapshot, used: Snapshot
) -> Comparison:
    """A call with other sizes must launch the same, whether or not it is the first."""
    for others in _other_sizes(caller):
        declarations = caller.declarations.with_numbers(others)
        with contextlib.suppress(Failure, *REJECTIONS):
            fresh.restore()
            if call_and_compare(caller, first).difference:
                break  # not all of the state could be put back
            fresh.restore()
            as_first = caller.later_call(declarations)
            used.restore()
            found = call_and_compare(caller, as_first, declarations)
            if found.difference and not found.has_raised:
                return found
    used.restore()
    return Comparison()


def check(caller: Caller, first: Call, before_first: Snapshot, counters: Container[Path]) -> None:
    """Raises Failure."""
    names, state = _names_that_vary(caller.request), caller.snapshot()
    changed = [path for path in state.changes_from(before_first) if path not in counters]
    values = {path: state.variables[path].value for path in changed}
    formulas = [
        p for p, v in values.items() if numbers.is_symbolic(v) and _mentions(v.formula.text, names)
    ]
    settings = [
        path
        for path, value in values.items()
        if type(value) in (bool, int, float, str) and path in before_first.variables
    ]
    found = Comparison()
    if formulas:
        found = _difference_from_formulas(caller, first)
    elif settings:
        found = _difference_from_settings(caller, first, before_first, state)
    if found.difference:
        cause = f"{blame.names_of(formulas or settings, state)}, which an earlier call has set"
        raise blame.refusal(found, cause, None, blame.STATE_HINT, "a call with other sizes")
