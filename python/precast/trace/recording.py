"""What one run of the function has done so far. A process makes one run."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn

from precast.channel import Message
from precast.failures import Failure, is_machinery, place


@dataclass
class Recording:
    guards: dict[str, Message] = field(default_factory=dict)
    steps: list[Message] = field(default_factory=list)
    storages: list[Message] = field(default_factory=list)
    # Kept because a bare `except:` can swallow one, and go on in a way that Python would not.
    refusal: Failure | None = None
    # How many guards there were before the latest that only turned a number into text.
    guards_before_text: int | None = None
    # Set if computations go to the tile library, which then also makes every fill and copy.
    copy_into: Callable[[Any, Any], None] | None = None


current = Recording()


def here() -> Message:
    """The innermost line of user code that is running."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_machinery(frame.f_code.co_filename):
        frame = frame.f_back
    return place(frame.f_code.co_filename, frame.f_lineno) if frame else {}


def add_guard(key: str, guard: Message, is_for_text: bool = False) -> None:
    if key in current.guards:
        return
    if not is_for_text:
        current.guards_before_text = None
    elif current.guards_before_text is None:
        current.guards_before_text = len(current.guards)
    current.guards[key] = {**guard, **here()}


def add_step(kind: str, **fields: object) -> None:
    current.guards_before_text = None
    current.steps.append({"kind": kind, **fields, **here()})


def refuse(message: str, hint: str = "") -> NoReturn:
    """Stops the build, at the line of user code that is running."""
    failure = Failure("refused", message, hint=hint)
    current.refusal = current.refusal or failure
    raise failure
