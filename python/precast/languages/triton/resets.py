"""An autotuner's `reset_to_zero`, which no export applies.

Triton zeroes those arguments only in a call that measures configurations: the first call with each
key, if there are several configurations. Every other call leaves them alone, as an export does.
`restore_value` only undoes what the measuring wrote, so an export needs nothing in its place.
"""

from typing import TYPE_CHECKING

from triton.runtime.autotuner import Autotuner

from precast.base.failures import place
from precast.languages.triton.kernels import Kernel, definition_of
from precast.languages.triton.messages import (
    Call,
    DecoratorPath,
    DescriptorPlaceholder,
    PointerPlaceholder,
)
from precast.messages.common import BuildWarning, Place

if TYPE_CHECKING:
    from triton.runtime.jit import JITFunction


def reset_warning(kernel: str, name: str) -> str:
    return (
        f"`reset_to_zero` is not applied, so `{name}` is not zeroed before `{kernel}` runs: "
        "Triton zeroes it only in a call that tunes"
    )


def _is_left_unzeroed(name: str, call: Call, paths: list[DecoratorPath]) -> bool:
    argument = call.arguments.get(name)
    if isinstance(argument, DescriptorPlaceholder):
        argument = argument.base
    return isinstance(argument, PointerPlaceholder) and any(
        argument.expression not in [entry.expression for entry in path.zeroed]
        for path in paths
        if not path.is_pruned and path.problem is None  # the others launch nothing
    )


def _place_of_reset(function: "JITFunction") -> Place:
    path, line, indent = definition_of(function)
    first = function.starting_line_number
    for number, text in enumerate(function.raw_src[: line - first], first):
        if "reset_to_zero" in text.partition("#")[0]:
            return place(path, number, text.index("reset_to_zero"))
    return place(path, line, indent)


def warn_of_resets(
    kernel: Kernel, calls: list[Call], paths: list[list[DecoratorPath]]
) -> list[BuildWarning]:
    """For a [kernel]. `paths` says what the decorators did with each of the calls."""
    tuners = [layer for layer in kernel.layers if isinstance(layer, Autotuner)]
    return [
        BuildWarning(
            reset_warning(kernel.function.__name__, name),
            f'zero `{name}` before each call and add skip_hooks = ["reset_to_zero"], '
            "or give each triton.Config a pre_hook that zeroes it",
            _place_of_reset(kernel.function),
        )
        for tuner in tuners
        for name in tuner.reset_to_zero
        if any(_is_left_unzeroed(name, *pair) for pair in zip(calls, paths, strict=True))
    ]
