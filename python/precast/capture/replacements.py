"""`replace`: makes a helper return declared inputs, in place of computing them."""

import inspect
from dataclasses import replace

from precast.base import sources
from precast.base.user_values import UserValue
from precast.capture import numbers, recording
from precast.capture.interception import rebind_globals
from precast.capture.tensors import Tensor, view_of
from precast.messages import trace


def _are_alike(first: UserValue, second: UserValue) -> bool:
    if type(first) is Tensor or type(second) is Tensor:
        return type(first) is type(second) and view_of(first).is_same(view_of(second))
    return bool(first == second)


class Replacement:
    def __init__(self, spec: trace.Replacement) -> None:
        self._reference, self._inputs = spec.helper, spec.inputs
        self._original = sources.resolve(self._reference)
        self._result: object = None
        self._first_arguments: list[object] | None = None

    def begin_call(self, inputs: dict[str, object]) -> None:
        results = tuple(inputs[name] for name in self._inputs)
        self._result = results[0] if len(results) == 1 else results
        self._first_arguments = None

    @property
    def was_called(self) -> bool:
        return self._first_arguments is not None

    def install(self) -> None:
        owner, _, name = self._reference.name.rpartition(".")
        if owner:
            setattr(sources.resolve(replace(self._reference, name=owner)), name, self)
        else:
            setattr(sources.module_of(self._reference), name, self)
        rebind_globals(lambda value: self if value is self._original else value)

    def __call__(self, *positional: object, **keywords: object) -> object:
        bound = inspect.signature(self._original).bind(*positional, **keywords)
        bound.apply_defaults()
        arguments = numbers.leaves_of(dict(bound.arguments))
        first = self._first_arguments = self._first_arguments or arguments
        if len(first) != len(arguments) or not all(map(_are_alike, first, arguments)):
            recording.refuse(
                f"calls `{self._reference.name}` again with other arguments, "
                "so one input cannot stand for both results",
                "replace the functions that call it instead",
            )
        return self._result
