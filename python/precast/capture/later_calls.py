"""Refuses a function whose later calls would differ from the first, which the library repeats.

The second call shows most state. It does not show a counter that matters only at 1,000, a draw
that rarely matters, or what a call with other sizes would find. So the function is called again for
each of those, but only if it has such state.
"""

from precast.base.failures import Failure
from precast.capture import (
    blame,
    chance,
    counters,
    kept_tensors,
    numbers,
    recording,
    remembered_sizes,
)
from precast.capture.calls import Call, Caller
from precast.capture.differences import Comparison, call_and_compare
from precast.capture.python_state import Path, Snapshot, Variable
from precast.capture.tensors import Tensor
from precast.messages.common import Place

_MOST_CALLS = 64
_MOST_CALLS_THAT_DRAW = 256
_MOST_STEPS = 8192  # of all calls together; the second call is made regardless


class LaterCalls:
    def __init__(self, caller: Caller, first: Call, before_first: Snapshot) -> None:
        self._caller, self._first = caller, first
        self._good = before_first  # the last state from which a call was like the first
        self._steps_left = _MOST_STEPS
        self._keeps_tensors = False

    def check(self) -> None:
        """Raises Failure."""
        before_first, found = self._good, self._repeat()
        if found:
            self._skip_ahead(list(found.values()))
        if not self._keeps_tensors:
            remembered_sizes.check(self._caller, self._first, before_first, found)

    def _compare(self) -> Comparison:
        self._steps_left -= len(self._first.steps)
        return call_and_compare(self._caller, self._first)

    def _is_alike(self) -> bool:
        try:
            return not self._compare().difference
        except Failure:
            return False

    def _refuse(self, found: Comparison, bad: Snapshot) -> Failure:
        paths = blame.culprits(self._good, bad, self._is_alike)
        line: Place | None = None
        for state in (bad, self._good):
            state.restore()
            variables = [state.variables[path] for path in paths]
            line = line or blame.line_that_changes(variables, self._caller.watched_call)
        is_chance = bool(paths) and bad.variables[paths[0]].source is not None
        hint = blame.CHANCE_HINT if is_chance else blame.STATE_HINT
        if paths and not is_chance and type(bad.variables[paths[0]].value) is Tensor:
            hint = (
                "to keep a tensor between calls, declare it `mut` in `weights`, or add a `mut` "
                f'input to `signature` and bind it: state = {{ "{paths[0]}" = "INPUT" }}'
            )
        return blame.refusal(found, blame.names_of(paths, bad), line, hint)

    def _repeat(self) -> dict[Path, counters.Counter]:
        """Calls the function until only counters change, and returns those counters."""
        count = 1
        while True:
            chance.vary(count)
            count += 1
            before = self._caller.snapshot()
            found = self._compare()
            if found.has_raised and count > 2:
                return {}  # the Python function stops here, so it cannot give different results
            if found.difference:
                raise self._refuse(found, before)
            self._keeps_tensors |= bool(found.kept)
            kept_tensors.warn(found.kept, before, self._caller.request.scratch)
            self._good, after = before, self._caller.snapshot()
            numbers_changed = counters.find(before, after)
            others = [path for path in after.changes_from(before) if path not in numbers_changed]
            drawn = [
                p for p in others if (source := after.variables[p].source) and source.is_random
            ]
            most = _MOST_CALLS_THAT_DRAW if drawn else _MOST_CALLS
            if not others or count >= most or self._steps_left <= 0:
                self._warn_of_draws(drawn, after, count)
                return numbers_changed

    def _warn_of_draws(self, drawn: list[Path], state: Snapshot, count: int) -> None:
        variables = [state.variables[path] for path in drawn]
        if drawn and self._draws_differ(variables):
            recording.warn(
                f"this uses {blame.names_of(drawn, state)}, which the library never does",
                f"no launch depended on them in {count} calls; if one can, {blame.CHANCE_HINT}",
                blame.line_that_changes(variables, self._caller.watched_call),
            )

    def _draws_differ(self, variables: list[Variable]) -> bool:
        """They do not if the function sets a fixed seed before it draws."""
        before = [variable.summarise() for variable in variables]
        self._is_alike()
        return before != [variable.summarise() for variable in variables]

    def _skip_ahead(self, found: list[counters.Counter]) -> None:
        state = self._caller.snapshot()
        values = {n: numbers.value_of(v) for n, v in self._caller.declarations.numbers.items()}
        waiting, tried = [0], {0}
        self._steps_left = _MOST_STEPS
        while waiting and len(tried) - len(waiting) < _MOST_CALLS_THAT_DRAW:
            counters.skip_ahead(found, waiting.pop(0))
            before = self._caller.snapshot()
            comparison = self._compare()
            if comparison.difference and not comparison.has_raised:
                self._good = state
                raise self._refuse(comparison, before)
            guards = list(recording.current.guards.values())
            for calls in counters.turning_points(guards, values):
                if calls not in tried and self._steps_left > 0:
                    tried.add(calls)
                    waiting.append(calls)
            state.restore()
