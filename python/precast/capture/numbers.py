"""Traced numbers. Each has an example value for this run, and a formula for all other calls.

Nothing here gives the value away without a guard. A comparison adds a guard on its result. Code
that needs the number itself, such as `range(n)`, pins it: it adds a guard that `n` has this value.
"""

import math
import sys
from collections.abc import Callable
from numbers import Integral
from typing import NoReturn, TypeVar, cast

import torch

from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.capture import launch_caches, recording
from precast.capture.conditions import Condition, Truth
from precast.sizes import formulas, normal_form, operators
from precast.sizes.formulas import Formula
from precast.sizes.normal_form import NormalForm
from precast.sizes.operators import Scalar
from precast.sizes.polynomials import Bounds
from precast.sizes.symbolic import without_constexpr

# An `Integer` passes for an int and a `Real` for a float, in annotations as in `isinstance`.
Size = int
_Scalar = TypeVar("_Scalar", bound=Scalar)
_Result = TypeVar("_Result")
_Value = TypeVar("_Value")
_Operation = Callable[[str, UserValue, UserValue], _Result]
_NUMPY_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_NUMPY_OPERATORS |= {"floor_divide": "//", "remainder": "%", "equal": "==", "not_equal": "!="}
_NUMPY_OPERATORS |= {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}


class Number:
    value: Scalar
    formula: Formula

    def pin(self, is_for_text: bool = False) -> Scalar:
        """The value itself. A call with any other value takes another variant."""
        raise NotImplementedError

    def __init__(self, *arguments: object) -> None:
        """Does nothing, because it runs again whenever PyTorch's C++ code returns the number."""

    def __array_ufunc__(
        self, function: UserValue, method: str, *operands: UserValue, **options: object
    ) -> object:
        """NumPy's arithmetic on numbers stays a formula. Its other functions need the value."""
        spelling = _NUMPY_OPERATORS.get(function.__name__)
        if spelling and method == "__call__" and not options:
            left, right = (
                each.item() if getattr(each, "ndim", 1) == 0 else each for each in operands
            )
            if _as_operand(left) is not None and _as_operand(right) is not None:
                return operators.apply(spelling, left, right)
        return getattr(function, method)(*pinned(operands), **options)

    def __sym_max__(self, other: Scalar) -> Scalar:
        return min_or_max("max", cast(Scalar, self), other)

    def __sym_min__(self, other: Scalar) -> Scalar:
        return min_or_max("min", cast(Scalar, self), other)

    def __sym_float__(self) -> float:
        return as_float(cast(Scalar, self))

    def is_integer(self) -> bool:
        return isinstance(self, int) or float(self).is_integer()

    def __bool__(self) -> bool:
        return bool(compare("!=", self, 0))

    def __int__(self) -> int:
        return int(self.pin())

    def __float__(self) -> float:
        return float(self.pin())

    def __hash__(self) -> int:
        return hash(self.pin())

    def __repr__(self) -> str:
        return repr(self.pin(is_for_text=True))

    def __format__(self, spec: str) -> str:
        return format(self.pin(is_for_text=True), spec)

    def __round__(self, digits: int | None = None) -> Scalar:
        return round(self.pin(), digits)

    def __pos__(self) -> "Number":
        return self

    def __neg__(self) -> Scalar:
        return combine("*", -1, self)

    def __abs__(self) -> Scalar:
        return min_or_max("max", cast(Scalar, self), -self)

    def __divmod__(self, other: object) -> tuple[Scalar, Scalar]:
        return combine("//", self, other), combine("%", self, other)

    def __rdivmod__(self, other: object) -> tuple[Scalar, Scalar]:
        return combine("//", other, self), combine("%", other, self)

    def __deepcopy__(self, memo: object) -> "Number":
        return self

    __copy__ = __pos__

    def __getattr__(self, name: str) -> object:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(name)
        return getattr(self.pin(), name)


class Derived(Number):
    """A number that has no formula. Arithmetic pins it."""

    def then(self, function: Callable[[UserValue], UserValue]) -> "Derived":
        """Applies a function whose result never falls as its argument grows."""
        raise NotImplementedError


class Integer(Number, torch.SymInt):  # type: ignore[misc]
    value: int
    form: NormalForm
    key: tuple[str, int, Bounds]

    def __new__(cls, form: NormalForm, value: int) -> "Integer":
        self = object.__new__(cls)
        self.form = form
        self.value = value
        self.formula = form.formula
        # A later call may give the same formula another value, and a later function other bounds.
        self.key = (self.formula.text, value, form.bounds)
        return self

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int

    def pin(self, is_for_text: bool = False) -> int:
        recording.add_guard(self.formula.text, self.value, is_for_text)
        return self.value

    def __index__(self) -> int:
        return self.pin()

    def __hash__(self) -> int:
        tables = launch_caches.tables_in_reach(sys._getframe(1))
        recording.add_key_guard(self.formula.text, self.value, tables)
        return hash(self.value)

    def __invert__(self) -> Scalar:
        return combine("-", -1, self)

    def __round__(self, digits: int | None = None) -> Scalar:
        return cast(Size, self) if digits is None else super().__round__(digits)

    def __trunc__(self) -> "Integer":
        return self

    __ceil__ = __floor__ = __trunc__

    def bit_length(self) -> int:
        """Pins only the power of two, not the number."""
        return pinned(next_pow2(abs(cast(Size, self)) + 1)).bit_length() - 1


