"""Keeps `len(x)`, `int(n)`, `float(a)`, `min` and `max` from pinning run-time numbers.

Python forces the first three to return plain numbers, and `min` and `max` would branch. So when
user code is about to load one of them in order to call it, we define a global of that name for that
one instruction. Every other use, such as `isinstance(n, int)`, still finds the builtin.
"""

import contextlib
import dis
import functools
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import cast

import torch

from precast.base.failures import is_machinery
from precast.base.user_values import UserValue
from precast.capture import numbers
from precast.capture.host_arrays import HostArray, HostNumber, reduction
from precast.capture.recording import TraceFunction, is_users
from precast.capture.tensors import Tensor, length_of


def _min_or_max(pick: Callable[..., object], *values: UserValue, **keywords: UserValue) -> object:
    if keywords or not values:
        return pick(*values, **keywords)
    items = values if len(values) > 1 else list(values[0])
    if any(map(numbers.is_symbolic, items)) and all(isinstance(i, int | float) for i in items):
        return functools.reduce(functools.partial(numbers.min_or_max, pick.__name__), items)
    return pick(items)


def _converter(builtin: type, convert: Callable[[UserValue], object]) -> Callable[..., object]:
    def call(*values: UserValue, **keywords: UserValue) -> object:
        if len(values) == 1 and type(values[0]) is HostNumber and builtin is not type:
            values = (values[0].item(),)
        is_ours = len(values) == 1 and (numbers.is_symbolic(values[0]) or builtin is type)
        return convert(values[0]) if is_ours else builtin(*values, **keywords)

    return call


def _type_of(value: object) -> type:
    if type(value) is Tensor:
        return cast(type, torch.Tensor)
    is_placeholder = type(value).__module__.startswith("precast.")
    found: type = value.__class__ if is_placeholder else type(value)
    return found


def _length_of(value: UserValue) -> int:
    if type(value) is HostArray:
        return value.numel()
    return length_of(value) if type(value) is Tensor else len(value)


_FUNCTIONS = {
    "len": _length_of,
    "min": reduction("min", functools.partial(_min_or_max, min)),
    "max": reduction("max", functools.partial(_min_or_max, max)),
    "sum": reduction("sum", sum),
}
_TYPES = {
    "int": _converter(int, math.trunc),
    "float": _converter(float, numbers.as_float),
    "type": _converter(type, _type_of),
}
_SHIMS = _FUNCTIONS | _TYPES


@functools.cache
def _loads_in(code: CodeType) -> dict[int, str]:
    """The offsets at which the code fetches one of these builtins in order to call it."""
    if _SHIMS.keys().isdisjoint(code.co_names) or is_machinery(code.co_filename):
        return {}
    loads = {}
    start = None  # of the EXTENDED_ARG prefixes, which is where Python reports an instruction
    for step, following in itertools.pairwise(dis.get_instructions(code)):
        start = step.offset if start is None else start
        if step.opname == "EXTENDED_ARG":
            continue
        # Python 3.10 does not mark a callee, so there `int(n)` pins.
        is_called = "NULL" in step.argrepr and following.opname != "LOAD_ATTR"
        if step.opname == "LOAD_GLOBAL" and step.argval in (_SHIMS if is_called else _FUNCTIONS):
            loads[start] = loads[step.offset] = step.argval
        start = None
    return loads


def _watch_frame(frame: FrameType, event: str, argument: object) -> TraceFunction | None:
    loads = _loads_in(frame.f_code)
    if not loads:
        return None
    names = frame.f_globals

    def before_instruction(frame: FrameType, event: str, argument: object) -> TraceFunction | None:
        for name in _SHIMS:
            if names.get(name) is _SHIMS[name]:
                del names[name]
        if event == "opcode" and frame.f_lasti in loads:
            names.setdefault(loads[frame.f_lasti], _SHIMS[loads[frame.f_lasti]])
        return before_instruction

    frame.f_trace = before_instruction
    frame.f_trace_opcodes = True
    return before_instruction


@contextlib.contextmanager
def symbolic_builtins(on_frame: Callable[[FrameType], None] | None = None) -> Iterator[None]:
    """`on_frame` sees each Python function before it runs."""

    def watch(frame: FrameType, event: str, argument: object) -> TraceFunction | None:
        # Nearly all calls are the tracer's own, or Triton's. `__file__` settles those, and
        # unlike `f_code` it can be read without running the audit hooks.
        path = frame.f_globals.get("__file__")
        if type(path) is str and not is_users(path):
            return None
        if on_frame is not None:
            on_frame(frame)
        return _watch_frame(frame, event, argument)

    sys._getframe().f_trace_opcodes = True  # Python 3.12 reports instructions only if asked first
    sys.settrace(watch)
    try:
        yield
    finally:
        sys.settrace(None)
