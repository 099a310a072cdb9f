"""The job that traces a function for the values that the tool has chosen."""

import gc

from precast.base.failures import describe_exception
from precast.capture import recording, results, start_up
from precast.capture.calls import REJECTIONS, Caller
from precast.capture.later_calls import LaterCalls
from precast.messages import trace


def trace_function(request: trace.Request) -> trace.Trace:
    gc.freeze()  # so that collections do not walk everything that PyTorch has imported
    caller, record, rejection = Caller(request), recording.current, None
    try:
        caller.prepare()
        before = caller.snapshot()
        first = caller.first_call(before)
    except REJECTIONS as error:
        rejection = describe_exception(error)
        rejection.is_expected = isinstance(error, results.WrongOutputSize)
    if record.refusal is not None:
        raise record.refusal

    guards = list(record.guards.values())
    if rejection is not None:
        # Putting a size into the exception's message did not decide anything.
        guards = guards[: record.guards_before_text]
    for guard in guards:
        if guard.refusal is not None:
            raise guard.refusal
    traced = trace.Trace([guard.to_message() for guard in guards], rejection)
    traced.readings = sorted(record.readings)
    if rejection is not None:
        return traced
    traced.steps, traced.storages = record.fewest_steps(), list(record.storages)
    traced.unequal = list(record.unequal)
    traced.tuned = sorted({name for recorder in caller.recorders for name in recorder.tuned})
    traced.replaced = [index for index, each in enumerate(caller.replacements) if each.was_called]
    traced.result_sizes = first.result_sizes()
    LaterCalls(caller, first, before).check()
    start_up.check(caller)
    traced.warnings = record.warnings
    return traced
