"""Operations along a whole row, in order: cumulative sums, and the indices that sort it."""

import contextlib
from collections.abc import Iterator

from precast.messages import fusion
from precast.tilelib.kernel import Kernel, Side
from precast.tilelib.registry import Template, bytes_of, register
from precast.tilelib.sizes import next_pow2, size_of, usual
from precast.tilelib.values import Value, register_type, tl_type


class _Row:
    """The row that one thread block works on."""

    def __init__(self, kernel: Kernel, given: fusion.Scan | fusion.Sort) -> None:
        self._kernel, self._steps = kernel, given.steps
        self.length = kernel.number(given.length)
        self.block = max(min(next_pow2(usual(size_of(given.length))), 1024), 32)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        kernel = self._kernel
        rows = Side("row", kernel.runs_of(list(range(len(kernel.sizes))), kernel.lead.result))
        with kernel.programs(rows.blocks):
            kernel.enter(rows, "tile", None)
            yield

    @contextlib.contextmanager
    def chunks(self, index: str, block: int) -> Iterator[None]:
        with self._kernel.block(f"for {index}_start in range(0, {self.length}, {block}):"):
            self._kernel.line(f"{index} = {index}_start + tl.arange(0, {block})")
            yield

    def _at(self, index: str, which: int) -> str:
        kernel, lead = self._kernel, self._kernel.lead
        index += ".to(tl.int64)" if lead.is_wide else ""
        start = kernel.address((lead.operands[0], lead.result)[which])
        return f"{start} + {kernel.times(index, self._steps[which])}"

    def load(self, index: str) -> str:
        lead = self._kernel.lead
        text = f"tl.load({self._at(index, 0)}, mask={index} < {self.length}, other=0)"
        return Value(text, lead.operands[0].type).as_type(register_type(lead.type))

    def store(self, index: str, value: str, mask: str = "") -> None:
        self._kernel.line(f"tl.store({self._at(index, 1)}, {value}{mask and ', mask=' + mask})")

    def keys(self, name: str, index: str) -> None:
        """Distinct integers that sort as wanted, with the index in their low half."""
        line = self._kernel.line
        line(f"{name} = {self.load(index)}")
        if "fp" in register_type(self._kernel.lead.type):
            line(f"{name} = tl.where({name} == 0, 0.0, {name}).to(tl.int32, bitcast=True)")
            is_nan = f"({name} & 0x7FFFFFFF) > 0x7F800000"
            line(f"{name} = tl.where({is_nan}, 0x7FFFFFFF, {name} ^ (({name} >> 31) & 0x7FFFFFFF))")
        sign = "~" if self._kernel.lead.attributes_as(fusion.Sort).is_descending else ""
        key = f"({sign}{name}.to(tl.int64) << 32) | {index}"
        line(f"{name} = tl.where({index} < {self.length}, {key}, {2**63 - 1})")


def _cumsum(kernel: Kernel) -> None:
    row = _Row(kernel, kernel.lead.attributes_as(fusion.Scan))
    with row.entered():
        kernel.line(f"before = tl.zeros((1,), {tl_type(register_type(kernel.lead.type))})")
        with row.chunks("i", row.block):
            kernel.line(f"x = {row.load('i')}")
            row.store("i", "before + tl.cumsum(x, 0)", f"i < {row.length}")
            kernel.line("before += tl.sum(x, 0)")


def _network(kernel: Kernel) -> None:
    given = kernel.lead.attributes_as(fusion.Sort)
    row = _Row(kernel, given)
    with row.entered():
        kernel.line(f"i = tl.arange(0, {max(next_pow2(given.longest), 32)})")
        row.keys("keys", "i")
        row.store("i", "tl.sort(keys) & 0x7FFFFFFF", f"i < {kernel.number(given.count)}")


def _selection(kernel: Kernel) -> None:
    given = kernel.lead.attributes_as(fusion.Sort)
    row = _Row(kernel, given)
    with row.entered():
        kernel.line(f"last = tl.full((1,), {-(2**63)}, tl.int64)")
        with kernel.block(f"for rank in range({kernel.number(given.count)}):"):
            kernel.line(f"least = tl.full(({row.block},), {2**63 - 1}, tl.int64)")
            with row.chunks("i", row.block):
                row.keys("keys", "i")
                kernel.line(
                    "least = tl.where(((keys > last) | (rank == 0)) & (keys < least), keys, least)"
                )
            kernel.line("last = tl.min(least, 0, keep_dims=True)")
            kernel.line("place = rank + tl.arange(0, 1)")
            row.store("place", "last & 0x7FFFFFFF")


def _ranking(kernel: Kernel) -> None:
    given = kernel.lead.attributes_as(fusion.Sort)
    row = _Row(kernel, given)
    with row.entered(), row.chunks("i", 64):
        kernel.line(f"own = {row.load('i')}[:, None]")
        kernel.line("rank = tl.zeros((64,), tl.int32)")
        with row.chunks("j", 64):
            kernel.line(f"other = {row.load('j')}[None, :]")
            low, high = ("own", "other") if given.is_descending else ("other", "own")
            kernel.line(f"is_before = ({low} < {high}) | (({low} == {low}) & ({high} != {high}))")
            kernel.line("is_equal = (own == other) | ((own != own) & (other != other))")
            kernel.line("is_before |= is_equal & (j[None, :] < i[:, None])")
            kernel.line(
                f"rank += tl.sum((is_before & (j[None, :] < {row.length})).to(tl.int32), 1)"
            )
        row.store("rank", "i", f"(i < {row.length}) & (rank < {kernel.number(given.count)})")


_IS_NARROW = {"its elements have at most 32 bits": lambda op: bytes_of(op.type) <= 4}
register(
    Template(
        "cumsum.chunks",
        "cumulative sum, a chunk at a time",
        "cumsum",
        ("cumsum",),
        _cumsum,
        loop_depth=2,
    )
)
register(
    Template(
        "argsort.selection",
        "the few first, one pass for each",
        "argsort",
        ("selection",),
        _selection,
        priority=2,
        loop_depth=3,
        constraints={
            **_IS_NARROW,
            "it wants at most 16": lambda op: (
                usual(size_of(op.attributes_as(fusion.Sort).count)) <= 16
            ),
        },
    )
)
register(
    Template(
        "argsort.network",
        "a sorting network in one block",
        "argsort",
        ("network",),
        _network,
        priority=1,
        targets=("gpu",),
        constraints={
            **_IS_NARROW,
            "a row has at most 4096 elements": lambda op: (
                op.attributes_as(fusion.Sort).longest <= 4096
            ),
        },
    )
)
register(
    Template(
        "argsort.ranking",
        "each element counts those before it",
        "argsort",
        ("ranking",),
        _ranking,
        loop_depth=3,
    )
)
