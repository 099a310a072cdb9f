"""Finds the variable that makes a later call differ from the first, and the line that sets it."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from types import FrameType

from precast.base.failures import Failure, place
from precast.capture import recording
from precast.capture.calls import REJECTIONS
from precast.capture.differences import Comparison
from precast.capture.python_state import Path, Snapshot, Variable
from precast.capture.recording import TraceFunction
from precast.messages.common import Place

_MOST_SUSPECTS = 16
_MOST_NAMED = 4

STATE_HINT = (
    "a library keeps no Python state: pass the value as a scalar in `signature`, "
    "or keep it in a `mut` tensor"
)
CHANCE_HINT = "take it in the caller and pass it as a scalar in `signature`, or use a fixed seed"


def culprits(good: Snapshot, bad: Snapshot, is_alike: Callable[[], bool]) -> list[Path]:
    """The variables to blame, if a call matches the first in the state `good` but not in `bad`."""
    suspects = [path for path in bad.changes_from(good) if path in good.variables]
    # Every later call has another seed and another clock, whether it reads them or not.
    suspects.sort(key=lambda path: bad.variables[path].source is not None)
    for path in suspects[:_MOST_SUSPECTS]:
        bad.restore()
        good.variables[path].restore()
        if good.variables[path].put is not None and is_alike():
            return [path]
    return [path for path in suspects if bad.variables[path].source is None] or suspects


@contextlib.contextmanager
def _watching(variables: list[Variable], lines: list[Place]) -> Iterator[None]:
    """Notes the first line of user code that changes one of the variables."""
    before = [variable.summarise() for variable in variables]

    def trace(line: int, frame: FrameType, event: str, argument: object) -> TraceFunction | None:
        if lines or not recording.is_users(frame.f_code.co_filename):
            return None
        if [variable.summarise() for variable in variables] != before:
            # A change before a function's first line comes from the caller's argument list.
            culprit = [(frame.f_code.co_filename, line)] if line else recording.stack()[1:2]
            lines.extend(place(*each) for each in culprit)
        return partial(trace, frame.f_lineno if event == "line" else line)

    sys.settrace(partial(trace, 0))
    try:
        yield
    finally:
        sys.settrace(None)


def line_that_changes(
    variables: list[Variable], run: Callable[[AbstractContextManager[None]], object]
) -> Place | None:
    """`run` does the work again, inside the context manager that it is given."""
    lines: list[Place] = []
    steady = [variable for variable in variables if variable.summarise() == variable.summarise()]
    with contextlib.suppress(Failure, *REJECTIONS):
        run(_watching(steady, lines))
    return lines[0] if lines else None


def names_of(paths: list[Path], state: Snapshot) -> str:
    labels = list(dict.fromkeys(state.label(path) for path in paths))
    return " or ".join(labels[:_MOST_NAMED]) or "state that Python keeps between calls"


def refusal(
    found: Comparison, cause: str, line: Place | None, hint: str, subject: str = "a later call"
) -> Failure:
    """It points at the line that changes the state if that is known, and else at the step."""
    places = [place(*frame) for frame in found.stack]
    words = ["at", *["from"] * len(places)]
    details = [f"{word} {p.file}:{p.line}" for word, p in zip(words, places, strict=False)]
    return Failure(
        "refused",
        f"{subject} would {found.difference}, because of {cause}",
        hint=hint,
        details="\n".join(details if line else details[1:]),
        place=line or (places[0] if places else None),
    )
