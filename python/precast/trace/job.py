"""The job that runs a function once, for the values that the tool has chosen."""

import sys
from typing import Any

from precast import stand_in
from precast.channel import Message
from precast.failures import describe_exception
from precast.trace import recording, results
from precast.trace.builtins_shim import symbolic_builtins
from precast.trace.callees import Callee
from precast.trace.declared import Declarations
from precast.trace.interception import traced_torch
from precast.trace.launches import LaunchRecorder
from precast.trace.replacements import Replacement

# With these, code turns its arguments down. Any other exception is a mistake in it.
_REJECTIONS = (AssertionError, ValueError, RuntimeError, ArithmeticError, LookupError)


def _run(request: Message, launches: LaunchRecorder, replacements: list[Replacement]) -> None:
    if request.get("fuses"):
        from precast.trace.tiles import switch

        switch.install()
    declarations = Declarations(request["variables"])
    callee = Callee(request, declarations.argument)
    inputs = {spec["name"]: declarations.argument(spec) for spec in request["arguments"]}
    call = callee.bind(inputs, {spec["name"] for spec in request["arguments"] if spec["is_spare"]})
    for spec in request["replace"]:
        replacements.append(Replacement(spec, inputs))
        replacements[-1].install()
    stand_in.set_sm_count(declarations.size(request["sm_count"]))
    launches.install()
    if "precast.frontends.tilelang.capture" in sys.modules:
        from precast.trace import tilelang_calls

        tilelang_calls.install()
    with traced_torch():
        with symbolic_builtins():
            result = call()
        results.deliver(result, request["returns"], declarations, inputs)


def trace_function(request: Message) -> Message:
    launches = LaunchRecorder(request)
    replacements: list[Replacement] = []
    record, reply = recording.current, {}
    try:
        _run(request, launches, replacements)
    except _REJECTIONS as error:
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
    return {
        "guards": guards,
        "steps": record.steps,
        "storages": record.storages,
        "tuned": sorted(launches.tuned),
        "replaced": [index for index, each in enumerate(replacements) if each.was_called],
    }


def run_again(request: Message) -> LaunchRecorder:
    launches = LaunchRecorder(request)
    _run(request, launches, [])
    return launches


def find_launched_kernel(request: Message, index: int) -> Any:
    """For a kernel that has no name to be found by, such as one defined inside the function."""
    return run_again(request).functions[index]
