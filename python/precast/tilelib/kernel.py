"""The kernel that a user's `render` function writes for one operation: axes, parameters and text.

Users' templates are given these objects, so their names and fields must stay as they are.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypedDict

from precast.base.user_values import UserValue
from precast.messages import templates
from precast.tilelib.registry import TEMPLATES, Operand, Operation, bytes_of
from precast.tilelib.sizes import Size, cdiv, divides, product, size_of, usual

NAME = "KERNEL_NAME"  # the tool replaces it by a name that is unique in the file


class Parameter(TypedDict, total=False):
    """It has either `storage` or `number`. It is a dict because users' templates index it."""

    name: str
    type: str
    storage: int
    number: str


@dataclass
class Run:
    """Neighbouring axes that share one index, because no operand has a gap between them."""

    axes: list[int]
    size: Size
    index: str = ""


@dataclass
class Side:
    """One dimension of a tile, and the axes of the kernel that it covers."""

    name: str
    runs: list[Run]  # from the outermost
    block: int = 1
    mask: str = ""

    @property
    def size(self) -> Size:
        return product(run.size for run in self.runs)

    @property
    def blocks(self) -> Size:
        return cdiv(self.size, self.block)


class Member(Operation):
    """The operation that a kernel computes. Its strides are along the kernel's axes."""

    is_stored = True

    def __init__(self, request: templates.Render) -> None:
        super().__init__(request.query, request.tile_target)
        kept = [axis for axis, size in enumerate(self.sizes) if size != 1]
        # The kernel's axis for each of its own, or -1 for one of size 1.
        self.axes = [kept.index(a) if a in kept else -1 for a in range(len(self.sizes))]
        self.template = TEMPLATES[request.template_id]
        self.is_wide = request.query.is_wide  # it needs 64-bit offsets

        def placed(operand: Operand) -> Operand:
            return replace(operand, strides=[operand.strides[axis] for axis in kept])

        self.operands, self.result = list(map(placed, self.operands)), placed(self.result)

    def group_axes(self, own: list[int]) -> list[int]:
        return [self.axes[axis] for axis in own if self.axes[axis] >= 0]


