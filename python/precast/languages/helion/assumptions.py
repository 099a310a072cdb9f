"""What generated code assumes about a call, as SymPy expressions of Helion's own symbols."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field

import sympy

from precast.base.user_values import UserValue
from precast.capture import numbers
from precast.capture.conditions import Truth, all_of, any_of, negated
from precast.capture.numbers import Size, compare

_FUNCTIONS: dict[str, Callable[..., UserValue]] = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "Pow": operator.pow,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "CeilDiv": numbers.cdiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Min": lambda *items: functools.reduce(functools.partial(numbers.min_or_max, "min"), items),
    "Max": lambda *items: functools.reduce(functools.partial(numbers.min_or_max, "max"), items),
    "And": lambda *terms: all_of(terms),
    "Or": lambda *terms: any_of(terms),
    "Not": negated,
}


@dataclass
class Assumptions:
    # For each symbol that stands for a run-time integer, its index in `Examples.numbers`.
    symbols: dict[sympy.Symbol, int] = field(default_factory=dict)
    conditions: list[sympy.Basic] = field(default_factory=list)
    # The expressions whose example is compiled in, or the next power of two of whose example is.
    values: dict[sympy.Expr, int] = field(default_factory=dict)
    powers_of_two: dict[sympy.Expr, int] = field(default_factory=dict)
    # The sizes and the strides that the TMA descriptors need.
    descriptor_conditions: list[sympy.Basic] = field(default_factory=list)
    # By the Triton kernel's parameter: the shape of its tensor, and whether it has a descriptor.
    shapes: dict[str, list[sympy.Expr]] = field(default_factory=dict)
    described: set[str] = field(default_factory=set)
    # The greatest offset in each tensor. Unless the code has 64-bit indices, it must fit in 32.
    offsets: list[sympy.Expr] = field(default_factory=list)

    def is_about_inputs(self, expression: sympy.Basic) -> bool:
        """False if it mentions a block size, or a number that only the kernel computes."""
        return bool(expression.free_symbols <= self.symbols.keys())


class Reader:
    """Gives the traced number or the truth that an expression stands for in one call."""

    def __init__(self, assumptions: Assumptions, traced: list[Size]) -> None:
        self._numbers = {symbol: traced[index] for symbol, index in assumptions.symbols.items()}

    def numbers_in(self, expression: sympy.Basic) -> list[Size]:
        return [self._numbers[symbol] for symbol in sorted(expression.free_symbols, key=str)]

    def read(self, expression: sympy.Basic) -> UserValue:
        if expression.is_Symbol:
            return self._numbers[expression]
        if expression.is_Integer:
            return int(expression)
        if expression in (sympy.true, sympy.false):
            return bool(expression)
        if expression.is_Relational:
            return compare(expression.rel_op, *map(self.read, expression.args))
        if function := _FUNCTIONS.get(type(expression).__name__):
            return function(*map(self.read, expression.args))
        # Anything else is computed from the values, which are then guarded.
        symbols = sorted(expression.free_symbols, key=str)
        value = expression.subs({s: numbers.pinned(self._numbers[s]) for s in symbols})
        return self.read(value) if value.is_Integer or value.is_Boolean else float(value)

    def all_hold(self, conditions: list[sympy.Basic]) -> Truth:
        return all_of(map(self.read, conditions))
