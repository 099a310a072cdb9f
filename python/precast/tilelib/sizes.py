"""Sizes as templates see them. Each is an int, or the text of a formula in a call's dimensions."""

from collections.abc import Iterable, Iterator

from precast.sizes import formulas, operators
from precast.sizes.formulas import Formula
from precast.sizes.parser import parse
from precast.sizes.products import Product, factors_of

Size = int | str
_USUAL_DIMENSION = 1024


def size_of(text: str) -> Size:
    return int(text) if text.lstrip("-").isdigit() else text


def _factors(formula: Formula) -> Iterator[Formula]:
    for factor in factors_of(formula):
        others = [operand for operand in factor.operands if operand.text != "1"]
        # A dense stride has `max(n, 1)`, which differs from n only where nothing is launched.
        if factor.spelling == "max" and len(others) == 1:
            yield from _factors(others[0])
        else:
            yield factor


def _product(sizes: Iterable[Size]) -> Product:
    return Product.of(factor for size in sizes for factor in _factors(parse(str(size))))


def product(sizes: Iterable[Size]) -> Size:
    """Equal products have equal text."""
    return size_of(_product(sizes).text)


def cdiv(size: Size, block: int) -> Size:
    if isinstance(size, int):
        return operators.cdiv(size, block)
    return size if block == 1 else formulas.make("cdiv", parse(size), formulas.literal(block)).text


def next_pow2(number: int) -> int:
    """The width of a block, so it is at least 1."""
    return operators.next_pow2(max(number, 1))


def usual(size: Size) -> int:
    """A guess at its value, for choices that affect only speed."""
    if isinstance(size, int):
        return abs(size)
    factored = _product([size])
    guess: int = factored.coefficient * _USUAL_DIMENSION ** len(factored.factors)
    return guess


def divides(block: int, size: Size) -> bool:
    return _product([size]).coefficient % block == 0
