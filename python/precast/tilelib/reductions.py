"""Reductions, fused with the elementwise operations around them, as in softmax and the norms."""

import contextlib
from collections.abc import Iterator
from functools import partial

from precast.tilelib.kernel import Kernel, Member, Side
from precast.tilelib.registry import Operation, Template, register
from precast.tilelib.sizes import next_pow2, usual
from precast.tilelib.values import Value, Values, register_type, tl_type

_OPERATIONS = ("sum", "amax", "amin", "argmax", "argmin")
_LONGEST_ROW = {"gpu": 16384, "ascend": 2048}


def _identity(member: Member) -> str:
    if member.name == "sum":
        return "0"
    is_max = member.name.endswith("max")
    if member.type[0] not in "iu":
        return f"float('{'-' * is_max}inf')"
    bits, is_signed = int(member.type[1:]), member.type[0] == "i"
    return str(-is_signed * 2 ** (bits - 1) if is_max else 2 ** (bits - is_signed) - 1)


class _Writer:
    def __init__(self, kernel: Kernel, rows: Side, across: Side, is_looped: bool) -> None:
        self._kernel, self._across, self._is_looped = kernel, across, is_looped
        self._values = Values(kernel, "(1, 1)")
        self._shape = f"({rows.block}, {across.block})"
        self._reduced = {axis for run in across.runs for axis in run.axes}

    def write(self) -> None:
        kernel = self._kernel
        waiting = [member for member in kernel.members if member.reduced]
        if not self._is_looped:
            kernel.enter(self._across, "0", "[None, :]")
        while waiting:
            ready = [member for member in waiting if not self._needs(member) & set(waiting)]
            self._reduce(ready)
            waiting = [member for member in waiting if member not in ready]
        stored = [member for member in kernel.members if member.is_stored]
        wide = [m for m in stored if not m.reduced and self._reduced & set(m.axes)]
        narrow = [member for member in stored if member not in wide]
        if not self._is_looped:
            return self._values.store(stored)
        self._hoist()
        if wide:
            with self._loop():
                self._values.store(wide)
        return self._values.store(narrow)

    def _needs(self, member: Member) -> set[Member]:
        direct = {p for each in member.operands if (p := self._values.producer_of(each, member))}
        return direct.union(*map(self._needs, direct))

    def _hoist(self) -> None:
        """Computes the values that are constant along a row, before the loop over it."""
        known = self._values.known
        for member in self._kernel.members:
            is_ready = all(each in known for each in self._needs(member) if each.reduced)
            if is_ready and not self._reduced & set(member.axes) and member.name != "scatter":
                self._values.of(member)

    @contextlib.contextmanager
    def _loop(self) -> Iterator[None]:
        kernel, across = self._kernel, self._across
        with (
            kernel.block(f"for start in range(0, {kernel.number(across.size)}, {across.block}):"),
            self._values.scope(),
        ):
            kernel.enter(across, "start", "[None, :]")
            yield
        kernel.sides.remove(across)

    def _input_of(self, member: Member) -> str:
        text = self._values.tensor(self._values.operand(member, 0), register_type(member.type))
        if not {*self._reduced} <= {
            a for a, s in enumerate(member.operands[0].strides) if s != 0
        } or self._values.producer_of(member.operands[0], member):
            text = f"tl.broadcast_to({text}, {self._shape})"
        mask = self._across.mask
        return (
            self._kernel.let("terms", f"tl.where({mask}, {text}, {_identity(member)})")
            if mask
            else text
        )

    def _reduce(self, members: list[Member]) -> None:
        kernel, lane = self._kernel, self._across.name
        if not self._is_looped:
            for member in members:
                self._finish(member, self._input_of(member), lane)
            return
        self._hoist()
        totals = [
            kernel.let(
                "partial",
                f"tl.full({self._shape}, {_identity(m)}, {tl_type(register_type(m.type))})",
            )
            for m in members
        ]
        indices = [
            kernel.let("place", f"tl.zeros({self._shape}, tl.int32)") if "arg" in m.name else ""
            for m in members
        ]
        with self._loop():
            for member, total, index in zip(members, totals, indices, strict=True):
                terms = self._input_of(member)
                if member.name == "sum":
                    kernel.line(f"{total} += {terms}")
                    continue
                sign = ">" if member.name.endswith("max") else "<"
                is_better = kernel.let(
                    "is_better",
                    f"({terms} {sign} {total}) | (({terms} != {terms}) & ({total} == {total}))",
                )
                kernel.line(f"{total} = tl.where({is_better}, {terms}, {total})")
                if index:
                    kernel.line(f"{index} = tl.where({is_better}, {lane}.to(tl.int32), {index})")
        for member, total, index in zip(members, totals, indices, strict=True):
            self._finish(member, total, index)

    def _finish(self, member: Member, terms: str, indices: str) -> None:
        kernel, result_type = self._kernel, register_type(member.type)
        terms = terms if terms.isidentifier() else kernel.let("terms", terms)
        along = "1, keep_dims=True"
        text = f"tl.{member.name[-3:]}({terms}, {along})"
        if member.name != "sum" and "fp" in result_type and member.keeps_nan:
            text += f" + tl.sum(tl.where({terms} != {terms}, {terms}, 0), {along})"
        if "arg" in member.name:
            best = kernel.let("best", text)
            is_best = f"({terms} == {best}) | ({terms} != {terms})"
            text, result_type = (
                f"tl.min(tl.where({is_best}, {indices}, {2**31 - 1}), {along}).to(tl.int64)",
                "i64",
            )
        self._values.known[member] = Value(kernel.let(member.name + "_", text), result_type)


