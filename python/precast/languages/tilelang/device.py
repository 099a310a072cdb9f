"""What a lowered kernel assumes about its arguments."""

import contextlib
from collections.abc import Iterator, Mapping

from tvm import tirx

from precast.languages.tilelang.expressions import NotUnderstood, formula_of
from precast.languages.tilelang.interface import name_of_call, nodes_in
from precast.sizes.formulas import Formula

_WIDEST_ACCESS = 16


def alignments(function: tirx.PrimFunc) -> dict[tirx.Var, int]:
    """The bytes of the widest vector through each pointer. A single element counts as 1."""
    found: dict[tirx.Var, int] = {}

    def note(pointer: tirx.Var, size: int) -> None:
        found[pointer] = max(found.get(pointer, 1), size)

    for node in nodes_in(function.body):
        if isinstance(node, tirx.BufferLoad | tirx.BufferStore):
            dtype = node.dtype if isinstance(node, tirx.BufferLoad) else node.value.dtype
            size = dtype.bits * dtype.lanes // 8 if dtype.lanes > 1 else 1
            note(node.buffer.data, max(size & -size, 1))
        elif isinstance(node, tirx.Call):
            # An intrinsic that is given an address may use it for anything.
            if name_of_call(node).endswith("address_of"):
                note(node.args[0].buffer.data, _WIDEST_ACCESS)
            is_wider = "256" in name_of_call(node)
            for part in nodes_in(node) if is_wider else node.args:
                pointer = part.buffer.data if is_wider and type(part) is tirx.BufferLoad else part
                if isinstance(pointer, tirx.Var):
                    note(pointer, _WIDEST_ACCESS * (1 + is_wider))
    return found


def assumptions(statement: tirx.Stmt, names: Mapping[tirx.Var, Formula]) -> Iterator[str]:
    """Each `T.assume` that always runs, and that is about the arguments alone."""
    if isinstance(statement, tirx.SeqStmt):
        for inner in statement.seq:
            yield from assumptions(inner, names)
    elif isinstance(statement, tirx.AttrStmt):
        if statement.attr_key == "tl.assume":
            with contextlib.suppress(NotUnderstood):
                yield formula_of(statement.node, names).text
        yield from assumptions(statement.body, names)
