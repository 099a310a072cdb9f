"""Arithmetic on sizes, each a number or the text of a formula in a call's dimensions."""

import ast
import math
from collections.abc import Iterable

Size = int | str
_USUAL_DIMENSION = 1024


def size_of(text: str) -> Size:
    return int(text) if text.lstrip("-").isdigit() else text


def _factors(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _factors(node.left) + _factors(node.right)
    # A dense stride has `max(n, 1)`, which differs from n only where nothing is launched.
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "max":
        others = [each for each in node.args if ast.unparse(each) != "1"]
        if len(others) == 1:
            return _factors(others[0])
    return [node]


def product(sizes: Iterable[Size]) -> Size:
    """Equal products have equal text."""
    nodes = [f for size in sizes for f in _factors(ast.parse(str(size), mode="eval").body)]
    parts = [size_of(ast.unparse(node)) for node in nodes]
    number = math.prod(part for part in parts if isinstance(part, int))
    names = sorted(p if p.isidentifier() else f"({p})" for p in parts if isinstance(p, str))
    if number == 0 or not names:
        return number
    return " * ".join([str(number)] * (number != 1) + names)


def cdiv(size: Size, block: int) -> Size:
    if isinstance(size, int):
        return -(-size // block)
    return size if block == 1 else f"cdiv({size}, {block})"


def next_pow2(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


def usual(size: Size) -> int:
    """A guess, for choices that bear only on speed."""
    if isinstance(size, int):
        return abs(size)
    factors = _factors(ast.parse(size, mode="eval").body)
    return math.prod(
        n if isinstance(n := size_of(ast.unparse(f)), int) else _USUAL_DIMENSION for f in factors
    )


def divides(block: int, size: Size) -> bool:
    leading = size if isinstance(size, int) else size_of(str(product([size])).partition(" * ")[0])
    return block == 1 or (isinstance(leading, int) and leading % block == 0)
