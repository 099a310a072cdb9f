"""Describes a call's arguments to Helion, which generates its code from example sizes.

The sizes of one trace are usually tiny, and Helion would fit its code to them. So it is shown a
large value from each variable's range instead, wherever the code for that value also serves the
traced call.
"""

import dataclasses
from collections.abc import Callable
from types import CellType, FunctionType

import torch
from helion.language.constexpr import ConstExpr

from precast.base.user_values import UserValue
from precast.capture import numbers
from precast.capture.numbers import Size
from precast.capture.tensors import Shape, Tensor, view_of
from precast.messages import trace
from precast.sizes import operators
from precast.sizes.formulas import Formula

_LARGE = 8192


@dataclasses.dataclass(frozen=True)
class Symbol:
    """A run-time integer. `index` finds it in `Examples.numbers`."""

    index: int
    example: int


@dataclasses.dataclass(frozen=True)
class TensorExample:
    dtype: torch.dtype
    sizes: tuple[int | Symbol, ...]
    strides: tuple[int | Symbol, ...]


def map_leaves(value: UserValue, change: Callable[[UserValue], object]) -> UserValue:
    """Rebuilds the containers and the closures that Helion looks inside."""

    def mapped(item: object) -> UserValue:
        return map_leaves(item, change)

    if isinstance(value, ConstExpr | Symbol | TensorExample):
        return change(value)
    if isinstance(value, tuple | list):
        rebuild = getattr(value, "_make", tuple if type(value) is Shape else type(value))
        return rebuild(list(map(mapped, value)))
    if isinstance(value, dict):
        return {key: mapped(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value)]
        return dataclasses.replace(value, **{name: mapped(getattr(value, name)) for name in names})
    if type(value) is FunctionType and value.__closure__:
        cells = tuple(CellType(mapped(cell.cell_contents)) for cell in value.__closure__)
        copy = FunctionType(
            value.__code__, value.__globals__, value.__name__, value.__defaults__, cells
        )
        copy.__kwdefaults__ = value.__kwdefaults__
        return copy
    return change(value)


def large_values(variables: dict[str, trace.Variable]) -> dict[str, int]:
    """They differ where the ranges allow it, so that Helion takes no two sizes to be equal."""
    values: dict[str, int] = {}
    for name, variable in variables.items():
        if type(variable.value) is not int:
            continue
        top = min(variable.high, max(_LARGE, 2 * variable.low))
        step = 16 if top >= 256 else 1
        candidates = range(top // step * step, max(variable.low, 2) - 1, -step)
        values[name] = next((each for each in candidates if each not in values.values()), top)
    return values


def names_in(formula: Formula) -> set[str]:
    if formula.is_name:
        return {formula.text}
    return set().union(*map(names_in, formula.operands))


def _evaluate(formula: Formula, values: dict[str, int]) -> UserValue:
    if formula.is_name:
        return values[formula.text]
    if formula.value is not None:
        return formula.value
    operands = (_evaluate(operand, values) for operand in formula.operands)
    return operators.apply(formula.spelling, *operands)


class Examples:
    """The arguments, with a `TensorExample` for each tensor and a `Symbol` for each integer."""

    def __init__(
        self, kernel: UserValue, arguments: tuple[object, ...], values: dict[str, int]
    ) -> None:
        """`values` has the example of each variable."""
        self.numbers: list[Size] = []
        self.tensors: list[Tensor] = []
        self._values = values
        self._symbols: dict[str, Symbol] = {}
        self._is_static = bool(kernel.settings.static_shapes)
        self.arguments = tuple(
            map_leaves(value, numbers.pinned if annotation is ConstExpr else self._example)
            for value, annotation in zip(arguments, kernel._annotations, strict=True)
        )

    @property
    def key(self) -> str:
        """Calls of one kernel with equal keys can share their generated code."""
        return repr(_structure_of(self.arguments))

    def _example(self, value: UserValue) -> object:
        if isinstance(value, ConstExpr):
            return numbers.pinned(value)
        if type(value) is Tensor:
            view = view_of(value)
            self.tensors.append(value)
            sizes, strides = (tuple(map(self._size, part)) for part in (view.sizes, view.strides))
            return TensorExample(view.dtype, sizes, strides)
        if type(value) is numbers.Integer:
            return self._symbol(value)
        # Helion never reads the value of a float.
        return 1.0 if numbers.is_symbolic(value) else value

    def _size(self, size: Size) -> int | Symbol:
        if self._is_static or not numbers.is_symbolic(size):
            return numbers.pinned(size)
        symbol = self._symbol(size)
        # Helion treats a size whose example is 0 or 1 as if it always had that value.
        if symbol.example < 2:
            for small in (1, 0):
                if size == small:
                    return small
            return Symbol(symbol.index, numbers.value_of(size))
        return symbol

    def _symbol(self, number: Size) -> Symbol:
        formula = numbers.formula_of(number)
        if formula.text not in self._symbols:
            try:
                example = int(_evaluate(formula, self._values))
            except (KeyError, ArithmeticError):
                example = numbers.value_of(number)
            self._symbols[formula.text] = Symbol(len(self.numbers), example)
            self.numbers.append(number)
        return self._symbols[formula.text]


def _structure_of(value: UserValue) -> object:
    """The value, with each function replaced by its code and by what it has captured."""
    if type(value) is FunctionType:
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, _structure_of(cells)
    if isinstance(value, dict):
        return {key: _structure_of(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return type(value), list(map(_structure_of, value))
    return value
