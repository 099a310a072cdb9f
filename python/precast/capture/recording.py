"""What the function has done so far. A process traces one function, and may call it many times."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import NamedTuple, NoReturn

import torch

from precast.base.failures import Failure, is_machinery, place
from precast.messages import trace
from precast.messages.common import BuildWarning, Place

# The files and lines of user code that are running, from the innermost.
Stack = tuple[tuple[str, int], ...]

# For `sys.settrace`. It returns the function that gets the frame's next event, or None.
TraceFunction = Callable[[FrameType, str, object], "TraceFunction | None"]

_INT64_LIMIT = 1 << 63


@dataclass
class Guard(trace.Guard):
    """A guard as the tracer keeps it. Its value is not yet clamped to 64 bits."""

    refusal: Failure | None = None  # raised, unless the number only went into an exception's text
    # If the number was only used in keys: the tables that those lines of code can reach.
    tables: list[object] | None = None

    def to_message(self) -> trace.Guard:
        if self.value is None:
            return trace.Guard(self.expression, None, self.place)
        value = max(-_INT64_LIMIT, min(self.value, _INT64_LIMIT - 1))
        return trace.Guard(self.expression, value, self.place)


class TorchCall(NamedTuple):
    """The PyTorch function that user code has called."""

    function: object = None

    @property
    def label(self) -> str:
        """Kernels are named after this."""
        return str(getattr(self.function, "__name__", "copy")).strip("_")

    @property
    def name(self) -> str:
        name = torch.overrides.resolve_name(self.function) or self.label
        return str(name).replace("torch.Tensor.", "Tensor.")


@dataclass
class Recording:
    guards: dict[str, Guard] = field(default_factory=dict)  # by the text of the condition
    steps: list[trace.Step] = field(default_factory=list)
    stacks: list[Stack] = field(default_factory=list)  # one for each step
    warnings: list[BuildWarning] = field(default_factory=list)
    storages: list[trace.Storage] = field(default_factory=list)
    # The first refusal is kept here, because a bare `except:` in user code can swallow it.
    refusal: Failure | None = None
    # If the last guards only turned numbers into text, this is the number of guards before them.
    guards_before_text: int | None = None
    fuses: bool = False  # computations are recorded, and the compiler makes every fill and copy
    seed: object = None  # the scalar from which random operations draw
    draws: int = 0  # how many have done so in this call
    call: TorchCall = field(default_factory=TorchCall)
    unequal: list[trace.AddressPair] = field(default_factory=list)
    # The storages of inputs whose addresses were found to be the same in two calls.
    passed_again: set[int] = field(default_factory=set)
    readings: set[str] = field(default_factory=set)  # the values of host arrays that were used
    site_count: int = 0  # the launches that `sites.py` has numbered
    # The value at index i is one step that can replace steps i and i + 1.
    joined_pairs: dict[int, trace.Step] = field(default_factory=dict)

    def fewest_steps(self) -> list[trace.Step]:
        kept = (each for each in enumerate(self.steps) if each[0] - 1 not in self.joined_pairs)
        return [self.joined_pairs.get(index, step) for index, step in kept]


current = Recording()


@functools.cache
def is_users(path: str) -> bool:
    return not (is_machinery(path) or path == getattr(sys.modules["__main__"], "__file__", ""))


def _each_user_frame() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        # `__file__` settles most frames quickly. Reading `f_code` runs the audit hooks.
        path = frame.f_globals.get("__file__")
        if (type(path) is not str or is_users(path)) and is_users(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def innermost_user_frame() -> FrameType | None:
    return next(_each_user_frame(), None)


def stack() -> Stack:
    return tuple((frame.f_code.co_filename, frame.f_lineno) for frame in _each_user_frame())


_place = functools.cache(place)


def here() -> Place | None:
    """The innermost line of user code that is running."""
    frame = innermost_user_frame()
    return _place(frame.f_code.co_filename, frame.f_lineno) if frame else None


@contextlib.contextmanager
def trial() -> Iterator[dict[str, Guard]]:
    """Collects the guards and refusals of the code inside it, and does not record them."""
    kept = (current.guards, current.guards_before_text, current.refusal)
    current.guards, current.refusal = {}, None
    try:
        yield current.guards
    except Failure:
        current.guards[""] = Guard("", refusal=current.refusal)
    finally:
        current.guards, current.guards_before_text, current.refusal = kept


def add_guard(
    expression: str,
    value: int | None = None,
    is_for_text: bool = False,
    refusal: Failure | None = None,
) -> None:
    """The expression is true in this run. Or, if a value is given, it has that value."""
    key = expression if value is None else f"{expression} == {value}"
    if key in current.guards:
        current.guards[key].tables = None
        return
    if not is_for_text:
        current.guards_before_text = None
    elif current.guards_before_text is None:
        current.guards_before_text = len(current.guards)
    current.guards[key] = Guard(expression, value, here(), refusal)


def add_key_guard(expression: str, value: int, tables: list[object]) -> None:
    """The expression has this value, and is used in a key of one of the tables."""
    key = f"{expression} == {value}"
    earlier = current.guards[key].tables if key in current.guards else []
    add_guard(expression, value)
    if earlier is not None and tables:
        current.guards[key].tables = earlier + tables


def add_step(step: trace.Step) -> None:
    """Sets its place to the line of user code that is running."""
    current.guards_before_text, frames = None, stack()
    step.place = _place(*frames[0]) if frames else None
    current.steps.append(step)
    current.stacks.append(frames)


def warn(message: str, hint: str = "", where: Place | None = None) -> None:
    """By default, the warning points at the line of user code that is running."""
    warning = BuildWarning(message, hint, where or here())
    if warning not in current.warnings:
        current.warnings.append(warning)


def refuse(message: str, hint: str = "") -> NoReturn:
    """Stops the build, at the line of user code that is running."""
    failure = Failure("refused", message, hint=hint)
    current.refusal = current.refusal or failure
    raise failure
