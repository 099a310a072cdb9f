"""Makes a kernel from the description that `captures.py` gave of it in another process."""

import contextlib
import functools
import inspect
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType

import triton.language as tl
from triton.runtime.jit import JITFunction

from precast.base import constants, sources
from precast.base.user_values import UserValue
from precast.languages.triton import descriptions
from precast.languages.triton.descriptions import Function, LocalFunction, Value
from precast.messages.common import Reference

_MOST_DECORATORS = 32


def layers_of(found: object) -> list[UserValue]:
    """A kernel's decorators from the outermost, and last its @jit function. Empty for no kernel."""
    layers = [found]
    while not isinstance(layers[-1], JITFunction):
        attributes = getattr(layers[-1], "__dict__", {})
        if "fn" not in attributes or inspect.isclass(layers[-1]) or len(layers) > _MOST_DECORATORS:
            return []
        layers.append(attributes["fn"])
    return layers


def jit_function_in(found: object) -> JITFunction | None:
    return (layers_of(found) or [None])[-1]


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from _nested_code(inner)


@functools.cache
def _code_in(module: ModuleType) -> dict[tuple[str, int], CodeType]:
    """Of every function in the module's file, by its name and its first line."""
    whole = compile(inspect.getsource(module), str(module.__file__), "exec", dont_inherit=True)
    return {(code.co_name, code.co_firstlineno): code for code in _nested_code(whole)}


class Restorer:
    def __init__(self, undo: contextlib.ExitStack) -> None:
        """Its changes to the user's modules are undone when `undo` closes."""
        self._undo = undo

    def kernel(self, description: Function) -> JITFunction:
        for key, described in description.globals.items():
            module, _, path = key.partition(":")
            *owners, name = path.split(".")
            owner = functools.reduce(getattr, owners, sources.import_module(module))
            self._assign(owner, name, self._value(described))
        return self._jit_function(description)

    def _assign(self, owner: object, name: str, value: object) -> None:
        if name in vars(owner):
            self._undo.callback(setattr, owner, name, vars(owner)[name])
        else:
            self._undo.callback(delattr, owner, name)
        setattr(owner, name, value)

    def _value(self, described: Value) -> UserValue:
        match described:
            case descriptions.Constexpr(value):
                return tl.constexpr(self._value(value))
            case descriptions.Tuple(items):
                return tuple(map(self._value, items))
            case descriptions.List(items):
                return list(map(self._value, items))
            case descriptions.Dict(pairs):
                return {self._value(key): self._value(value) for key, value in pairs}
            case descriptions.Module(name):
                return sources.import_module(name)
            case descriptions.Jit(function):
                return self._jit_function(function)
            case descriptions.Instance(make, arguments, state):
                made = self._value(make)(*map(self._value, arguments))
                for name, value in state.items():
                    vars(made)[name] = self._value(value)
                return made
        assert not isinstance(described, descriptions.Opaque), "it has only a hash"
        return described if isinstance(described, float) else constants.decode(described)

    def _jit_function(self, description: Function) -> JITFunction:
        if isinstance(description, LocalFunction):
            function = self._local_function(description)
        else:
            found = sources.resolve(Reference(description.name, module=description.module))
            function = jit_function_in(found) or found
        if description.source is not None:
            self._undo.callback(function._unsafe_update_src, function.src)
            function._unsafe_update_src(description.source)
        return function

    def _local_function(self, description: LocalFunction) -> JITFunction:
        module = sources.import_module(description.module)
        code = _code_in(module)[description.name.rpartition(".")[2], description.line]
        closure = {name: self._value(value) for name, value in description.closure.items()}
        cells = tuple(
            CellType(closure[n]) if n in closure else CellType() for n in code.co_freevars
        )
        defaults = tuple(map(self._value, description.defaults)) or None
        python = FunctionType(code, vars(module), code.co_name, defaults, cells)
        python.__qualname__ = description.name
        python.__annotations__ = description.annotations or {}
        options = vars(description.options) if description.options else {}
        assert description.jit_class is not None
        return sources.resolve(description.jit_class)(python, **options)
