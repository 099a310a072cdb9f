"""Reaches Triton's own functions, which a package may have replaced or overridden at import."""

import functools
from collections.abc import Callable

import triton
from triton.runtime.autotuner import Autotuner

from precast.base.user_values import UserValue

# This module is imported before any user code.
CDIV, NEXT_POWER_OF_2 = triton.cdiv, triton.next_power_of_2


def wrap_autotuners(wrapper: Callable[..., object]) -> None:
    """Makes the `run` of each autotuner call `wrapper(run, tuner, ...)`, in subclasses too.

    The wrapper passes a copy of the tuner to `run`. It is not called again if that `run` then calls
    the one of its base class.
    """
    copies: list[Autotuner] = []

    def wrap(kind: UserValue) -> None:
        original = kind.run

        def run_copy(tuner: Autotuner, /, *positional: object, **given: object) -> object:
            copies.append(tuner)
            try:
                return original(tuner, *positional, **given)
            finally:
                copies.pop()

        def run(tuner: Autotuner, /, *positional: object, **given: object) -> object:
            is_copy = any(tuner is each for each in copies)
            call = original if is_copy else functools.partial(wrapper, run_copy)
            return call(tuner, *positional, **given)

        if "run" in vars(kind):
            kind.run = run

    def wrap_with_subclasses(kind: UserValue) -> None:
        wrap(kind)
        for subclass in kind.__subclasses__():
            wrap_with_subclasses(subclass)

    wrap_with_subclasses(Autotuner)
    Autotuner.__init_subclass__ = classmethod(wrap)
