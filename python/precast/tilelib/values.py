"""Writes a group's elementwise operations, each where it is first needed."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from precast.messages import fusion
from precast.tilelib.kernel import Kernel, Member, mask_of, masked
from precast.tilelib.registry import Operand

_HALVES = ("fp16", "bf16")


def register_type(type_name: str) -> str:
    return "fp32" if type_name in _HALVES else type_name


def tl_type(type_name: str) -> str:
    stem = type_name.rstrip("0123456789")
    spelled = {"fp": "float", "bf": "bfloat", "i": "int", "u": "uint"}[stem]
    return f"tl.{spelled}{type_name[len(stem) :]}"


class Value(NamedTuple):
    text: str
    type: str  # empty for a literal

    def as_type(self, wanted: str) -> str:
        if self.type in ("", wanted):
            return self.text
        return f"({self.text} != 0)" if wanted == "i1" else f"{self.text}.to({tl_type(wanted)})"


class Values:
    def __init__(self, kernel: Kernel, shape: str) -> None:
        """`shape` is that of a tile with one element."""
        self._kernel, self._shape = kernel, shape
        self.known: dict[object, Value] = {}

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        outer = dict(self.known)
        yield
        self.known = outer

    def producer_of(self, operand: Operand, reader: Member) -> Member | None:
        members = self._kernel.members
        earlier = reversed(members[: members.index(reader)])
        is_tensor = operand.storage is not None
        return next((m for m in earlier if is_tensor and m.result.storage == operand.storage), None)

    def operand(self, member: Member, index: int) -> Value:
        kernel, operand = self._kernel, member.operands[index]
        if producer := self.producer_of(operand, member):
            return self.of(producer)
        key = (operand.storage, operand.type, operand.offset, *operand.strides)
        if key in self.known:
            return self.known[key]
        wide = register_type(operand.type)
        if operand.storage is not None:
            load = f"tl.load({kernel.address(operand)}{masked(mask_of(kernel.sides_of(operand)))})"
            value = Value(kernel.let("x", Value(load, operand.type).as_type(wide)), wide)
        elif kernel.sides_of(operand):
            value = Value(kernel.let("index", kernel.position(operand)), "index")
        elif _is_literal(str(operand.offset)):
            text = str(operand.offset)
            value = Value(f"({text})" if text.startswith("-") else text, "")
        else:
            value = Value(
                kernel.number(operand.offset, "fp32" if "fp" in wide else "i64"), "number"
            )
        return self.known.setdefault(key, value)

    def tensor(self, value: Value, type_name: str) -> str:
        """The value as a tensor, because some of Triton's functions reject a plain number.

        A parameter may be a plain number too: Triton makes a constant of an argument that is 1.
        """
        if value.type in ("", "number"):
            return f"tl.full({self._shape}, {value.text}, {tl_type(type_name)})"
        return value.as_type(type_name)

    def of(self, member: Member) -> Value:
        if member not in self.known:
            self.known[member] = (
                self._gather(member) if member.name == "gather" else self._compute(member)
            )
        return self.known[member]

    def _compute(self, member: Member) -> Value:
        wide, result = register_type(member.type), register_type(member.result.type)
        values = [self.operand(member, index) for index in range(len(member.operands))]
        is_plain = all(value.type == "" for value in values[member.name == "where" :])
        texts = []
        for index, value in enumerate(values):
            wanted = "i1" if (member.name, index) == ("where", 0) else wide
            needs_tensor = (
                is_plain or value.type == "number" or (value.type == "" and wide in ("fp64", "i1"))
            )
            texts.append(self.tensor(value, wanted) if needs_tensor else value.as_type(wanted))
        text = member.template.expression.format(*texts, type=tl_type(wide))
        if member.name == "cast":
            text = Value(text, wide).as_type(member.result.type)
            is_only_stored = member.is_stored and member is self._kernel.members[-1]
            result = member.result.type if is_only_stored else result
            text = Value(text, member.result.type).as_type(result)
        return Value(
            text if text.isidentifier() else self._kernel.let(member.name + "_", text), result
        )

    def _indirect(self, member: Member, tensor: Operand) -> tuple[str, str]:
        """The address and the mask. The last two operands are an offset and its validity."""
        kernel, count = self._kernel, len(member.operands)
        offset, is_valid = (self.operand(member, index) for index in (count - 2, count - 1))
        zeros = " + ".join(
            f"{side.name} * 0" for side in kernel.sides if side.mask or side.block > 1
        )
        address = " + ".join(filter(None, (kernel.address(tensor), offset.text, zeros)))
        return address, mask_of(kernel.sides, is_valid.text if is_valid.type else "")

    def _gather(self, member: Member) -> Value:
        source, kernel = member.operands[0], self._kernel
        with self._only_sides_of(member):
            address, mask = self._indirect(member, source)
        other = member.attributes_as(fusion.Gather).other
        load = Value(f"tl.load({address}{masked(mask, other)})", source.type)
        wide = register_type(source.type)
        return Value(kernel.let("gathered", load.as_type(wide)), wide)

    @contextlib.contextmanager
    def _only_sides_of(self, member: Member) -> Iterator[None]:
        for index in range(member.name == "gather", len(member.operands)):
            self.operand(member, index)
        every = self._kernel.sides
        self._kernel.sides = [
            s for s in every if any(a in member.axes for r in s.runs for a in r.axes)
        ]
        yield
        self._kernel.sides = every

    def store(self, members: list[Member]) -> None:
        """The stores follow all the loads, since one member may overwrite what another reads."""
        kernel, lines = self._kernel, []
        for member in members:
            result = member.result
            if member.name == "scatter":
                value = self.tensor(self.operand(member, 0), result.type)
                with self._only_sides_of(member):
                    address, mask = self._indirect(member, result)
                function = "atomic_add" if member.attributes_as(fusion.Scatter).adds else "store"
            else:
                value, function = self.of(member).as_type(result.type), "store"
                address, mask = kernel.address(result), mask_of(kernel.sides_of(result))
            if member.name == "scatter" or not kernel.sides_of(result):
                address += f" + tl.zeros({self._shape}, tl.int32)"
            lines.append(f"tl.{function}({address}, {value}{masked(mask)})")
        for line in lines:
            kernel.line(line)


def _is_literal(text: str) -> bool:
    try:
        float(text.removeprefix("float('").removesuffix("')"))
    except ValueError:
        return False
    return True
