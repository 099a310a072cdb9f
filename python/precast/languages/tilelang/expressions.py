"""Turns the expressions of TileLang's host code into formulas."""

import math
from collections.abc import Mapping

from tvm import tirx

from precast.base.failures import Failure
from precast.languages.tilelang.interface import name_of_call
from precast.sizes import formulas
from precast.sizes.formulas import Formula

# The operator for each of TVM's classes that has the operands `a` and `b`.
INTEGER_OPERATORS = {"Add": "+", "Sub": "-", "Mul": "*", "FloorDiv": "//", "FloorMod": "%"}
INTEGER_OPERATORS |= {"Min": "min", "Max": "max"}
_BINARY = INTEGER_OPERATORS | {"And": "and", "Or": "or"}
_BINARY |= {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_CALLS = {
    "tirx.shift_left": "<<",
    "tirx.shift_right": ">>",
    "tirx.bitwise_and": "&",
    "tirx.bitwise_or": "|",
    "tirx.bitwise_xor": "^",
    "tirx.if_then_else": "if",
}
# A cast to any narrower type would truncate or round the value.
_CASTS = {"int32": "int", "int64": "int", "float32": "float", "float64": "float"}


class NotUnderstood(Failure):
    def __init__(self, node: object) -> None:
        shown = " ".join(str(node).split())[:200]
        super().__init__(
            "refused",
            f"its host code has a {type(node).__name__} that Precast does not understand: {shown}",
            hint="outside `T.Kernel`, a program may compute sizes, branch on them and launch",
        )


def _operation(node: tirx.PrimExpr) -> tuple[str, list[tirx.PrimExpr]]:
    """The spelling of its operator, and its operands."""
    kind, dtype = type(node).__name__, str(node.dtype)
    if kind in _BINARY:
        return _BINARY[kind], [node.a, node.b]
    if kind == "Div" and "float" in dtype:
        return "/", [node.a, node.b]
    if kind == "Not":
        return "not", [node.a]
    if kind == "Select":
        return "if", [node.condition, node.true_value, node.false_value]
    if kind == "Cast" and dtype == "bool":
        return "!=", [node.value, tirx.IntImm("int32", 0)]
    if kind == "Cast" and dtype in _CASTS:
        return _CASTS[dtype], [node.value]
    if kind == "Call" and name_of_call(node) in _CALLS:
        return _CALLS[name_of_call(node)], list(node.args)
    raise NotUnderstood(node)


def formula_of(node: tirx.PrimExpr, variables: Mapping[tirx.Var, Formula]) -> Formula:
    if isinstance(node, tirx.IntImm):
        return formulas.literal(bool(node.value) if str(node.dtype) == "bool" else node.value)
    if isinstance(node, tirx.FloatImm) and math.isfinite(node.value):
        return formulas.literal(node.value)
    if isinstance(node, tirx.Var) and node in variables:
        return variables[node]
    if isinstance(node, tirx.Call) and name_of_call(node) == "tirx.likely":
        return formula_of(node.args[0], variables)
    spelling, operands = _operation(node)
    return formulas.make(spelling, *(formula_of(operand, variables) for operand in operands))
