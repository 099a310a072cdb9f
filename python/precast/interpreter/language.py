"""Evaluates Triton's language as its compiler does. Constants are plain Python values here."""

import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from types import CodeType, FunctionType
from typing import TypeAlias

import numpy as np
import triton.language as tl
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.runtime.interpreter import TensorHandle
from triton.runtime.jit import JITFunction

from precast.base.user_values import UserValue
from precast.interpreter import plans
from precast.interpreter.builder import Builder, handle_of, numbers_in
from precast.interpreter.gluon import interpretable
from precast.interpreter.limits import needs_gpu
from precast.interpreter.rewrite import LANGUAGE, rewritten
from precast.interpreter.semantic import Divergence, Semantic

_Function = Callable[..., object]
_Bound: TypeAlias = int | tl.tensor  # of a loop
_NUMBERS = (bool, int, float)
_CONSTANTS = (*_NUMBERS, str, type(None))
_code: dict[tuple[CodeType, str], CodeType] = {}
_definitions: dict[int, tuple[JITFunction, _Function]] = {}
_plans: dict[Hashable, plans.Plan] = {}


def _tuple_like(model: UserValue, items: Iterable[object]) -> object:
    return type(model)(*items) if hasattr(model, "_fields") else tuple(items)


def plain(value: UserValue) -> UserValue:
    """Replaces Triton's constexprs and tuples by Python's own values."""
    if type(value) is tl.constexpr:
        return plain(value.value)
    if isinstance(value, tuple | list):
        return _tuple_like(value, map(plain, value))
    return tuple(map(plain, value.values)) if type(value) is tl.tuple else value


def _wrapped(value: object) -> tl.core.base_value:
    """The value in the form in which the compiler passes it to a builtin."""
    if isinstance(value, tuple):
        return tl.tuple([_wrapped(item) for item in value])
    if isinstance(value, slice):
        return tl.core.slice(*_wrapped((value.start, value.stop, value.step)))
    return tl.constexpr(value) if isinstance(value, _CONSTANTS) else value


def assigned(value: object) -> UserValue:
    """In a kernel, a number becomes a tensor when it is assigned to a variable."""
    if isinstance(value, tuple):
        return _tuple_like(value, map(assigned, value))
    return call(tl.core.to_tensor, value) if isinstance(value, _NUMBERS) else value


def attribute(owner: object, name: str) -> object:
    if name == "T" and type(owner) is tl.tensor:
        return call(tl.permute, owner, (1, 0))
    if name == "value" and not hasattr(owner, name):
        return owner
    found = getattr(owner, name)
    if isinstance(found, JITFunction) and isinstance(owner, tl.core.base_value):
        return functools.partial(call, found, owner)
    return plain(found)


def negated(value: UserValue) -> object:
    return value.__not__() if type(value) is tl.tensor else not value


def logical(is_or: bool, *operands: Callable[[], object]) -> object:
    tensors, value = [], None
    for operand in operands:
        value = operand()
        if type(value) is tl.tensor:
            tensors.append(value)
        elif bool(value) == is_or:
            return value
    join = functools.partial(call, tl.tensor.logical_or if is_or else tl.tensor.logical_and)
    return functools.reduce(join, tensors) if tensors else value


def scalar(value: float, dtype: tl.dtype) -> tl.tensor:
    exact = np.array([value], np.uint64 if isinstance(value, int) and value >> 63 > 0 else None)
    return tl.tensor(handle_of(exact, dtype), dtype)


def _static_range(arg1: _Bound, arg2: _Bound | None = None, step: _Bound | None = None) -> range:
    start, end = (0, arg1) if arg2 is None else (arg1, arg2)
    return range(start, end, 1 if step is None else step)


def _range(
    arg1: _Bound,
    arg2: _Bound | None = None,
    step: _Bound | None = None,
    *hints: object,
    **more: object,
) -> Iterator[tl.tensor]:
    dtypes = [assigned(bound).dtype for bound in (0, arg1, arg2, step) if bound is not None]
    dtype = functools.reduce(semantic.integer_promote_impl, dtypes)
    return (scalar(index, dtype) for index in _static_range(arg1, arg2, step))


def _static_assert(cond: object, msg: str = "") -> None:
    if not cond:
        raise AssertionError(msg or "a static_assert is false")


def _min_or_max(
    of_constants: _Function, of_tensors: _Function, *values: object, **options: object
) -> object:
    if all(isinstance(value, _NUMBERS) for value in values):
        return of_constants(values)
    return functools.reduce(lambda a, b: call(of_tensors, a, b, **options), values)


def _nothing(*arguments: object, **keywords: object) -> None:
    pass


