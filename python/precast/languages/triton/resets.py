"""An autotuner's `reset_to_zero`, which no export applies.

Triton zeroes those arguments only in a call that measures configurations: the first call with each
key, if there are several configurations. Every other call leaves them alone, as an export does.
`restore_value` only undoes what the measuring wrote, so an export needs nothing in its place.
"""

from typing import Any

from triton.runtime.autotuner import Autotuner

from precast.base.channel import Message
from precast.base.failures import place
from precast.languages.triton.kernels import Kernel, definition_of


def reset_warning(kernel: str, name: str) -> str:
    return (
        f"`reset_to_zero` is not applied, so `{name}` is not zeroed before `{kernel}` runs: "
        "Triton zeroes it only in a call that tunes"
    )


def _is_left_unzeroed(name: str, call: Message, outcomes: list[Message]) -> bool:
    argument = call["arguments"].get(name, {})
    return "pointer" in argument and any(
        argument["expression"] not in [entry["expression"] for entry in outcome["zeroed"]]
        for outcome in outcomes
        if "zeroed" in outcome  # the others launch nothing
    )


def _place_of_reset(function: Any) -> Message:
    path, line, indent = definition_of(function)
    first = function.starting_line_number
    for number, text in enumerate(function.raw_src[: line - first], first):
        if "reset_to_zero" in text.partition("#")[0]:
            return place(path, number, text.index("reset_to_zero"))
    return place(path, line, indent)


def warn_of_resets(
    kernel: Kernel, calls: list[Message], outcomes: list[list[Message]]
) -> list[Message]:
    """For a [kernel]. `outcomes` says what the decorators did with each of the calls."""
    tuners = [layer for layer in kernel.layers if isinstance(layer, Autotuner)]
    return [
        {
            "message": reset_warning(kernel.function.__name__, name),
            "hint": f'zero `{name}` before each call and add skip_hooks = ["reset_to_zero"], '
            "or give each triton.Config a pre_hook that zeroes it",
            **_place_of_reset(kernel.function),
        }
        for tuner in tuners
        for name in tuner.reset_to_zero
        if any(_is_left_unzeroed(name, *pair) for pair in zip(calls, outcomes, strict=True))
    ]