class Kernel:
    def __init__(self, request: templates.Render) -> None:
        self.tile_target = target = request.tile_target
        self.is_ascend = target.family == "ascend"
        self.lead = Member(request)
        self.members = [self.lead]
        self.sizes = [size for size in self.lead.sizes if size != 1]
        self.target: UserValue = self.lead.target  # a dict, for users' templates
        self.sides: list[Side] = []
        self.grid: Size = 1
        self.options: dict[str, int] = {}
        self.uses_dot = False
        self.parameters: dict[tuple[Size | None, str], Parameter] = {}
        self.lines: list[str] = []
        self.text = ""  # the whole source, which a back end other than Triton sets
        self._depth = 1
        self._counts: dict[str, int] = {}

    @property
    def operands(self) -> list[Operand]:
        return [each for member in self.members for each in (*member.operands, member.result)]

    @property
    def element_bytes(self) -> int:
        """Of the narrowest tensor that the operation reads or writes."""
        return min(bytes_of(each.type) for each in self.lead.tensors)

    def line(self, text: str) -> None:
        self.lines.append("    " * self._depth + text)

    def fresh(self, stem: str) -> str:
        self._counts[stem] = self._counts.get(stem, -1) + 1
        return f"{stem}{self._counts[stem]}"

    def let(self, stem: str, text: str) -> str:
        name = self.fresh(stem)
        self.line(f"{name} = {text}")
        return name

    @contextlib.contextmanager
    def block(self, heading: str) -> Iterator[None]:
        self.line(heading)
        self._depth += 1
        yield
        self._depth -= 1

    def pointer(self, operand: Operand) -> str:
        assert operand.storage is not None
        key = (operand.storage, operand.type)
        if key not in self.parameters:
            is_written = any(
                m.is_stored and m.result.storage == operand.storage for m in self.members
            )
            name = self.fresh("out" if is_written else "in")
            self.parameters[key] = {"name": name, "storage": operand.storage, "type": operand.type}
        return self.parameters[key]["name"]

    def number(self, size: Size, type_name: str = "") -> str:
        """A literal if the size is fixed, or else the name of a parameter that has its value."""
        size = size_of(size) if isinstance(size, str) else size
        if isinstance(size, int):
            return str(size)
        type_name = type_name or ("i64" if any(m.is_wide for m in self.members) else "i32")
        if (size, type_name) not in self.parameters:
            self.parameters[size, type_name] = {
                "name": self.fresh("n"),
                "number": size,
                "type": type_name,
            }
        return self.parameters[size, type_name]["name"]

    def times(self, index: str, stride: Size) -> str:
        return index if stride in (1, "1") else f"{index} * {self.number(stride)}"

    def runs_of(self, axes: list[int], order_by: Operand) -> list[Run]:
        runs: list[Run] = []
        for axis in sorted(axes, key=lambda axis: -usual(order_by.strides[axis]) or -(1 << 62)):
            outer = runs[-1].axes[-1] if runs else None
            if outer is not None and all(
                product([each.strides[outer]]) == product([each.strides[axis], self.sizes[axis]])
                for each in self.operands
            ):
                runs[-1] = Run([*runs[-1].axes, axis], product([runs[-1].size, self.sizes[axis]]))
            else:
                runs.append(Run([axis], self.sizes[axis]))
        return runs

    def enter(self, side: Side, start: str, shape: str | None = "", masks: bool = False) -> None:
        """Defines the side's indices from `start` on. If `shape` is None, they are scalars."""
        lanes = "" if shape is None else f"tl.arange(0, {side.block}){shape}"
        if any(member.is_wide for member in self.members) and lanes:
            lanes += ".to(tl.int64)"
        terms = [part for part in (start, lanes) if part and part != "0"]
        self.line(f"{side.name} = {' + '.join(terms) or 0}")
        side.mask = ""
        if masks or not divides(side.block, side.size):
            side.mask = f"{side.name}_inside"
            self.line(f"{side.mask} = {side.name} < {self.number(side.size)}")
        for place, run in enumerate(side.runs):
            inner = product(each.size for each in side.runs[place + 1 :])
            text = side.name + (f" // {self.number(inner)}" if inner != 1 else "")
            text += f" % {self.number(run.size)}" if place > 0 else ""
            run.index = text if text == side.name else self.let(side.name, text)
        if side not in self.sides:
            self.sides.append(side)

    def sides_of(self, operand: Operand) -> list[Side]:
        return [s for s in self.sides if any(operand.strides[run.axes[-1]] != 0 for run in s.runs)]

    def position(self, operand: Operand, start: str = "") -> str:
        """`start`, plus the operand's offset and its steps along the sides."""
        terms = [start] * bool(start) + [self.number(operand.offset)] * (operand.offset != 0)
        for run in (run for side in self.sides for run in side.runs):
            if (stride := operand.strides[run.axes[-1]]) != 0:
                terms.append(self.times(run.index, stride))
        return " + ".join(terms) or "0"

    def address(self, operand: Operand) -> str:
        return self.position(operand, self.pointer(operand))

    @contextlib.contextmanager
    def programs(self, count: Size) -> Iterator[None]:
        """Defines `tile`. An NPU has few cores, and each takes one tile after another."""
        self.grid = count
        wide = ".to(tl.int64)" if any(member.is_wide for member in self.members) else ""
        if self.is_ascend:
            steps = f"tl.program_id(0){wide}, {self.number(count)}, tl.num_programs(0)"
            with self.block(f"for tile in range({steps}):"):
                yield
        else:
            self.line(f"tile = tl.program_id(0){wide}")
            yield

    def tile_starts(self, sides: list[Side]) -> list[str]:
        """Where the tile starts on each side. The last side changes fastest."""
        starts = []
        for place, side in enumerate(sides):
            inner = product(each.blocks for each in sides[place + 1 :])
            text = "tile" + (f" // {self.number(inner)}" if inner != 1 else "")
            if product(each.blocks for each in sides[:place]) != 1:
                text += f" % {self.number(side.blocks)}"
            starts.append("0" if side.blocks == 1 else self.times(text, side.block))
        return starts


def mask_of(sides: list[Side], *more: str) -> str:
    return " & ".join(filter(None, (*(side.mask for side in sides), *more)))


def masked(mask: str, other: str = "") -> str:
    return (f", mask={mask}" + (f", other={other}" if other else "")) if mask else ""