class Real(Number, torch.SymFloat):  # type: ignore[misc]
    value: float
    sources: tuple[
        Number, ...
    ]  # the traced numbers that it was computed from; a parameter has none

    def __new__(cls, formula: Formula, value: float, sources: tuple[Number, ...] = ()) -> "Real":
        self = object.__new__(cls)
        self.formula, self.value, self.sources = formula, value, sources
        return self

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def pin(self, is_for_text: bool = False) -> float:
        if not self.sources:
            if not is_for_text:
                refuse_pinning(self)
            # It does no harm if the text is that of an exception.
            message, hint = _why_not_pinned(self)
            refusal = Failure("refused", message, hint=hint, place=recording.here())
            recording.add_guard(self.formula.text, is_for_text=is_for_text, refusal=refusal)
        for source in self.sources:
            source.pin(is_for_text)
        return self.value

    def __trunc__(self) -> Size:
        return _integer(normal_form.atom(formulas.make("int", self.formula)), int(self.value))

    def __floor__(self) -> Size:
        return math.trunc(combine("//", self, 1))

    def __ceil__(self) -> Size:
        return -math.floor(-self)


class Quotient(Real):
    """The result of `/` on two integers, so that `math.ceil(n / 64)` stays in integers."""

    _top: Size
    _bottom: Size

    def __new__(cls, real: Real, top: Size, bottom: Size) -> "Quotient":
        self = cast(Quotient, super().__new__(cls, real.formula, real.value, real.sources))
        self._top, self._bottom = top, bottom
        return self

    def __floor__(self) -> Size:
        return self._top // self._bottom

    def __ceil__(self) -> Size:
        return cdiv(self._top, self._bottom)


def _why_not_pinned(number: Real) -> tuple[str, str]:
    name = number.formula.text
    hint = f"move `{name}` from `signature` to `constants`"
    return f"needs the value of the float `{name}`, known only at run time", hint


def refuse_pinning(number: Real) -> NoReturn:
    recording.refuse(*_why_not_pinned(number))


def integer_variable(name: str, value: int, low: float, high: float) -> Size:
    return _integer(normal_form.atom(formulas.name(name), low, high), value)


def float_variable(name: str, value: float) -> float:
    return cast(float, Real(formulas.name(name), value))


def is_symbolic(value: object) -> bool:
    return issubclass(type(value), Number)


def value_of(number: _Value) -> _Value:
    """The example value, with no guard. Use it only where any value leads to a correct result."""
    traced: UserValue = number
    return traced.value if is_symbolic(traced) else number


def pinned(value: _Value) -> _Value:
    """The value, with every traced number in it pinned."""
    if isinstance(value, tuple | list) and any(is_symbolic(item) for item in leaves_of(value)):
        rebuild = getattr(value, "_make", tuple if isinstance(value, tuple) else list)
        return cast(_Value, rebuild([pinned(item) for item in value]))
    traced: UserValue = value
    return traced.pin() if is_symbolic(traced) else value


def pinned_values(keywords: dict[str, _Value]) -> dict[str, _Value]:
    return {name: pinned(value) for name, value in keywords.items()}


def leaves_of(value: object) -> list[UserValue]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves_of(item)]
    return [value]


def formula_of(number: Scalar | Integral | Number) -> Formula:
    if isinstance(number, Number):
        return number.formula
    return formulas.literal(number if isinstance(number, float) else int(number))


def text_of(number: Scalar | Integral | Number) -> str:
    is_plain = type(number) is int and number >= 0  # as most sizes of a large model are
    return str(number) if is_plain else formula_of(number).text


def bounds_of(number: Size | Integer) -> Bounds:
    return _form_of(number).bounds


def _form_of(number: UserValue) -> NormalForm:
    return number.form if type(number) is Integer else normal_form.constant(int(number))


def _integer(form: NormalForm, value: int) -> Size:
    return cast(Size, Integer(form, value)) if form.constant is None else form.constant


def _real(spelling: str, value: float, *operands: Scalar | Number) -> Real:
    formula = formulas.make(spelling, *map(formula_of, operands))
    return Real(formula, value, tuple(each for each in operands if isinstance(each, Number)))


def _as_operand(number: UserValue) -> Scalar | None:
    """The number as an int, a float or a traced number. None if it is not a number."""
    number = without_constexpr(number)
    if issubclass(type(number), Derived):
        return cast(Scalar, number.pin())
    if type(number) is int or is_symbolic(number):
        return cast(Scalar, number)
    if isinstance(number, Integral):
        return int(number)
    return float(number) if isinstance(number, float) else None


