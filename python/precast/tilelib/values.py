"""Writes loads, an elementwise expression and a store, for a user's `render` function."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from precast.tilelib.kernel import Kernel, Member, mask_of, masked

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

    def operand(self, member: Member, index: int) -> Value:
        kernel, operand = self._kernel, member.operands[index]
        key = (operand.storage, operand.type, operand.offset, *operand.strides)
        if key in self.known:
            return self.known[key]
        wide = register_type(operand.type)
        if operand.storage is not None:
            load = f"tl.load({kernel.address(operand)}{masked(mask_of(kernel.sides_of(operand)))})"
            value = Value(kernel.let("x", Value(load, operand.type).as_type(wide)), wide)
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
            self.known[member] = self._compute(member)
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
            result = member.result.type
        return Value(
            text if text.isidentifier() else self._kernel.let(member.name + "_", text), result
        )

    def store(self, members: list[Member]) -> None:
        kernel = self._kernel
        for member in members:
            result = member.result
            value, address = self.of(member).as_type(result.type), kernel.address(result)
            if not kernel.sides_of(result):
                address += f" + tl.zeros({self._shape}, tl.int32)"
            kernel.line(f"tl.store({address}, {value}{masked(mask_of(kernel.sides_of(result)))})")


def _is_literal(text: str) -> bool:
    try:
        float(text.removeprefix("float('").removesuffix("')"))
    except ValueError:
        return False
    return True
