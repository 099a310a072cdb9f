"""Compares a later call with the first, which is the one that the library repeats.

The two are alike if they make the same steps on the same tensors. Where the first call allocated a
tensor, a later one may use one that Python has kept, and leave out the steps that initialised it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from precast.base.channel import Message
from precast.base.failures import Failure, describe_exception
from precast.capture.calls import REJECTIONS, Call, Caller
from precast.capture.declared import Declarations
from precast.capture.recording import Stack

_NOT_COMPARED = frozenset({"file", "line", "column", "position", "site"})
_WITHOUT_STORAGES = frozenset({"kernel", "parameters", "options", "grid", "constant"})


@dataclass
class Comparison:
    difference: str = ""  # empty if they are alike
    stack: Stack = ()
    has_raised: bool = False
    # The storages that the later call has from an earlier one, and what the first call has there.
    kept: dict[int, int] = field(default_factory=dict)


def _storages_in(value: Any) -> Iterator[int]:
    if isinstance(value, dict):
        if "storage" in value:
            yield value["storage"]
        value = [item for key, item in value.items() if key not in _WITHOUT_STORAGES]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _storages_in(item)


def _form_of(value: Any) -> Any:
    """Without its storages and its place."""
    if isinstance(value, dict):
        compared = (key for key in value if key not in _NOT_COMPARED and key != "storage")
        return {k: value[k] if k in _WITHOUT_STORAGES else _form_of(value[k]) for k in compared}
    return [_form_of(item) for item in value] if isinstance(value, list | tuple) else value


def _action(step: Message) -> str:
    if step["kind"] == "return":
        return "return other tensors"
    if "name" in step:
        return f"launch `{step['name']}` differently"
    return f"do this {step.get('label', step['kind'])} differently"


class _Matcher:
    def __init__(self, caller: Caller, first: Call, later: Call) -> None:
        self._caller, self._first, self._later = caller, first, later
        self._to_first: dict[int, int] = {}
        self._to_later: dict[int, int] = {}
        self._stale_input = ""

    def _match(self, ours: Message, theirs: Message, form: Any) -> bool:
        if ours["kind"] != theirs["kind"] or _form_of(ours) != form:
            return False
        names = self._caller.parameters
        pairs: dict[int, int] = {}
        for first, later in zip(_storages_in(ours), _storages_in(theirs), strict=True):
            is_stale = later < self._later.first_storage and later not in self._caller.lasting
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
        """From the end, since a tensor is initialised before it is used."""
        left_out: list[int] = []
        at = len(self._first.steps) - 1
        for step, stack in zip(self._later.steps[::-1], self._later.stacks[::-1], strict=True):
            form = _form_of(step)
            while at >= 0 and not self._match(self._first.steps[at], step, form):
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
            if not visible.isdisjoint(_storages_in(step)):
                what = f"`{step['name']}`" if "name" in step else f"this {step['kind']}"
                return Comparison(f"leave out {what}", self._first.stacks[index])
        return Comparison(kept=kept)

    def _updated_parameters(self) -> set[int]:
        request = self._caller.request
        specs = [*request["arguments"], *request["weights"]]
        updated = {spec["name"] for spec in specs if spec.get("is_mutable")}
        return {index for index, name in self._caller.parameters.items() if name in updated}


def call_and_compare(caller: Caller, first: Call, sizes: Declarations | None = None) -> Comparison:
    """Throws Failure if the later call does something that cannot be exported."""
    try:
        later = caller.later_call(sizes)
    except Failure as failure:
        failure.fields["message"] = f"in a later call, {failure.fields['message']}"
        raise
    except REJECTIONS as error:
        raised = describe_exception(error)
        stack = ((raised["file"], raised["line"]),) if "file" in raised else ()
        return Comparison(f"raise {raised['message']}", stack, has_raised=True)
    return _Matcher(caller, first, later).compare()
