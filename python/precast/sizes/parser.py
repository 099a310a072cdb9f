"""Reads a formula that the tool or this package has printed.

Python's own parser cannot do it, because a parameter may be called `in`, `lambda` or `w.0`.
"""

import functools
import re

from precast.sizes.formulas import Formula, literal, make, name
from precast.sizes.operators import OPERATORS, Precedence

_NUMBER = r"\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_NOT_FINITE = r"float\('-?(?:inf|nan)'\)"
_NAME = r"[^\W\d][\w.]*(?:\[\d+\])*"
_TOKEN = re.compile(rf"{_NUMBER}|{_NOT_FINITE}|{_NAME}|\*\*|//|<<|>>|[<>=!]=|\S")
_END = ""


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [_END, *reversed(_TOKEN.findall(text))]  # the next one is last

    def whole(self) -> Formula:
        formula = self._formula(Precedence.CONDITIONAL)
        self._expect(_END)
        return formula

    def _error(self) -> ValueError:
        return ValueError(f"`{self._text}` is not a formula")

    def _accept(self, token: str) -> bool:
        is_next = self._tokens[-1] == token
        if is_next:
            self._tokens.pop()
        return is_next

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._error()

    def _formula(self, loosest: int) -> Formula:
        """Reads as far as the first operator that binds less tightly than `loosest`."""
        left = self._prefixed()
        while entry := OPERATORS.get((self._tokens[-1], 2)):
            level = entry.precedence
            if level < loosest or level is Precedence.CALL:
                break
            self._tokens.pop()
            right = self._formula(Precedence.UNARY if level is Precedence.POWER else level + 1)
            left = make(entry.spelling, left, right)
            if level is Precedence.COMPARISON and self._is_comparison_next():
                raise self._error()  # `a < b < c` is never printed
        if loosest <= Precedence.CONDITIONAL and self._accept("if"):
            condition = self._formula(Precedence.OR)
            self._expect("else")
            return make("if", condition, left, self._formula(Precedence.CONDITIONAL))
        return left

    def _is_comparison_next(self) -> bool:
        entry = OPERATORS.get((self._tokens[-1], 2))
        return entry is not None and entry.precedence is Precedence.COMPARISON

    def _prefixed(self) -> Formula:
        entry = OPERATORS.get((self._tokens[-1], 1))
        if entry is None or entry.precedence is Precedence.CALL:
            return self._tested_for_none(self._primary())
        self._tokens.pop()
        operand = self._formula(entry.precedence)
        if entry.spelling == "-" and operand.value is not None and operand.text[0].isdigit():
            return literal(-operand.value)
        return make(entry.spelling, operand)

    def _tested_for_none(self, pointer: Formula) -> Formula:
        """The tool prints `is None` and `is not None` only after the name of a pointer."""
        if not self._accept("is"):
            return pointer
        is_negated = self._accept("not")
        self._expect("None")
        test = make("is None", pointer)
        return make("not", test) if is_negated else test

    def _primary(self) -> Formula:
        token = self._tokens.pop()
        if token == "(":
            inner = self._formula(Precedence.CONDITIONAL)
            self._expect(")")
            return inner
        if token in ("True", "False"):
            return literal(token == "True")
        if re.fullmatch(_NUMBER, token):
            return literal(int(token) if token.isdigit() else float(token))
        if re.fullmatch(_NOT_FINITE, token):
            return literal(float(token.split("'")[1]))
        if not re.fullmatch(_NAME, token):
            raise self._error()
        return self._call(token) if self._accept("(") else name(token)

    def _call(self, function: str) -> Formula:
        operands = [self._formula(Precedence.CONDITIONAL)]
        while self._accept(","):
            operands.append(self._formula(Precedence.CONDITIONAL))
        self._expect(")")
        if (function, len(operands)) not in OPERATORS:
            raise self._error()
        return make(function, *operands)


@functools.cache
def parse(text: str) -> Formula:
    """Raises ValueError."""
    return _Parser(text).whole()
