"""A formula as a product of factors. Unlike the normal form, this multiplies out no sum."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from precast.sizes.formulas import Formula


def factors_of(formula: Formula) -> Iterator[Formula]:
    if formula.spelling == "*":
        for operand in formula.operands:
            yield from factors_of(operand)
    else:
        yield formula


def _factor_text(factor: Formula) -> str:
    return factor.text if factor.is_name else f"({factor.text})"


@dataclass(frozen=True)
class Product:
    coefficient: int
    factors: tuple[Formula, ...]  # sorted, and none is an integer literal

    @staticmethod
    def of(factors: Iterable[Formula]) -> "Product":
        factors = list(factors)
        coefficient = math.prod(each.value for each in factors if isinstance(each.value, int))
        others = [each for each in factors if not isinstance(each.value, int)]
        return Product(coefficient, tuple(sorted(others, key=_factor_text)) if coefficient else ())

    @property
    def text(self) -> str:
        """Products of the same factors have the same text, in whatever order they were given."""
        has_coefficient = self.coefficient != 1 or not self.factors
        leading = [str(self.coefficient)] if has_coefficient else []
        return " * ".join([*leading, *map(_factor_text, self.factors)])
