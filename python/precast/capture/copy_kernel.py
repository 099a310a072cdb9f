"""The one kernel of Precast's own. It serves every copy and fill that the driver cannot do."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def precast_strided_copy(
    target: tl.tensor,
    source: tl.tensor,
    sizes: tl.tuple,
    target_strides: tl.tuple,
    source_strides: tl.tuple,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    """Axes run from the innermost. With no `source_strides`, `source` is a number to fill with."""
    # A tile is part of the innermost axis in several rows, so dividing is done once for each row.
    tiles_across = (sizes[0] + WIDTH - 1) // WIDTH
    tile = tl.program_id(0).to(tl.int64)
    columns = tile % tiles_across * WIDTH + tl.arange(0, WIDTH)
    rest = tile // tiles_across * ROWS + tl.arange(0, ROWS)
    target_rows = tl.zeros([ROWS], tl.int64)
    source_rows = tl.zeros([ROWS], tl.int64)
    for axis in tl.static_range(1, len(sizes)):
        target_rows += rest % sizes[axis] * target_strides[axis]
        if source_strides is not None:
            source_rows += rest % sizes[axis] * source_strides[axis]
        rest //= sizes[axis]
    mask = (rest == 0)[:, None] & (columns < sizes[0])[None, :]

    if source_strides is None:
        values = tl.full([ROWS, WIDTH], source, source.dtype)
    else:
        values = tl.load(source + source_rows[:, None] + columns[None, :] * source_strides[0], mask)
    element: tl.constexpr = target.dtype.element_ty
    if element == tl.int1:
        values = values != 0
    elif values.dtype != element and element.is_floating() and element != tl.float64:
        values = values.to(tl.float32)  # as PyTorch does, on the way to a narrower float
    places = target + target_rows[:, None] + columns[None, :] * target_strides[0]
    tl.store(places, values.to(element), mask)
