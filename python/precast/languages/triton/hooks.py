"""Runs a pre_hook on placeholders. A hook whose effect is not understood is refused."""

import contextlib
import dis
import inspect
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType

from precast.base.failures import Failure, describe_exception
from precast.languages.triton.arguments import ArgumentMaker
from precast.languages.triton.kernels import name_of_callable, place_of_callable

_UNDERSTOOD_NAMES = {"zero_", "fill_", "block_shape"}
_blamed: weakref.WeakSet[Failure] = weakref.WeakSet()


@contextlib.contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Starts the message of a refusal with what was being run."""
    try:
        yield
    except Failure as failure:
        if failure not in _blamed:
            _blamed.add(failure)
            failure.problem.message = f"{culprit} {failure.problem.message}"
        raise


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _reaches_outside(function: FunctionType) -> bool:
    """Whether it can plainly change something other than its arguments."""
    variables = inspect.getclosurevars(function)
    outside = [*variables.globals.values(), *variables.nonlocals.values()]
    mutators = {"append", "add", "extend", "update", "pop", "clear", "setdefault"}
    codes = list(_codes_in(function.__code__))
    operations = {step.opname for code in codes for step in dis.get_instructions(code)}
    can_mutate = "STORE_SUBSCR" in operations or any(mutators & set(c.co_names) for c in codes)
    return "STORE_GLOBAL" in operations or any(
        hasattr(type(value), "data_ptr") or (can_mutate and isinstance(value, list | dict | set))
        for value in outside
    )


def _is_understood(hook: object, had_effect: bool) -> bool:
    function = getattr(hook, "func", hook)
    if not inspect.isfunction(function):
        return had_effect
    # A hook may rightly do nothing for some configurations, as when it zeroes only for split-K.
    names = {name for code in _codes_in(function.__code__) for name in code.co_names}
    return (had_effect or bool(names & _UNDERSTOOD_NAMES)) and not _reaches_outside(function)


def run_hook(hook: object, call: Callable[[], object], maker: ArgumentMaker) -> None:
    name = name_of_callable(hook)
    zeroed_before = len(maker.zeroed)
    hint = f'if a launch is right without it, add skip_hooks = ["{name}"]'
    with blamed_on(f"the pre_hook `{name}`"):
        try:
            call()
            had_effect = bool(maker.changed_blocks()) or len(maker.zeroed) > zeroed_before
        except Failure as failure:
            failure.problem.hint = "; ".join(filter(None, [failure.problem.hint, hint]))
            raise
        except Exception as error:
            raised = describe_exception(error)
            message = f"could not be followed: {raised.message}"
            raise Failure("refused", message, hint, raised.details, raised.place) from None
        if not _is_understood(hook, had_effect):
            raise Failure(
                "refused",
                "does something other than zero a tensor or set a descriptor's block shape",
                hint=hint,
                place=place_of_callable(hook),
            )
    for entry in maker.zeroed[zeroed_before:]:
        entry.hook = name