def _render(kernel: Kernel, nest: str) -> None:
    lead = kernel.lead
    reduced = lead.group_axes(lead.reduced)
    kept = [axis for axis in range(len(kernel.sizes)) if axis not in reduced]
    rows = Side("row", kernel.runs_of(kept, lead.operands[0]))
    across = Side("column", kernel.runs_of(reduced, lead.operands[0]))
    count, width = (
        usual(rows.size),
        max(next_pow2(usual(across.size)), 32 if kernel.is_ascend else 1),
    )
    most = 1024 if kernel.is_ascend else 4096
    if nest == "row":
        across.block = max(next_pow2(lead.longest_row), 32 if kernel.is_ascend else 1)
        rows.block = max(min(1024 // across.block, next_pow2(count // 256)), 1)
    elif nest == "columns":
        rows.block = min(max(next_pow2(count // 256), 16), 128, next_pow2(count))
        across.block = min(most // rows.block, width)
    else:
        across.block = min(most, width)
    elements = rows.block * across.block
    kernel.options["num_warps"] = min(max(elements // 512, 1), 8 if elements <= 8192 else 16)
    with kernel.programs(rows.blocks):
        kernel.enter(rows, kernel.times("tile", rows.block), "[:, None]")
        _Writer(kernel, rows, across, nest != "row").write()


def runs_down_columns(operation: Operation) -> bool:
    strides = operation.operands[0].strides
    return 1 in strides and strides.index(1) not in operation.reduced


def _fits_one_block(operation: Operation) -> bool:
    return operation.longest_row <= _LONGEST_ROW[operation.tile_target.family]


for _name in _OPERATIONS:
    for _nest, _words, _priority, _constraints in (
        ("columns", "down columns", 2, {"its rows lie side by side": runs_down_columns}),
        ("row", "of a row in one block", 1, {"a row fits one block": _fits_one_block}),
        ("long_row", "of a row in a loop", 0, {}),
    ):
        register(
            Template(
                f"{_name}.{_nest}",
                f"{_name} {_words}",
                _name,
                (_nest,),
                partial(_render, nest=_nest),
                constraints=_constraints,
                priority=_priority,
                loop_depth=2,
            )
        )
