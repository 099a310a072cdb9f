"""Compares a later call with the first, which is the one that the library repeats.

The two are alike if they make the same steps on the same tensors. Where the first call allocated a
tensor, a later one may use one that Python has kept, and leave out the steps that initialised it.
"""

import functools
from dataclasses import dataclass, field, fields, is_dataclass

from precast.base.failures import Failure, describe_exception
from precast.capture import recording
from precast.capture.calls import REJECTIONS, Call, Caller, Return, Step
from precast.capture.declared import Declarations
from precast.capture.recording import Stack
from precast.messages import trace
from precast.messages.graph import Operation

# Names of fields, in a step or in any of its parts.
_NOT_COMPARED = frozenset({"place", "position", "site", "variable", "source_line"})
_WITHOUT_STORAGES = frozenset({"details", "configs", "constant", "computation", "sizes", "strides"})
_STEP_NAMES: dict[type, str] = {
    trace.Fill: "fill",
    trace.Copy: "copy",
    trace.OperatorCall: "call of an operator",
    Operation: "operation",
    Return: "return",
}


@dataclass
class Comparison:
    difference: str = ""  # empty if they are alike
    stack: Stack = ()
    has_raised: bool = False
    # For each storage that the later call kept from an earlier one, its match in the first call.
    kept: dict[int, int] = field(default_factory=dict)


@functools.cache
def _compared_fields(kind: type) -> list[str] | None:
    names = [each.name for each in fields(kind)] if is_dataclass(kind) else None
    return names and [name for name in names if name not in _NOT_COMPARED]


def _form_of(value: object, storages: list[int]) -> object:
    """The value without its place and its storages. The storages are added to the list."""
    if isinstance(value, list | tuple):
        return [_form_of(item, storages) for item in value]
    kind: type = type(value)
    if (names := _compared_fields(kind)) is None:
        return value
    form: list[object] = [kind]
    for name in names:
        part = getattr(value, name)
        if name == "storage" and part is not None:
            storages.append(part)
            form.append(name)
        elif type(part) is str or name in _WITHOUT_STORAGES:
            form.append(part)
        else:
            form.append(_form_of(part, storages))
    return form


def _split(step: Step) -> tuple[object, list[int]]:
    """The step without its place and its storages, and the storages that it uses."""
    storages: list[int] = []
    return _form_of(step, storages), storages


def _action(step: Step) -> str:
    if isinstance(step, Return):
        return "return other tensors"
    if isinstance(step, trace.KernelCall):
        return f"launch `{step.name}` differently"
    return f"do this {getattr(step, 'label', _STEP_NAMES[type(step)])} differently"


def _name_of(step: Step) -> str:
    return (
        f"`{step.name}`"
        if isinstance(step, trace.KernelCall)
        else f"this {_STEP_NAMES[type(step)]}"
    )


class _Matcher:
    def __init__(self, caller: Caller, first: Call, later: Call) -> None:
        self._caller, self._first, self._later = caller, first, later
        self._to_first: dict[int, int] = {}
        self._to_later: dict[int, int] = {}
        self._stale_input = ""

    def _match(self, ours: Step, their_form: object, their_storages: list[int]) -> bool:
        our_form, our_storages = _split(ours)
        if our_form != their_form:
            return False
        names = self._caller.parameters
        pairs: dict[int, int] = {}
        for first, later in zip(our_storages, their_storages, strict=True):
            is_lasting = later in self._caller.lasting or later in recording.current.passed_again
            is_stale = later < self._later.first_storage and not is_lasting
            if later in names and is_stale:
                self._stale_input = names[later]
                return False
            if names.get(first) != names.get(later):
                return False
            if later not in names and (
                pairs.setdefault(later, first) != first
                or self._to_first.get(later, first) != first
                or self._to_later.get(first, later) != later
            ):
                return False
        if len(set(pairs.values())) != len(pairs):
            return False
        self._to_first |= pairs
        self._to_later |= {first: later for later, first in pairs.items()}
        return True

    def compare(self) -> Comparison:
        """Matches the steps from the last, because the steps that may be left out come first."""
        left_out: list[int] = []
        at = len(self._first.steps) - 1
        for step, stack in zip(self._later.steps[::-1], self._later.stacks[::-1], strict=True):
            form, storages = _split(step)
            while at >= 0 and not self._match(self._first.steps[at], form, storages):
                left_out.append(at)
                at -= 1
            if at < 0:
                stale = f"use the `{self._stale_input}` of an earlier call"
                return Comparison(stale if self._stale_input else _action(step), stack)
            at -= 1
        kept = {
            later: first
            for later, first in self._to_first.items()
            if later < self._later.first_storage
        }
        # A step that may write to one of these has an effect in the first call alone.
        visible = (self._to_later.keys() - kept.values()) | self._updated_parameters()
        for index in [*left_out, *range(at, -1, -1)]:
            step = self._first.steps[index]
            if not visible.isdisjoint(_split(step)[1]):
                return Comparison(f"leave out {_name_of(step)}", self._first.stacks[index])
        return Comparison(kept=kept)

    def _updated_parameters(self) -> set[int]:
        request = self._caller.request
        updated = {
            spec.name
            for spec in (*request.arguments, *request.weights)
            if isinstance(spec.value, trace.TensorInput) and spec.value.is_mutable
        }
        return {index for index, name in self._caller.parameters.items() if name in updated}


def call_and_compare(caller: Caller, first: Call, sizes: Declarations | None = None) -> Comparison:
    """Raises Failure if the later call does something that cannot be exported."""
    try:
        later = caller.later_call(sizes)
    except Failure as failure:
        failure.problem.message = f"in a later call, {failure.problem.message}"
        raise
    except REJECTIONS as error:
        raised = describe_exception(error)
        stack = ((raised.place.file, raised.place.line),) if raised.place else ()
        return Comparison(f"raise {raised.message}", stack, has_raised=True)
    return _Matcher(caller, first, later).compare()