_REPLACEMENTS: dict[int, object] = {
    id(original): replacement
    for original, replacement in (
        (range, _range),
        (tl.range, _range),
        (tl.static_range, _static_range),
        (tl.static_assert, _static_assert),
        (tl.static_print, _nothing),
        (tl.condition, lambda arg1, **hints: arg1),
        (print, tl.device_print),
        (min, functools.partial(_min_or_max, min, tl.minimum)),
        (max, functools.partial(_min_or_max, max, tl.maximum)),
        # Launches never overlap here.
        (tl.extra.cuda.gdc_wait, _nothing),
        (tl.extra.cuda.gdc_launch_dependents, _nothing),
    )
}


def begin_launch() -> None:
    """Makes the next launch read its globals and its closure again."""
    _definitions.clear()


def _definition(function: JITFunction) -> _Function:
    if id(function) not in _definitions:
        if (other := interpretable(function)) is not function:
            return _definition(other)
        captured = function.get_capture_scope()
        scope = {n: plain(v) if type(v) is tl.constexpr else v for n, v in captured.items()}
        scope[LANGUAGE] = sys.modules[__name__]
        defined: dict[str, FunctionType] = {}
        key = (function.fn.__code__, function.src)
        exec(_code.get(key) or _code.setdefault(key, rewritten(function)), scope, defined)
        [made] = defined.values()
        made.__defaults__ = plain(function.fn.__defaults__)
        _definitions[id(function)] = (function, made)
    return _definitions[id(function)][1]


class _Generator:
    """Replaces the compiler's code generator, which some builtins call back into."""

    @staticmethod
    def call_JitFunction(
        function: JITFunction, args: Iterable[object], kwargs: dict[str, object]
    ) -> object:
        semantic.builder.is_usable = False  # it may branch on data, so it cannot be replayed
        return call(function, *plain(args), **kwargs)


def _run_builtin(
    builtin: _Function,
    arguments: tuple[object, ...],
    keywords: dict[str, object],
    builder: Builder | plans.Plan,
) -> object:
    known = {"_semantic": semantic, "_generator": _Generator}
    named = {name: known[name] for name in inspect.signature(builtin).parameters if name in known}
    named |= {name: _wrapped(value) for name, value in keywords.items()}
    outer, semantic.builder = semantic.builder, builder
    try:
        return plain(builtin(*map(_wrapped, arguments), **named))
    finally:
        semantic.builder = outer


def _call_builtin(
    builtin: _Function, arguments: tuple[object, ...], keywords: dict[str, object]
) -> object:
    handles: list[TensorHandle] = []
    try:
        key = (builtin, *keywords, plans.signature((*arguments, *keywords.values()), handles))
    except plans.Unplannable:
        return _run_builtin(builtin, arguments, keywords, semantic.arrays)
    if key in _plans:
        return _plans[key].run(handles)
    plan = plans.Plan(semantic.arrays, handles)
    result = _run_builtin(builtin, arguments, keywords, plan)
    plan.finish(result)
    if plan.is_usable:
        _plans[key] = plan
    return result


def call(function: UserValue, /, *arguments: object, **keywords: object) -> UserValue:
    function = _REPLACEMENTS.get(id(function), function)
    if isinstance(function, JITFunction):
        return _definition(function)(*arguments, **keywords)
    module = getattr(function, "__module__", None) or ""
    if module.endswith(".libdevice") and module.startswith("triton."):
        name = function.__name__
        function = getattr(cuda_libdevice, name, None) or needs_gpu(f"libdevice's `{name}`")
    if not tl.core.is_builtin(function):
        return plain(function(*arguments, **keywords))
    if inspect.ismethod(function):
        return _call_builtin(function.__func__, (function.__self__, *arguments), keywords)
    return _call_builtin(function, arguments, keywords)


def _truth(tensor: tl.tensor) -> bool:
    if LANGUAGE not in sys._getframe(1).f_globals:
        return True  # in Triton's own code, `if tensor` tests for None
    if tensor.handle.data.size > 1:
        raise Divergence("the condition of a branch must be a scalar")
    return bool(numbers_in(tensor.handle).item())


def _as_operator(builtin: _Function) -> _Function:
    @functools.wraps(builtin)
    def run(*arguments: object, **keywords: object) -> object:
        if "_semantic" in keywords:  # from inside another builtin
            return builtin(*arguments, **keywords)
        return _call_builtin(builtin, arguments, keywords)

    return run


def _adapt_triton() -> None:
    """After this, the process can no longer compile."""
    for name, member in list(vars(tl.tensor).items()):
        if name.startswith("__") and tl.core.is_builtin(member):
            setattr(tl.tensor, name, _as_operator(member))
    tl.tensor.__bool__ = _truth
    tl.tensor.__index__ = lambda tensor: int(tensor.handle.data.item())
    tl.dtype.to_ir = lambda dtype, builder: dtype


semantic = Semantic(call)
_adapt_triton()