def _cached_for(*spellings: str) -> Callable[[_Operation[_Result]], _Operation[_Result]]:
    """Keeps the results for integers, since each layer of a model computes the same sizes again.

    With these spellings, the operation must add no guard.
    """

    def decorate(operation: _Operation[_Result]) -> _Operation[_Result]:
        results: dict[tuple[str, object, object], _Result] = {}

        def cached(spelling: str, left: UserValue, right: UserValue) -> _Result:
            if spelling not in spellings or not {type(left), type(right)} <= {int, Integer}:
                return operation(spelling, left, right)
            key = (spelling, getattr(left, "key", left), getattr(right, "key", right))
            if key not in results:
                results[key] = operation(spelling, left, right)
            return results[key]

        return cached

    return decorate


@_cached_for("+", "-", "*", "//", "%", "cdiv", "min", "max")
def _integer_operation(spelling: str, left: Size, right: Size) -> Size:
    value = int(operators.apply(spelling, value_of(left), value_of(right)))
    forms = _form_of(left), _form_of(right)
    form = normal_form.apply(spelling, *forms)
    if form in forms:
        return left if form is forms[0] else right
    return _integer(form, value)


@_cached_for("+", "-", "*")
def combine(spelling: str, first: object, second: object) -> Scalar:
    """Applies an arithmetic operator. As in a special method, it may return NotImplemented."""
    left, right = _as_operand(first), _as_operand(second)
    if left is None or right is None:
        return cast(Scalar, NotImplemented)
    if spelling in ("/", "//", "%") and not right:
        raise ZeroDivisionError("division by zero")
    if spelling == "**" and type(right) is int and 0 <= right <= 4:
        return math.prod([left] * right)
    if spelling == "**":
        return operators.apply("**", pinned(left), pinned(right))  # a library has no `pow`
    if isinstance(left, int) and isinstance(right, int) and spelling != "/":
        return _integer_operation(spelling, left, right)
    real = _real(spelling, operators.apply(spelling, value_of(left), value_of(right)), left, right)
    if isinstance(left, int) and isinstance(right, int):
        real = Quotient(real, left, right)
    return cast(float, real)


@_cached_for(*operators.COMPARISONS)
def compare(spelling: str, left: Scalar, right: Scalar) -> Truth:
    """It adds no guard until the result is tested."""
    holds = bool(operators.apply(spelling, value_of(left), value_of(right)))
    if not (is_symbolic(left) or is_symbolic(right)):
        return holds
    if not is_symbolic(left):
        left, right, spelling = right, left, operators.MIRRORED[spelling]
    has_float = isinstance(left, float) or isinstance(right, float)
    if not has_float and normal_form.decide(spelling, _form_of(left), _form_of(right)) is not None:
        return holds
    operands = formula_of(left), formula_of(right)
    formula = formulas.make(spelling, *operands)
    if has_float:
        return Condition(formula, holds)
    return Condition(formula, holds, formulas.make(operators.OPPOSITES[spelling], *operands))


def is_same(left: Size, right: Size) -> bool:
    """Whether their formulas show that they are equal in every call. It adds no guard."""
    if type(left) is int and type(right) is int:
        return left == right
    return compare("==", left, right) is True


def min_or_max(spelling: str, left: _Scalar, right: _Scalar) -> _Scalar:
    """`min` or `max`, as a formula and not as a branch."""
    result: object
    if not (isinstance(left, float) or isinstance(right, float)):
        result = _integer_operation(spelling, left, right)
    elif isinstance(left, float) and isinstance(right, float) and is_symbolic(left + right):
        value = operators.apply(spelling, value_of(left), value_of(right))
        result = _real(spelling, value, left, right)
    else:  # with an int and a float, the result's type depends on the comparison
        result = operators.apply(spelling, left, right)
    return cast(_Scalar, result)


def cdiv(top: Size, bottom: Size) -> Size:
    if not bottom:
        raise ZeroDivisionError("division by zero")
    if not (is_symbolic(top) or is_symbolic(bottom)):
        return operators.cdiv(top, bottom)
    return _integer_operation("cdiv", top, bottom)


def next_pow2(number: Size) -> Size:
    if isinstance(number, Derived):
        return number.then(operators.next_pow2)
    form = normal_form.next_pow2(_form_of(number))
    return _integer(form, operators.next_pow2(value_of(number)))


def as_float(number: Scalar) -> float:
    if isinstance(number, float):
        return number
    return cast(float, _real("float", float(value_of(number)), number))


def apply(spelling: str, *operands: Size) -> Size:
    """Applies any integer operator or function, as a formula wherever it can be one."""
    if spelling in ("min", "max"):
        return min_or_max(spelling, *operands)
    if spelling == "cdiv":
        return cdiv(*operands)
    if spelling == "next_pow2":
        return next_pow2(*operands)
    return cast(Size, operators.apply(spelling, *operands))


def _test(spelling: str, left: object, right: object) -> object:
    other = _as_operand(right)
    return NotImplemented if other is None else bool(compare(spelling, left, other))


operators.overload_operators(Number, arithmetic=combine, comparison=_test)
