"""Records the builder operations that a builtin makes for given argument types, and replays them.

Without this, nearly all of the interpreter's time would go into type checks, in every program.
"""

from collections.abc import Callable, Hashable

import triton.language as tl
from triton.runtime.interpreter import BlockPointerHandle, TensorHandle
from triton.runtime.jit import JITFunction

from precast.base.user_values import UserValue
from precast.interpreter.builder import Builder

_HANDLES = (TensorHandle, BlockPointerHandle)
_BY_VALUE = (int, bool, str, type(None), tl.dtype)
_Getter = Callable[[list[TensorHandle]], UserValue]  # makes a value from the handles of a call
_Operation = Callable[..., TensorHandle]


class Unplannable(Exception):
    """An argument has no signature, so the call cannot be replayed."""


def signature(value: UserValue, handles: list[TensorHandle]) -> Hashable:
    """A key for all of a value but its data. The handles in the value are added to `handles`."""
    kind: type = type(value)
    if kind is tl.tensor:
        handles.append(value.handle)
        known: dict[str, str] = vars(value.type)
        return known.get("_signature") or known.setdefault("_signature", _describe(value.type))
    if kind in _BY_VALUE:
        return kind, value
    if isinstance(value, tuple):
        return tuple([signature(item, handles) for item in value])
    if kind is slice:
        return kind, signature((value.start, value.stop, value.step), handles)
    if kind is float:
        return kind, repr(value)
    if isinstance(value, JITFunction):
        return kind, value.fn
    raise Unplannable


def _describe(dtype: tl.dtype) -> str:
    return f"{dtype} {getattr(dtype.scalar, 'const', False)}"


def with_handle(model: tl.tensor, handle: TensorHandle) -> tl.tensor:
    made = object.__new__(tl.tensor)
    made.__dict__ = {**vars(model), "handle": handle}
    return made


class Plan:
    """Replaces the builder during the first call of a builtin, and can then repeat that call."""

    def __init__(self, builder: Builder, handles: list[TensorHandle]) -> None:
        self._builder = builder
        self._values = list(handles)  # kept alive, so that their ids are not reused
        self._places = {id(handle): index for index, handle in enumerate(handles)}
        self._steps: list[tuple[_Operation, _Getter]] = []
        self._result: _Getter | None = None
        self.is_usable = len(self._places) == len(handles)

    def __getattr__(self, name: str) -> object:
        member = getattr(self._builder, name)
        if not name.startswith("create_"):
            return member
        return lambda *arguments, **keywords: self._record(name, member, arguments, keywords)

    def _getter(self, value: UserValue) -> _Getter | None:
        """None for a value that is the same in every call."""
        if isinstance(value, _HANDLES):
            place = self._places.get(id(value))
            return None if place is None else lambda values: values[place]
        if type(value) is tl.tensor:
            handle = self._getter(value.handle)
            return handle and (lambda values: with_handle(value, handle(values)))
        if not isinstance(value, list | tuple):
            return None
        parts = [(self._getter(item), item) for item in value]
        if not any(getter for getter, _ in parts):
            return None
        return lambda values: tuple([item if get is None else get(values) for get, item in parts])

    def _record(
        self,
        name: str,
        operation: _Operation,
        arguments: tuple[object, ...],
        keywords: dict[str, object],
    ) -> object:
        result = operation(*arguments, **keywords)
        getter = self._getter(arguments)
        if getter is None and not any(word in name for word in ("program", "load", "print")):
            return result
        made = result if isinstance(result, tuple) else (result,)
        self.is_usable &= not keywords and all(m is None or isinstance(m, _HANDLES) for m in made)
        self._steps.append((operation, getter or (lambda values: arguments)))
        for handle in made:
            self._places[id(handle)] = len(self._values)
            self._values.append(handle)
        return result

    def finish(self, result: object) -> None:
        items = result if isinstance(result, tuple) else (result,)
        self.is_usable &= all(item is None or type(item) is tl.tensor for item in items)
        self._result = self._getter(result) or (lambda values: result)
        self._values, self._places = [], {}

    def run(self, values: list[TensorHandle]) -> object:
        for operation, arguments in self._steps:
            made = operation(*arguments(values))
            if type(made) is tuple:
                values += made
            else:
                values.append(made)
        assert self._result is not None
        return self._result(values)
