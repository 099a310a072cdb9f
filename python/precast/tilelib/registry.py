"""The registry of templates, and an operation as a template sees it.

Users' templates are given these objects, so their names and fields must stay as they are.
"""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from precast.base.user_values import UserValue
from precast.messages import codec, fusion
from precast.tilelib.sizes import Size, product, size_of

if TYPE_CHECKING:
    from precast.tilelib.kernel import Kernel

_Attributes = TypeVar("_Attributes", bound=fusion.Attributes)
_BYTES = {"i1": 1, "bf16": 2}


def bytes_of(type_name: str) -> int:
    return _BYTES.get(type_name) or int("".join(filter(str.isdigit, type_name[:4]))) // 8


@dataclass
class Operand:
    """A view of a storage. With none, it is the number `offset` plus each index times a stride."""

    type: str
    storage: int | None
    offset: Size
    strides: list[Size]
    is_indirect: bool = False  # the operation computes addresses, so it may touch any element
    elements: Size = 0  # of the whole storage

    @staticmethod
    def read(given: fusion.Operand) -> "Operand":
        return Operand(
            given.type,
            given.storage,
            size_of(given.offset),
            list(map(size_of, given.strides)),
            given.is_indirect,
            size_of(given.elements),
        )


class Operation:
    """The argument of a constraint. Along an axis of size 1, every stride is 0."""

    def __init__(self, given: fusion.Operation, target: fusion.TileTarget) -> None:
        self.name = given.kind
        self.tile_target = target
        self.sizes = list(map(size_of, given.sizes))
        self.limits = given.limits  # the most that each size can be
        self.reduced = given.reduced
        self.type = given.type  # that it computes in
        self.operands = list(map(Operand.read, given.operands))
        self.result = Operand.read(given.result)
        self._attributes = given.attributes

    @functools.cached_property
    def target(self) -> UserValue:
        """`tile_target` as a dict, for users' templates."""
        return codec.encode(self.tile_target)

    @functools.cached_property
    def attributes(self) -> UserValue:
        """As a dict, for users' templates. The library's own call `attributes_as`."""
        return codec.encode(self._attributes) or {}

    def attributes_as(self, kind: type[_Attributes]) -> _Attributes:
        assert isinstance(self._attributes, kind), f"`{self.name}` is no {kind.__name__}"
        return self._attributes

    @property
    def keeps_nan(self) -> bool:
        """Whether a reduction must give NaN where one of its terms is NaN."""
        return not isinstance(self._attributes, fusion.Reduction) or self._attributes.keeps_nan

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
    fits: tuple[str, ...]  # the kinds of loop nest in which it can be used
    render: Callable[["Kernel"], None]  # writes the kernel, if this operation leads its group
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
    """It replaces any template with the same id."""
    TEMPLATES[template.id] = template
