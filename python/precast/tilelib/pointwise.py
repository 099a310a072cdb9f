"""Registers a user's elementwise template in a flat, a no-tail and a two-dimensional form.

The compiler writes the kernel of such a template. The two `render` functions here run only when a
user's own `render` function calls them.
"""

from functools import partial

from precast.base.user_values import UserValue
from precast.tilelib.kernel import Kernel, Member, Run, Side
from precast.tilelib.registry import Operation, Template, register
from precast.tilelib.sizes import divides, next_pow2, product, usual
from precast.tilelib.values import Values

NESTS = ("2d", "row", "long_row", "columns", "unrolled", "product")
_BYTES_PER_TILE = 4096
_LARGEST_FLAT_TILE = _BYTES_PER_TILE


def stored(kernel: Kernel) -> list[Member]:
    return [member for member in kernel.members if member.is_stored]


def _tile_elements(kernel: Kernel) -> int:
    if kernel.is_ascend:  # on-chip memory must hold two copies of the tile's values
        return max(16384 // next_pow2(len(kernel.members) + len(kernel.operands) // 3), 32)
    return _BYTES_PER_TILE // max(kernel.element_bytes, 2)


def _all_runs(kernel: Kernel) -> list[Run]:
    widest = max(kernel.members, key=lambda m: (sum(s != 0 for s in m.result.strides), m.is_stored))
    return kernel.runs_of(list(range(len(kernel.sizes))), widest.result)


def render_flat(kernel: Kernel, masks: bool) -> None:
    side = Side("i", _all_runs(kernel))
    side.block = min(_tile_elements(kernel), max(next_pow2(usual(side.size)), 32))
    with kernel.programs(side.blocks):
        kernel.enter(side, kernel.times("tile", side.block), masks=masks)
        Values(kernel, "(1,)").store(stored(kernel))


def render_2d(kernel: Kernel) -> None:
    runs, total = _all_runs(kernel), _tile_elements(kernel)
    rows, columns = Side("row", runs[:-1]), Side("column", runs[-1:])
    direct = [each for each in kernel.operands if each.storage is not None and rows.runs]
    is_transposing = any(
        each.strides[rows.runs[-1].axes[-1]] == 1 and each.strides[runs[-1].axes[-1]] not in (0, 1)
        for each in direct
    )
    width = usual(columns.size)
    columns.block = min(
        64 if is_transposing else total, max(next_pow2(width), 32 if kernel.is_ascend else 1)
    )
    while columns.block > 128 and -width % columns.block > width // 8:
        columns.block //= 2
    rows.block = max(min(total // columns.block, next_pow2(usual(rows.size))), 1)
    with kernel.programs(product([rows.blocks, columns.blocks])):
        starts = kernel.tile_starts([rows, columns])
        kernel.enter(rows, starts[0], "[:, None]")
        kernel.enter(columns, starts[1], "[None, :]")
        Values(kernel, "(1, 1)").store(stored(kernel))


def is_flat(operation: Operation) -> bool:
    order = sorted(
        zip(operation.result.strides, operation.sizes, strict=True), key=lambda axis: usual(axis[0])
    )
    order = [(stride, size) for stride, size in order if size != 1]
    is_dense = all(
        product([stride]) == product(size for _, size in order[:i])
        for i, (stride, _) in enumerate(order)
    )
    return is_dense and all(
        each.strides == operation.result.strides or set(each.strides) <= {0}
        for each in operation.operands
    )


def register_elementwise(
    operation: str, expression: str, stem: str = "", **more: UserValue
) -> None:
    """Registers all three forms. `more` has further fields of `Template`."""
    stem, priority = stem or operation, more.pop("priority", 0)
    own = more.pop("constraints", {})
    flat = {**own, "its tensors are dense and laid out alike": is_flat}
    whole = {
        **flat,
        f"it has a multiple of {_LARGEST_FLAT_TILE} elements": lambda op: divides(
            _LARGEST_FLAT_TILE, op.count
        ),
    }
    make = partial(Template, operation=operation, expression=expression, **more)
    register(
        make(
            id=f"{stem}.no_tail",
            name=f"{operation}, flat with no tail",
            fits=("no_tail",),
            render=partial(render_flat, masks=False),
            constraints=whole,
            priority=priority + 2,
            handles_tail=False,
        )
    )
    register(
        make(
            id=f"{stem}.flat",
            name=f"{operation}, flat",
            fits=("flat",),
            render=partial(render_flat, masks=True),
            constraints=flat,
            priority=priority + 1,
        )
    )
    register(
        make(
            id=f"{stem}.2d",
            name=f"{operation}, in rows and columns",
            fits=NESTS,
            render=render_2d,
            constraints=own,
            priority=priority,
            loop_depth=2,
        )
    )


def is_compilers_form(template: Template) -> bool:
    """Whether it gives only an expression, which the compiler fuses and writes the kernel for."""
    return getattr(template.render, "func", template.render) in (render_flat, render_2d)
