"""The registry of users' templates, and an operation as a template sees it.

Users' templates are given these objects, so their names and fields must stay as they are.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from precast.base.user_values import UserValue
from precast.messages import codec, graph, templates
from precast.tilelib.sizes import Size, product, size_of

if TYPE_CHECKING:
    from precast.tilelib.kernel import Kernel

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


def _read_operand(given: graph.Operand, elements: str, sizes: list[str]) -> Operand:
    if isinstance(given, graph.Number):
        return Operand(given.type, None, size_of(given.number), [0] * len(sizes))
    strides = [
        0 if n == "1" else size_of(s) for n, s in zip(given.sizes, given.strides, strict=True)
    ]
    is_indirect = len(strides) > len(sizes)
    offset, own = size_of(given.offset), strides[: len(sizes)]
    return Operand(given.type, given.storage, offset, own, is_indirect, size_of(elements))


def _loop_sizes(given: graph.Operation) -> list[str]:
    first = given.operands[0] if given.operands else None
    follows_operand = isinstance(given.computation, graph.Reduce | graph.Scatter)
    return first.sizes if follows_operand and isinstance(first, graph.View) else given.result.sizes


class Operation:
    """The argument of a constraint. Along an axis of size 1, every stride is 0."""

    def __init__(self, query: templates.Query, target: templates.TileTarget) -> None:
        given, computation = query.operation, query.operation.computation
        sizes, views = _loop_sizes(given), [*given.operands, given.result]
        self.name = query.name
        self.tile_target = target
        self.target: UserValue = codec.encode(target)  # as a dict
        self.sizes = list(map(size_of, sizes))
        self.limits = query.limits  # the most that each size can be
        self.reduced = computation.axes if isinstance(computation, graph.Reduce) else []
        # The type that it computes in.
        self.type = computation.type if isinstance(computation, graph.Pointwise) else views[0].type
        *self.operands, self.result = (
            _read_operand(*pair, sizes) for pair in zip(views, query.elements, strict=True)
        )
        self.attributes: UserValue = codec.encode(computation)  # as a dict
        if isinstance(computation, graph.Matmul):
            self._describe_product(given)

    def _describe_product(self, given: graph.Operation) -> None:
        """The sum is the operation's own loop, so its axis is not among `sizes`."""
        left, right = self.operands
        assert isinstance(given.operands[0], graph.View)
        steps = [str(left.strides[-1]), str(right.strides[-2])]
        left.strides[-1] = right.strides[-2] = 0
        *outer, column = range(len(self.sizes))
        self.attributes = {
            "depth": given.operands[0].sizes[-1],
            "steps": steps,
            "batch": [axis for axis in outer if right.strides[axis] != 0],
            "row": [axis for axis in outer if right.strides[axis] == 0],
            "column": [column],
        }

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
    render: Callable[["Kernel"], None]  # writes the kernel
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
