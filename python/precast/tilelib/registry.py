"""What a template is, and which ones there are."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from precast.base.channel import Message
from precast.tilelib.sizes import Size, product, size_of

_BYTES = {"i1": 1, "bf16": 2}


def bytes_of(type_name: str) -> int:
    return _BYTES.get(type_name) or int("".join(filter(str.isdigit, type_name[:4]))) // 8


@dataclass
class Operand:
    """A tensor; or, with no storage, a number plus each axis's index times its stride."""

    type: str
    storage: int | None
    offset: Size
    strides: list[Size]
    is_indirect: bool = False  # the operation finds its own way about it
    elements: Size = 0  # of its storage

    @staticmethod
    def read(given: Message) -> "Operand":
        strides = list(map(size_of, given["strides"]))
        return Operand(
            given["type"],
            given.get("storage"),
            size_of(given["offset"]),
            strides,
            given.get("is_indirect", False),
            size_of(given.get("elements", "0")),
        )


class Operation:
    """What a constraint sees. Along an axis of size 1, every stride is 0."""

    def __init__(self, given: Message, target: Message) -> None:
        self.name: str = given["op"]
        self.target = target
        self.sizes = list(map(size_of, given["sizes"]))
        self.limits: list[int] = given["limits"]  # the most that each size can be
        self.reduced: list[int] = given["reduced"]
        self.type: str = given["type"]  # that it computes in
        self.operands = list(map(Operand.read, given["operands"]))
        self.result = Operand.read(given["result"])
        self.attributes: dict[str, Any] = given["attributes"]

    @property
    def tensors(self) -> list[Operand]:
        return [each for each in (*self.operands, self.result) if each.storage is not None]

    @property
    def count(self) -> Size:
        return product(self.sizes)

    @property
    def longest_row(self) -> int:
        return math.prod(self.limits[axis] for axis in self.reduced)


@dataclass(frozen=True)
class Template:
    id: str
    name: str
    operation: str
    fits: tuple[str, ...]  # the loop nests that it can stand in
    render: Callable[[Any], None]  # writes the kernel, if this operation leads it
    expression: str = ""  # of the operands {0}, {1} and so on
    backend: str = "triton"
    targets: tuple[str, ...] = ("gpu", "ascend")
    constraints: Mapping[str, Callable[[Operation], bool]] = field(default_factory=dict)
    priority: int = 0
    loop_depth: int = 1
    post_update: bool = False  # whether its pointers advance after each step
    handles_tail: bool = True


TEMPLATES: dict[str, Template] = {}


def register(template: Template) -> None:
    """It takes the place of one with the same id."""
    TEMPLATES[template.id] = template
