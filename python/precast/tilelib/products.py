"""Matrix products and convolutions, each with its elementwise epilogue."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from precast.messages import fusion
from precast.tilelib.kernel import Kernel, Side, mask_of, masked
from precast.tilelib.pointwise import stored
from precast.tilelib.registry import Operation, Template, bytes_of, register
from precast.tilelib.sizes import Size, divides, next_pow2, product, size_of, usual
from precast.tilelib.values import Value, Values

_BAND = 8
_Loop = Callable[[Kernel, Side, Side, Size, int], None]


class _Tile(NamedTuple):
    rows: int
    columns: int
    depth_bytes: int
    warps: int
    stages: int


def dot_of(kernel: Kernel, left: str, right: str, total: str, type_name: str) -> str:
    """An fp32 product is made of three TF32 products, which together are as exact."""
    kernel.uses_dot = True
    exactly = (
        ', input_precision="tf32x3"' if type_name == "fp32" and kernel.tile_target.has_tf32 else ""
    )
    return f"tl.dot({', '.join(filter(None, (left, right, total)))}{exactly})"


def _enter_tile(kernel: Kernel, batch: Side, rows: Side, columns: Side) -> None:
    down, across = rows.blocks, columns.blocks
    starts = kernel.tile_starts([batch, rows, columns])
    if isinstance(down, int) and down > _BAND and down % _BAND == 0 and usual(across) > 1:
        # Tiles that run together then share more of both operands.
        count = kernel.number(across)
        band = f"tile // {kernel.number(product([_BAND, across]))} % {down // _BAND}"
        starts[1] = f"({band} * {_BAND} + tile % {_BAND}) * {rows.block}"
        starts[2] = f"tile // {_BAND} % {count} * {columns.block}"
    if batch.runs:
        kernel.enter(batch, starts[0], None)
    kernel.enter(rows, starts[1], "[:, None]")
    kernel.enter(columns, starts[2], "[None, :]")


def _multiply(kernel: Kernel, rows: Side, columns: Side, depth: Size, step: int) -> None:
    lead = kernel.lead
    steps = [size_of(text) for text in lead.attributes_as(fusion.Product).steps]
    wide = ".to(tl.int64)" if lead.is_wide else ""
    kernel.line(f"k = tl.arange(0, {step}){wide}")
    names = ("left", "right")
    for name, operand, side, lanes, stride in zip(
        names, lead.operands, (rows, columns), ("k[None, :]", "k[:, None]"), steps, strict=True
    ):
        spread = "" if side in kernel.sides_of(operand) else f" + {side.name} * 0"
        kernel.line(f"{name} = {kernel.address(operand)}{spread} + {kernel.times(lanes, stride)}")
    with kernel.block(f"for start in range(0, {kernel.number(depth)}, {step}):"):
        rest = "" if divides(step, depth) else f"{kernel.number(depth)} - start"
        kernel.line(
            f"a = tl.load(left{masked(mask_of([rows], rest and f'(k[None, :] < {rest})'), '0')})"
        )
        mask = mask_of([columns], rest and f"(k[:, None] < {rest})")
        kernel.line(f"b = tl.load(right{masked(mask, '0')})")
        kernel.line(f"total = {dot_of(kernel, 'a', 'b', 'total', lead.type)}")
        for name, stride in zip(names, steps, strict=True):
            kernel.line(f"{name} += {kernel.number(product([step, stride]))}")


def _convolve(kernel: Kernel, rows: Side, columns: Side, depth: Size, step: int) -> None:
    """As a product whose depth runs over the channels and the window."""
    lead, number = kernel.lead, kernel.number
    image, weight, *origins = lead.operands
    given = lead.attributes_as(fusion.Product)
    window = given.window
    with kernel.block(f"for start in range(0, {number(depth)}, {step}):"):
        kernel.line(f"k = start + tl.arange(0, {step})")
        channel = kernel.let("channel", f"k // {number(product(axis.size for axis in window))}")
        from_image = [kernel.times(f"{channel}[None, :]", given.steps[0]), "row * 0"]
        from_weight = [
            kernel.times(f"{channel}[:, None]", given.steps[1]),
            "column * 0",
        ]
        inside = [f"(k[None, :] < {number(depth)})"]
        for place, (axis, origin) in enumerate(zip(window, origins, strict=True)):
            inner = product(each.size for each in window[place + 1 :])
            tap = kernel.let("tap", f"k // {number(inner)} % {number(axis.size)}")
            at = kernel.let(
                "at",
                f"{kernel.position(origin)} + {kernel.times(f'{tap}[None, :]', axis.dilation)}",
            )
            inside.append(f"({at} >= 0)")
            if axis.spacing > 1:
                inside.append(f"({at} % {axis.spacing} == 0)")
                at = kernel.let("at", f"{at} // {axis.spacing}")
            inside.append(f"({at} < {number(axis.extent)})")
            from_image.append(kernel.times(at, axis.image_step))
            from_weight.append(kernel.times(f"{tap}[:, None]", axis.weight_step))
        kernel.line(f"inside = {mask_of([rows], *inside)}")
        kernel.line(
            f"a = tl.load({' + '.join([kernel.address(image), *from_image])}, mask=inside, other=0)"
        )
        mask = mask_of([columns], f"(k[:, None] < {number(depth)})")
        kernel.line(
            f"b = tl.load({' + '.join([kernel.address(weight), *from_weight])}{masked(mask, '0')})"
        )
        kernel.line(f"total = {dot_of(kernel, 'a', 'b', 'total', lead.type)}")


def _render(kernel: Kernel, tile: _Tile, loop: _Loop) -> None:
    lead, given = kernel.lead, kernel.lead.attributes_as(fusion.Product)
    depth = size_of(given.depth)
    batch, rows, columns = (
        Side(name, kernel.runs_of(lead.group_axes(axes), lead.result))
        for name, axes in (("batch", given.batch), ("row", given.row), ("column", given.column))
    )
    for side, most in ((rows, tile.rows), (columns, tile.columns)):
        side.block = max(min(most, next_pow2(usual(side.size))), 16)
    step = max(min(tile.depth_bytes // bytes_of(lead.type), next_pow2(usual(depth))), 16)
    kernel.options = {"num_warps": tile.warps, "num_stages": tile.stages}
    with kernel.programs(product(side.blocks for side in (batch, rows, columns))):
        _enter_tile(kernel, batch, rows, columns)
        kernel.line(f"total = tl.zeros(({rows.block}, {columns.block}), tl.float32)")
        loop(kernel, rows, columns, depth, step)
        values = Values(kernel, "(1, 1)")
        for side, axis in ((rows, 0), (columns, 1)):
            if not side.runs:  # only its first lane is real
                kernel.line(
                    f"total = tl.sum(tl.where({side.mask}, total, 0), {axis}, keep_dims=True)"
                )
        values.known[lead] = Value("total", "fp32")
        values.store(stored(kernel))


class _Counts(NamedTuple):
    batches: int
    rows: int
    columns: int


def _counts_of(operation: Operation) -> _Counts:
    given = operation.attributes_as(fusion.Product)
    roles = (given.batch, given.row, given.column)
    return _Counts(*(usual(product(operation.sizes[axis] for axis in axes)) for axes in roles))


def _fills_the_chip(operation: Operation, tile: _Tile) -> bool:
    batches, rows, columns = _counts_of(operation)
    tiles = batches * -(-rows // tile.rows) * -(-columns // tile.columns)
    is_over_half_full = rows > tile.rows // 2 and columns > tile.columns // 2
    return is_over_half_full and tiles >= 0.7 * operation.tile_target.sm_count


def _fits(operation: Operation, tile: _Tile) -> bool:
    copies = 1 if operation.type != "fp32" else 2
    needed = (tile.rows + tile.columns) * tile.depth_bytes * (tile.stages + copies - 1)
    return needed <= operation.tile_target.shared_bytes


_IS_FLOAT = {"it is fp32, fp16 or bf16": lambda op: op.type in ("fp32", "fp16", "bf16")}
_TILES = {
    "large": _Tile(128, 256, 128, 8, 3),
    "tall": _Tile(128, 64, 128, 4, 3),
    "medium": _Tile(128, 128, 128, 8, 3),
    "skinny": _Tile(16, 32, 512, 4, 4),
    "small": _Tile(64, 64, 128, 4, 4),
}
for _rank, (_name, _tile) in enumerate(_TILES.items()):
    _constraints: dict[str, Callable[[Operation], bool]] = dict(_IS_FLOAT)
    if _name != "small":
        _constraints["its tiles fit in shared memory"] = partial(_fits, tile=_tile)
    if _name in ("large", "tall", "medium"):
        _constraints["its tiles fill the chip"] = partial(_fills_the_chip, tile=_tile)
    if _name == "large":
        _constraints["it has 16 bits"] = lambda op: op.type != "fp32"
    if _name == "tall":
        _constraints["it has 32 bits"] = lambda op: op.type == "fp32"
    if _name == "skinny":
        _constraints["it has at most 32 rows"] = lambda op: _counts_of(op).rows <= 32
    register(
        Template(
            f"matmul.{_name}",
            f"matmul in tiles of {_tile.rows} by {_tile.columns}",
            "matmul",
            ("product",),
            partial(_render, tile=_tile, loop=_multiply),
            targets=("gpu", "ascend") if _name == "small" else ("gpu",),
            constraints=_constraints,
            priority=-_rank,
            loop_depth=3,
            post_update=True,
        )
    )
register(
    Template(
        "convolution.implicit",
        "convolution as a product",
        "convolution",
        ("product",),
        partial(_render, tile=_Tile(64, 64, 64, 4, 2), loop=_convolve),
        constraints=_IS_FLOAT,
        loop_depth=3,
    )
)
