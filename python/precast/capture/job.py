"""The job that traces a function for the values that the tool has chosen."""

from typing import Any

from precast.base.channel import Message
from precast.base.failures import describe_exception
from precast.capture import recording, results, start_up
from precast.capture.calls import REJECTIONS, Caller
from precast.capture.later_calls import LaterCalls
from precast.capture.launches import Reached


def trace_function(request: Message) -> Message:
    caller, record, reply = Caller(request), recording.current, {}
    try:
        caller.prepare()
        before = caller.snapshot()
        first = caller.first_call(before)
    except REJECTIONS as error:
        is_expected = isinstance(error, results.WrongOutputSize)
        reply["rejection"] = {**describe_exception(error), "is_expected": is_expected}
    if record.refusal is not None:
        raise record.refusal

    guards = list(record.guards.values())
    if "rejection" in reply:
        # Putting a size into the exception's message did not decide anything.
        guards = guards[: record.guards_before_text]
    for guard in guards:
        if "refusal" in guard:
            raise guard["refusal"]
    if "rejection" in reply:
        return {**reply, "guards": guards}
    traced = {
        "guards": guards,
        "steps": list(record.steps),
        "storages": list(record.storages),
        "tuned": sorted(caller.launches.tuned),
        "replaced": [index for index, each in enumerate(caller.replacements) if each.was_called],
    }
    LaterCalls(caller, first, before).check()
    start_up.check(caller)
    return {**traced, "warnings": record.warnings}


def run_again(request: Message, stop_at: int | None = None) -> None:
    caller = Caller(request)
    caller.launches.stop_at = stop_at
    caller.prepare()
    caller.first_call(None)


def find_launched_kernel(request: Message, position: int) -> tuple[Any, str]:
    """For a kernel that cannot be described, such as one that captures a local class."""
    try:
        run_again(request, position)
    except Reached as reached:
        reached.captured.reinstate()
        return reached.function, reached.captured.digest
    raise AssertionError("the function did not repeat its launches")
