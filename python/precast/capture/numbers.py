"""Numbers that a call supplies: each is a value for this run, and a formula for all others.

Nothing here gives the value away without a guard. A comparison makes a guard of its outcome, and
whatever needs the number itself, such as `range(n)`, pins it.
"""

import math
import operator
from collections.abc import Callable
from numbers import Integral
from typing import Any

from precast.base.failures import Failure
from precast.capture import polynomials, recording
from precast.capture.conditions import Condition, Truth
from precast.capture.polynomials import Atom, Bounds, Polynomial

Size = Any  # an int, or an Integer that passes for one
_Operation = Callable[[str, Any, Any], Any]


class Number:
    value: Any
    text: str

    def pin(self, is_for_text: bool = False) -> Any:
        """The value itself. Calls for which it is another take another variant."""
        raise NotImplementedError

    @classmethod
    def __torch_function__(cls, *arguments: Any, **keywords: Any) -> Any:
        """Its presence makes PyTorch hand a call over to the tracing mode, not reject it."""
        return NotImplemented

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

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.pin(), digits)

    def __pos__(self) -> "Number":
        return self

    def __neg__(self) -> Any:
        return combine("*", -1, self)

    def __abs__(self) -> Any:
        return extreme(max, self, -self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return combine("//", self, other), combine("%", self, other)

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return combine("//", other, self), combine("%", other, self)

    def __deepcopy__(self, memo: object) -> "Number":
        return self

    __copy__ = __pos__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(name)
        return getattr(self.pin(), name)


class Integer(Number):
    def __init__(self, terms: Polynomial) -> None:
        self.terms = terms
        self.value = polynomials.value_of(terms)
        self.text = polynomials.text_of(terms)
        # A later call may give the same formula other values.
        self.key = (self.text, *(atom.value for term in terms for atom in term))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int

    def pin(self, is_for_text: bool = False) -> Any:
        recording.add_guard(self.text, self.value, is_for_text)
        return self.value

    def __index__(self) -> Any:
        return self.pin()

    def __invert__(self) -> Any:
        return combine("-", -1, self)

    def __round__(self, digits: int | None = None) -> Any:
        return self if digits is None else super().__round__(digits)

    def __trunc__(self) -> "Integer":
        return self

    __ceil__ = __floor__ = __trunc__

    def bit_length(self) -> int:
        """Pins only the power of two, not the number."""
        return int(pinned(next_pow2(abs(self) + 1))).bit_length() - 1


class Real(Number):
    def __init__(self, text: str, value: float, sources: tuple[Number, ...] = ()) -> None:
        self.text = text
        self.value = value
        self.sources = sources  # none for a parameter

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float

    def pin(self, is_for_text: bool = False) -> Any:
        if not self.sources:
            message = f"needs the value of the float `{self.text}`, known only at run time"
            hint = f"move `{self.text}` from `signature` to `constants`"
            if not is_for_text:
                recording.refuse(message, hint)
            # It does no harm if the text is that of an exception.
            refusal = Failure("refused", message, hint=hint, place=recording.here())
            recording.add_guard(self.text, is_for_text=is_for_text, refusal=refusal)
        for source in self.sources:
            source.pin(is_for_text)
        return self.value

    def __trunc__(self) -> Any:
        return atom(f"int({self.text})", int(self.value))

    def __floor__(self) -> Any:
        return combine("//", self, 1).__trunc__()

    def __ceil__(self) -> Any:
        return -(-self).__floor__()


class Quotient(Real):
    """Of two integers, so that `math.ceil(n / 64)` stays in integers."""

    def __init__(self, real: Real, top: Size, bottom: Size) -> None:
        super().__init__(real.text, real.value, real.sources)
        self._top, self._bottom = top, bottom

    def __floor__(self) -> Any:
        return self._top // self._bottom

    def __ceil__(self) -> Any:
        return cdiv(self._top, self._bottom)


def is_symbolic(value: object) -> bool:
    return issubclass(type(value), Number)


def value_of(number: Any) -> Any:
    """Only for choices in which every outcome is right for every call."""
    return number.value if is_symbolic(number) else number


def pinned(value: Any) -> Any:
    """With every number in it pinned."""
    if isinstance(value, tuple | list) and any(is_symbolic(item) for item in leaves_of(value)):
        items = [pinned(item) for item in value]
        if hasattr(value, "_make"):
            return value._make(items)
        return tuple(items) if isinstance(value, tuple) else items
    return value.pin() if is_symbolic(value) else value


def leaves_of(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves_of(item)]
    return [value]


def text_of(number: Any) -> str:
    """In the tool's expression language."""
    if is_symbolic(number):
        return str(number.text)
    if isinstance(number, float):
        return repr(float(number)) if math.isfinite(number) else f"float('{number}')"
    return "(-9223372036854775807 - 1)" if number == -(1 << 63) else str(int(number))


def atom(text: str, value: int, low: float = -math.inf, high: float = math.inf) -> Size:
    return value if low == high else Integer({(Atom(text, value, low, high),): 1})


def bounds_of(number: Size) -> Bounds:
    return polynomials.bounds_of(_terms_of(number))


def _terms_of(number: Size) -> Polynomial:
    return number.terms if type(number) is Integer else polynomials.constant(int(number))


def _from_terms(terms: Polynomial) -> Size:
    return Integer(terms) if any(terms) else terms.get((), 0)


def _plain(number: Any) -> Any:
    """As an int, a float or a Number, or else None."""
    if type(number).__name__ == "constexpr":
        number = number.value
    if type(number) is int or is_symbolic(number):
        return number
    if isinstance(number, Integral):
        return int(number)
    return float(number) if isinstance(number, float) else None


ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"}
ARITHMETIC |= {"**": "pow", "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor"}
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def _apply(spelling: str, left: Any, right: Any) -> Any:
    name = (ARITHMETIC | COMPARISONS)[spelling]
    return getattr(operator, f"__{name}__")(left, right)


def _as_real(text: str, value: float, *operands: Any) -> Real:
    return Real(text, value, tuple(filter(is_symbolic, operands)))


def _remembered(*spellings: str) -> Callable[[_Operation], _Operation]:
    """Keeps the results for integers, since each layer of a model computes the same sizes again.

    With these spellings, the operation must make no guard.
    """

    def key_of(number: Size) -> Any:
        return number if type(number) is int else number.key

    def decorate(operation: _Operation) -> _Operation:
        results: dict[tuple[str, Any, Any], Any] = {}

        def remembering(spelling: str, left: Any, right: Any) -> Any:
            if spelling not in spellings or not {type(left), type(right)} <= {int, Integer}:
                return operation(spelling, left, right)
            key = (spelling, key_of(left), key_of(right))
            if key not in results:
                results[key] = operation(spelling, left, right)
            return results[key]

        return remembering

    return decorate


def _divide(spelling: str, left: Size, right: Size, text: str, value: int) -> Size:
    quotient = polynomials.divide_exactly(_terms_of(left), _terms_of(right))
    if quotient is not None:
        return 0 if spelling == "%" else _from_terms(quotient)
    (low, high), (least, most) = bounds_of(left), bounds_of(right)
    if least <= 0:
        return atom(text, value, 0 if min(low, least) >= 0 else -math.inf)
    if spelling == "%":
        return left if low >= 0 and high < least else atom(text, value, 0, most - 1)
    if low < 0 or math.isinf(high + most):
        return atom(text, value, -math.inf if low < 0 else 0)
    rounded: Callable[[Any, Any], Any] = operator.floordiv if spelling == "//" else cdiv
    return atom(text, value, rounded(low, most), rounded(high, least))


@_remembered("+", "-", "*")
def combine(spelling: str, left: Any, right: Any) -> Any:
    left, right = _plain(left), _plain(right)
    if left is None or right is None:
        return NotImplemented
    if spelling in ("/", "//", "%") and not right:
        raise ZeroDivisionError("division by zero")
    if spelling == "**" and type(right) is int and 0 <= right <= 4:
        return math.prod([left] * right)
    if spelling == "**":
        return pinned(left) ** pinned(right)  # a library has no `pow`
    value = _apply(spelling, value_of(left), value_of(right))
    text = f"(({text_of(left)}) {spelling} ({text_of(right)}))"
    if isinstance(value, float):
        real = _as_real(text, value, left, right)
        has_float = isinstance(left, float) or isinstance(right, float)
        return real if has_float else Quotient(real, left, right)
    if spelling in ("+", "-"):
        sign = 1 if spelling == "+" else -1
        return _from_terms(polynomials.add(_terms_of(left), _terms_of(right), sign))
    if spelling == "*":
        return _from_terms(polynomials.multiply(_terms_of(left), _terms_of(right)))
    if spelling in ("<<", ">>") and type(right) is int:
        return combine("*" if spelling == "<<" else "//", left, 1 << right)
    return _divide(spelling, left, right, text, value) if spelling in "//%" else atom(text, value)


@_remembered(*COMPARISONS)
def compare(spelling: str, left: Any, right: Any) -> Truth:
    holds = bool(_apply(spelling, value_of(left), value_of(right)))
    if not (is_symbolic(left) or is_symbolic(right)):
        return holds
    if not is_symbolic(left):
        left, right, spelling = right, left, spelling.translate(str.maketrans("<>", "><"))
    text = f"{text_of(left)} {spelling} {text_of(right)}"
    if isinstance(left, float) or isinstance(right, float):
        return Condition(text, f"not ({text})", holds)
    low, high = bounds_of(left - right)
    outcomes = {_apply(spelling, end, 0) for end in (low, high, max(low, min(high, 0)))}
    opposite = f"{text_of(left)} {_OPPOSITES[spelling]} {text_of(right)}"
    return holds if len(outcomes) == 1 else Condition(text, opposite, holds)


def is_same(left: Size, right: Size) -> bool:
    """Whether they are plainly equal for every call. It makes no guard."""
    return compare("==", left, right) is True


def extreme(pick: Any, left: Any, right: Any) -> Any:
    """`min` or `max`, as a formula and not as a branch."""
    value = pick(value_of(left), value_of(right))
    text = f"{pick.__name__}({text_of(left)}, {text_of(right)})"
    if isinstance(left, float) and isinstance(right, float):
        return _as_real(text, value, left, right) if is_symbolic(left + right) else value
    if isinstance(left, float) or isinstance(right, float):
        return pick(left, right)  # the result's type depends on the outcome
    for first, second in ((left, right), (right, left)):
        if compare("<=" if pick is min else ">=", first, second) is True:
            return first
    in_order = sorted((left, right), key=lambda number: (not is_symbolic(number), text_of(number)))
    text = f"{pick.__name__}({', '.join(map(text_of, in_order))})"
    return atom(text, value, *map(pick, bounds_of(left), bounds_of(right)))


def cdiv(top: Size, bottom: Size) -> Size:
    if not bottom:
        raise ZeroDivisionError("division by zero")
    value = -(-value_of(top) // value_of(bottom))
    if not (is_symbolic(top) or is_symbolic(bottom)):
        return value
    return _divide("cdiv", top, bottom, f"cdiv({text_of(top)}, {text_of(bottom)})", value)


def next_pow2(number: Size) -> Size:
    def rounded_up(n: Any) -> Any:
        return max(n, 0) if n <= 1 or math.isinf(n) else 1 << (n - 1).bit_length()

    low, high = bounds_of(number)
    text = f"next_pow2({text_of(number)})"
    return atom(text, rounded_up(value_of(number)), rounded_up(low), rounded_up(high))


def as_float(number: Number) -> Real:
    if isinstance(number, Real):
        return number
    return _as_real(f"float({number.text})", float(number.value), number)


def _define_operators(spelling: str, name: str) -> None:
    def test(self: Number, other: Any) -> Any:
        other = _plain(other)
        return NotImplemented if other is None else bool(compare(spelling, self, other))

    if spelling in COMPARISONS:
        setattr(Number, f"__{name}__", test)
    else:
        setattr(Number, f"__{name}__", lambda self, other: combine(spelling, self, other))
        setattr(Number, f"__r{name}__", lambda self, other: combine(spelling, other, self))


for _spelling, _name in (ARITHMETIC | COMPARISONS).items():
    _define_operators(_spelling, _name)
