"""The operators and functions of the tool's expression language. See src/expr/print.cpp."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto

Scalar = int | float  # a bool is an int


class Precedence(IntEnum):
    """From the loosest to the tightest."""

    CONDITIONAL = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    SHIFT = auto()
    SUM = auto()
    PRODUCT = auto()
    UNARY = auto()
    POWER = auto()
    CALL = auto()  # also that of a name, and of a number with no sign


@dataclass(frozen=True)
class Operator:
    spelling: str
    arity: int
    precedence: Precedence
    apply: Callable[..., Scalar]
    method: str = ""  # "add" if Python calls `__add__` for it


def cdiv(top: int, bottom: int) -> int:
    return -(-top // bottom)


def next_pow2(number: int) -> int:
    return 1 << (number - 1).bit_length() if number > 0 else 0


def _c_div(top: int, bottom: int) -> int:
    """Division as in C, which rounds toward zero."""
    return top // bottom if (top < 0) == (bottom < 0) else cdiv(top, bottom)


def _special(spelling: str, method: str, precedence: Precedence, arity: int = 2) -> Operator:
    return Operator(spelling, arity, precedence, getattr(operator, f"__{method}__"), method)


_TABLE = (
    Operator("if", 3, Precedence.CONDITIONAL, lambda test, a, b: a if test else b),
    Operator("or", 2, Precedence.OR, lambda a, b: a or b),
    Operator("and", 2, Precedence.AND, lambda a, b: a and b),
    Operator("not", 1, Precedence.NOT, operator.not_),
    Operator("is None", 1, Precedence.COMPARISON, lambda a: a is None),
    _special("==", "eq", Precedence.COMPARISON),
    _special("!=", "ne", Precedence.COMPARISON),
    _special("<", "lt", Precedence.COMPARISON),
    _special("<=", "le", Precedence.COMPARISON),
    _special(">", "gt", Precedence.COMPARISON),
    _special(">=", "ge", Precedence.COMPARISON),
    _special("|", "or", Precedence.BIT_OR),
    _special("^", "xor", Precedence.BIT_XOR),
    _special("&", "and", Precedence.BIT_AND),
    _special("<<", "lshift", Precedence.SHIFT),
    _special(">>", "rshift", Precedence.SHIFT),
    _special("+", "add", Precedence.SUM),
    _special("-", "sub", Precedence.SUM),
    _special("*", "mul", Precedence.PRODUCT),
    _special("/", "truediv", Precedence.PRODUCT),
    _special("//", "floordiv", Precedence.PRODUCT),
    _special("%", "mod", Precedence.PRODUCT),
    _special("-", "neg", Precedence.UNARY, arity=1),
    _special("~", "invert", Precedence.UNARY, arity=1),
    _special("**", "pow", Precedence.POWER),
    Operator("cdiv", 2, Precedence.CALL, cdiv),
    Operator("min", 2, Precedence.CALL, min),
    Operator("max", 2, Precedence.CALL, max),
    Operator("next_pow2", 1, Precedence.CALL, next_pow2),
    Operator("abs", 1, Precedence.CALL, abs),
    Operator("aligned", 2, Precedence.CALL, lambda address, unit: address % unit == 0),
    Operator("int", 1, Precedence.CALL, int),
    Operator("float", 1, Precedence.CALL, float),
    Operator("c_div", 2, Precedence.CALL, _c_div),
    Operator("c_mod", 2, Precedence.CALL, lambda top, bottom: top - bottom * _c_div(top, bottom)),
)

# By spelling and arity, since `-` is two operators.
OPERATORS = {(entry.spelling, entry.arity): entry for entry in _TABLE}
# The names that Python needs in order to evaluate a formula's text.
FUNCTIONS = {each.spelling: each.apply for each in _TABLE if each.precedence is Precedence.CALL}

_BINARY = [entry for entry in _TABLE if entry.method and entry.arity == 2]
# These two give the name of the special method for each spelling.
COMPARISONS = {e.spelling: e.method for e in _BINARY if e.precedence is Precedence.COMPARISON}
ARITHMETIC = {e.spelling: e.method for e in _BINARY if e.spelling not in COMPARISONS}

# `not a < b` is `a >= b`, unless one of them is NaN. `a < b` is `b > a`.
OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def apply(spelling: str, *operands: Scalar) -> Scalar:
    return OPERATORS[spelling, len(operands)].apply(*operands)


# It is given an operator's spelling and two operands, and may return NotImplemented.
Handler = Callable[[str, object, object], object]


def overload_operators(number_class: type, arithmetic: Handler, comparison: Handler) -> None:
    """Gives the class a special method for each binary operator."""

    def define(method: str, spelling: str, handler: Handler) -> None:
        setattr(number_class, f"__{method}__", lambda self, other: handler(spelling, self, other))

    def define_reflected(method: str, spelling: str, handler: Handler) -> None:
        setattr(number_class, f"__r{method}__", lambda self, other: handler(spelling, other, self))

    for spelling, method in COMPARISONS.items():
        define(method, spelling, comparison)
    for spelling, method in ARITHMETIC.items():
        define(method, spelling, arithmetic)
        define_reflected(method, spelling, arithmetic)
