"""Lets PyTorch's C++ code compute with traced numbers.

A traced number is a `torch.SymInt` or a `torch.SymFloat`. C++ does its arithmetic by calling the
methods of the number's node, whose names are fixed by `torch/csrc/utils/python_symnode.h`.
"""

import contextlib
import math
import operator
import struct
from collections.abc import Callable, Iterator
from typing import cast

import torch

from precast.base.user_values import UserValue
from precast.capture import layouts, numbers
from precast.capture.conditions import Condition, all_of, any_of, negated
from precast.capture.views import memory_order
from precast.sizes import operators

_QUIET_NAN = 0x7FF8_0000_CA57_0000


class FloatTokens:
    """Carries a run-time float through an operator's `float` parameter, such as a norm's `eps`.

    PyTorch's parser asks for the value. It is given a NaN with a number in its spare bits, which
    the dispatcher exchanges for the float again. If the NaN never arrives there, it may have been
    used as a number, so the function is refused.
    """

    def __init__(self) -> None:
        self._waiting: dict[bytes, numbers.Real] | None = None

    @contextlib.contextmanager
    def allowed(self, is_allowed: bool) -> Iterator[None]:
        outer, self._waiting = self._waiting, {} if is_allowed else None
        try:
            yield
        finally:
            lost, self._waiting = self._waiting or {}, outer
            for number in lost.values():
                numbers.refuse_pinning(number)

    def give(self, number: numbers.Real) -> float:
        if self._waiting is None:
            return number.pin()
        bits = struct.pack("Q", _QUIET_NAN + len(self._waiting))
        self._waiting[bits] = number
        return float(struct.unpack("d", bits)[0])

    def take(self, value: object) -> object:
        if self._waiting and type(value) is float:
            return self._waiting.pop(struct.pack("d", value), value)
        return value


float_tokens = FloatTokens()


class Node:
    def __init__(self, number: UserValue) -> None:
        self.number = number  # an int, a float or a truth, traced or not

    def is_bool(self) -> bool:
        return isinstance(self.number, bool | Condition)

    def is_int(self) -> bool:
        return isinstance(self.number, int) and not self.is_bool()

    def is_float(self) -> bool:
        return isinstance(self.number, float)

    def is_nested_int(self) -> bool:
        return False

    is_constant = is_nested_int

    def has_hint(self) -> bool:
        return True

    is_symbolic = has_hint

    def nested_int(self) -> None:
        return None

    def maybe_as_int(self) -> int | None:
        return self.number if type(self.number) is int else None

    def wrap_int(self, number: object) -> "Node":
        return Node(number)

    wrap_float = wrap_bool = wrap_int

    def clone(self) -> "Node":
        return self

    def guard_int(self, *place: object) -> int:
        return int(self.number)

    def guard_float(self, *place: object) -> float:
        number = self.number
        return float_tokens.give(number) if isinstance(number, numbers.Real) else float(number)

    def guard_bool(self, *place: object) -> bool:
        return bool(self.number)

    # Where PyTorch would be content with a guess, it still gets the true answer and a guard.
    bool_ = expect_true = guard_or_false = guard_or_true = guard_size_oblivious = guard_bool
    int_ = guard_int

    def statically_known_true(self, *place: object) -> bool:
        return self.number is True

    def str(self) -> object:
        return "?" if self.is_bool() else numbers.text_of(self.number)

    _graph_repr = str

    def is_non_overlapping_and_dense(self, sizes: list["Node"], strides: list["Node"]) -> "Node":
        own_sizes, own_strides = ([node.number for node in part] for part in (sizes, strides))
        like = layouts.strides_like(own_sizes, own_strides)
        return Node(layouts.have_same_strides(own_sizes, own_strides, like))


def _define(name: str, function: Callable[..., object]) -> None:
    setattr(Node, name, lambda *nodes: Node(function(*(node.number for node in nodes))))


def _define_layout_test(name: str, memory_format: torch.memory_format) -> None:
    def test(node: Node, sizes: list[Node], strides: list[Node]) -> Node:
        order = memory_order(len(sizes), memory_format)[::-1]
        ordered = [[part[axis].number for axis in order] for part in (sizes, strides)]
        return Node(layouts.is_contiguous(*ordered))

    setattr(Node, name, test)


for _name in ("add", "sub", "mul", "mod", "neg", "pow", "floordiv", "truediv"):
    for _prefix in ("", "int_", "float_"):
        _define(_prefix + _name, getattr(operator, _name))
for _spelling, _name in operators.COMPARISONS.items():
    _define(_name, lambda a, b, spelling=_spelling: numbers.compare(spelling, a, b))
_define("pow_by_natural", operator.pow)
_define("sym_min", lambda a, b: numbers.min_or_max("min", a, b))
_define("sym_max", lambda a, b: numbers.min_or_max("max", a, b))
_define("sym_and", lambda a, b: all_of([a, b]))
_define("sym_or", lambda a, b: any_of([a, b]))
_define("sym_not", negated)
_define("sym_ite", lambda test, a, b: a if test else b)
_define("sym_float", numbers.as_float)
_define("ceil", math.ceil)
_define("floor", math.floor)
_define_layout_test("is_contiguous", torch.contiguous_format)
for _kind in ("contiguous", "strides"):
    _define_layout_test(f"is_channels_last_{_kind}_2d", torch.channels_last)
    _define_layout_test(f"is_channels_last_{_kind}_3d", torch.channels_last_3d)


def _unwrapped(kind: type, node: object = None) -> object:
    if type(node) is not Node:
        return object.__new__(kind)
    return bool(node.number) if node.is_bool() else node.number


def install() -> None:
    """From now on, what C++ returns to Python is a traced number itself.

    It also lets PyTorch make tensors for a GPU that is not there.
    """
    torch._C._ensureCUDADeviceGuardSet()
    torch.cuda._lazy_init = lambda: None
    setattr(numbers.Number, "node", property(Node))  # noqa: B010
    for kind in (torch.SymInt, torch.SymFloat, torch.SymBool):
        cast(UserValue, kind).__new__ = staticmethod(_unwrapped)
