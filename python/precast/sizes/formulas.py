"""A formula as a tree, with its text in the tool's expression language.

Making a formula simplifies nothing. The text has only the brackets that it needs, and the tool
reads it back as the same tree, so the tool checks the same steps for overflow.
"""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from precast.sizes.operators import OPERATORS, Precedence, Scalar

_SMALLEST_INTEGER = -(1 << 63)


@dataclass(slots=True, unsafe_hash=True)  # never changed, but `frozen` would make it slow to create
class Formula:
    """Two formulas are equal if their text is."""

    text: str
    precedence: Precedence = field(default=Precedence.CALL, compare=False)
    spelling: str = field(default="", compare=False)  # of its operator; a name or literal has none
    operands: tuple["Formula", ...] = field(default=(), compare=False, repr=False)
    value: Scalar | None = field(default=None, compare=False)  # only a literal has one

    @property
    def is_name(self) -> bool:
        return not self.spelling and self.value is None

    def text_within(self, precedence: int) -> str:
        """The text, in brackets if it binds less tightly than `precedence`."""
        return self.text if self.precedence >= precedence else f"({self.text})"


def name(text: str) -> Formula:
    return Formula(text)


def literal(value: Scalar) -> Formula:
    if isinstance(value, float):
        value = float(value)  # a subclass, such as NumPy's, may print differently
        text = repr(value) if math.isfinite(value) else f"float('{value}')"
    else:
        value = value if type(value) is bool else int(value)
        # The tool reads the digits before it applies the sign, and 2**63 does not fit.
        text = f"({value + 1} - 1)" if value == _SMALLEST_INTEGER else str(value)
    return Formula(text, Precedence.UNARY if text[0] == "-" else Precedence.CALL, value=value)


def make(spelling: str, *operands: Formula) -> Formula:
    """The operands of `if` are the condition, the value if it holds, and the other value."""
    level = OPERATORS[spelling, len(operands)].precedence
    first, last = operands[0], operands[-1]
    if level is Precedence.CALL:
        text = f"{spelling}({', '.join([operand.text for operand in operands])})"
    elif len(operands) == 2:
        groups_left = level is not Precedence.POWER and level is not Precedence.COMPARISON
        left = first.text_within(level if groups_left else level + 1)
        right = last.text_within(level if level is Precedence.POWER else level + 1)
        text = f"{left} {spelling} {right}"
    elif spelling == "if":
        condition, chosen = (operand.text_within(level + 1) for operand in operands[:2])
        text = f"{chosen} if {condition} else {last.text}"
    elif spelling == "is None":
        text = f"{first.text_within(level + 1)} is None"
    else:
        text = ("not " if spelling == "not" else spelling) + first.text_within(level)
    return Formula(text, level, spelling, operands)


def chain(spelling: str, operands: Iterable[Formula]) -> Formula:
    """Joins one or more operands from the left, as in `a + b + c`."""
    return functools.reduce(functools.partial(make, spelling), operands)
