"""Finds the arrays that a kernel writes to, with cuTile's own analysis of its IR."""

import itertools
from collections.abc import Iterator

from cuda.tile._ir.ir import MemoryEffect
from cuda.tile._passes.dataflow_analysis import ALIAS_UNIVERSE, dataflow_analysis
from cuda.tile.compilation import ArrayConstraint, ScalarConstraint

from precast.base.user_values import UserValue
from precast.languages.cutile.messages import ArrayUse


def _passed(constraints: list[UserValue] | tuple[UserValue, ...]) -> Iterator[UserValue]:
    for constraint in constraints:
        if isinstance(constraint, tuple):
            yield from _passed(constraint)
        elif isinstance(constraint, ArrayConstraint | ScalarConstraint):
            yield constraint


def find_uses(body: UserValue, constraints: list[UserValue]) -> tuple[list[ArrayUse], bool]:
    """Also says whether the kernel accesses memory that belongs to no known array.

    The constraints must say that no two arrays overlap, so that the analysis tells them apart.
    """
    variables, parameters = iter(body.params), []
    for constraint in _passed(constraints):
        count = 1 + 2 * getattr(constraint, "ndim", 0)
        parameters.append((tuple(itertools.islice(variables, count)), constraint))
    flow = dataflow_analysis(body, parameters)
    uses = {
        flow[own[0].name].alias_set: ArrayUse(f"i{constraint.index_dtype.bitwidth}", "")
        for own, constraint in parameters
        if isinstance(constraint, ArrayConstraint)
    }
    has_hidden_accesses = False
    for operation in body.traverse():
        operands = operation.operands
        address = operands.get("view", operands.get("pointer"))
        if operation.memory_effect == MemoryEffect.NONE or address is None:
            continue
        arrays = flow[address.name].alias_set
        if arrays == ALIAS_UNIVERSE:
            has_hidden_accesses = True
        elif operation.memory_effect == MemoryEffect.STORE:
            for use in (use for bit, use in uses.items() if bit & arrays):
                use.written_by = "atomic" if "Atomic" in type(operation).__name__ else "store"
    return list(uses.values()), has_hidden_accesses
