"""TileLang's host expressions, in the tool's own language."""

import math
from collections.abc import Mapping
from typing import Any

from tvm import tirx

from precast.base.failures import Failure
from precast.languages.tilelang.interface import name_of_call

_FORMS = {
    "Add": "({} + {})",
    "Sub": "({} - {})",
    "Mul": "({} * {})",
    "FloorDiv": "({} // {})",
    "FloorMod": "({} % {})",
    "Min": "min({}, {})",
    "Max": "max({}, {})",
    "EQ": "({} == {})",
    "NE": "({} != {})",
    "LT": "({} < {})",
    "LE": "({} <= {})",
    "GT": "({} > {})",
    "GE": "({} >= {})",
    "And": "({} and {})",
    "Or": "({} or {})",
}
_CALLS = {
    "tirx.shift_left": "({} << {})",
    "tirx.shift_right": "({} >> {})",
    "tirx.bitwise_and": "({} & {})",
    "tirx.bitwise_or": "({} | {})",
    "tirx.bitwise_xor": "({} ^ {})",
    "tirx.if_then_else": "({1} if {0} else {2})",
    "tirx.likely": "{}",
}


class NotUnderstood(Failure):
    def __init__(self, node: Any) -> None:
        shown = " ".join(str(node).split())[:200]
        super().__init__(
            "refused",
            f"its host code has a {type(node).__name__} that Precast does not understand: {shown}",
            hint="outside `T.Kernel`, a program may compute sizes, branch on them and launch",
        )


def _parts(node: Any) -> tuple[str, list[Any]]:
    kind, dtype = type(node).__name__, str(node.dtype)
    if kind in _FORMS:
        return _FORMS[kind], [node.a, node.b]
    if kind == "Div" and "float" in dtype:
        return "({} / {})", [node.a, node.b]
    if kind == "Not":
        return "(not {})", [node.a]
    if kind == "Select":
        return "({1} if {0} else {2})", [node.condition, node.true_value, node.false_value]
    # A cast that would cut or round a value is not one of these.
    casts = {"int32": "int({})", "int64": "int({})", "bool": "({} != 0)"}
    casts |= {"float32": "float({})", "float64": "float({})"}
    if kind == "Cast" and dtype in casts:
        return casts[dtype], [node.value]
    if kind == "Call" and name_of_call(node) in _CALLS:
        return _CALLS[name_of_call(node)], list(node.args)
    raise NotUnderstood(node)


def text_of(node: Any, names: Mapping[Any, str]) -> str:
    """`names` has the text of each variable."""
    if isinstance(node, tirx.IntImm):
        return str(bool(node.value)) if str(node.dtype) == "bool" else f"({node.value})"
    if isinstance(node, tirx.FloatImm) and math.isfinite(node.value):
        return f"({node.value!r})"
    if isinstance(node, tirx.Var) and node in names:
        return names[node]
    form, operands = _parts(node)
    return form.format(*(text_of(operand, names) for operand in operands))
