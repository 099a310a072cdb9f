"""The templates for TileLang: six elementwise operations, and the maximum of each column."""

from precast.base.dtypes import torch_name
from precast.tilelib.kernel import NAME, Kernel, Member, Side
from precast.tilelib.reductions import runs_down_columns
from precast.tilelib.registry import Operand, Operation, Template, register

_THREADS = 128
_EXPRESSIONS = {
    name: f"({{0}} {sign} {{1}})"
    for name, sign in (("add", "+"), ("sub", "-"), ("mul", "*"), ("div", "/"))
}
_EXPRESSIONS |= {"max": "T.max({0}, {1})", "min": "T.min({0}, {1})"}


def _enter(kernel: Kernel, side: Side, index: str) -> None:
    inner = 1
    for run in reversed(side.runs):
        run.index = f"({index} // {inner} % {run.size})" if len(side.runs) > 1 else index
        inner *= int(run.size)
    kernel.sides.append(side)


def _element(kernel: Kernel, operand: Operand) -> str:
    return f"{kernel.pointer(operand)}[{kernel.position(operand)}]"


def _value(kernel: Kernel, member: Member, operand: Operand) -> str:
    if operand.storage is None:
        return f"T.float32({operand.offset})"
    for earlier in kernel.members[: kernel.members.index(member)]:
        if earlier.result.storage == operand.storage:
            return _result(kernel, earlier)
    return f"T.Cast('float32', {_element(kernel, operand)})"


def _result(kernel: Kernel, member: Member) -> str:
    return member.template.expression.format(
        *(_value(kernel, member, each) for each in member.operands)
    )


def _finish(kernel: Kernel, blocks: object) -> None:
    elements = {each.storage: each.elements for each in kernel.operands}
    tensors = [
        f"{p['name']}: T.Tensor(({elements[p['storage']]},), '{torch_name(p['type'])}')"
        for p in kernel.parameters.values()
    ]
    lines = [
        "@tilelang.jit",
        f"def {NAME}():",
        "    @T.prim_func",
        f"    def main({', '.join(tensors)}):",
    ]
    lines.append(f"        with T.Kernel({blocks}, threads={_THREADS}) as tile:")
    kernel.text = "\n".join(
        [*lines, *("        " + line for line in kernel.lines), "", "    return main", ""]
    )


def _render_elementwise(kernel: Kernel) -> None:
    side = Side(
        "i", kernel.runs_of(list(range(len(kernel.sizes))), kernel.lead.result), 8 * _THREADS
    )
    index = f"(tile * {side.block} + lane)"
    _enter(kernel, side, index)
    with (
        kernel.block(f"for lane in T.Parallel({side.block}):"),
        kernel.block(f"if {index} < {side.size}:"),
    ):
        for member in (member for member in kernel.members if member.is_stored):
            value = _result(kernel, member)
            kernel.line(f"{_element(kernel, member.result)} = {value}")
    _finish(kernel, side.blocks)


def _render_column_max(kernel: Kernel) -> None:
    lead, source = kernel.lead, kernel.lead.operands[0]
    reduced = lead.group_axes(lead.reduced)
    rows = Side("row", kernel.runs_of(reduced, source))
    columns = Side(
        "column",
        kernel.runs_of([a for a in range(len(kernel.sizes)) if a not in reduced], source),
        _THREADS,
    )
    index = f"(tile * {_THREADS} + lane)"
    _enter(kernel, rows, "row")
    _enter(kernel, columns, index)
    lanes, is_inside = f"for lane in T.Parallel({_THREADS}):", f"if {index} < {columns.size}:"
    kernel.line(f"best = T.alloc_fragment(({_THREADS},), 'float32')")
    kernel.line("T.fill(best, -T.infinity('float32'))")
    with (
        kernel.block(f"for row in T.serial({rows.size}):"),
        kernel.block(lanes),
        kernel.block(is_inside),
    ):
        kernel.line(f"best[lane] = T.max(best[lane], {_value(kernel, lead, source)})")
    with kernel.block(lanes), kernel.block(is_inside):
        kernel.line(f"{_element(kernel, lead.result)} = best[lane]")
    _finish(kernel, columns.blocks)


def _is_fixed(operation: Operation) -> bool:
    return all(
        isinstance(size, int)
        for size in (*operation.sizes, *(each.elements for each in operation.tensors))
    )


_CONSTRAINTS = {
    "its sizes are fixed": _is_fixed,
    "it is fp32, fp16 or bf16": lambda op: all(
        t.type in ("fp32", "fp16", "bf16") for t in op.tensors
    ),
}
for _name, _text in _EXPRESSIONS.items():
    register(
        Template(
            f"{_name}.tilelang",
            f"{_name} in TileLang",
            _name,
            ("tilelang",),
            _render_elementwise,
            _text,
            "tilelang",
            ("gpu",),
            _CONSTRAINTS,
        )
    )
register(
    Template(
        "amax.tilelang",
        "column maximum in TileLang",
        "amax",
        ("tilelang_columns",),
        _render_column_max,
        "",
        "tilelang",
        ("gpu",),
        {**_CONSTRAINTS, "its rows lie side by side": runs_down_columns},
        loop_depth=2,
    )
)
