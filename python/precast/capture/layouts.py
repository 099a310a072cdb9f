"""Computes sizes and strides as PyTorch does, with as few guards as possible."""

import math
from collections.abc import Sequence

from precast.capture.conditions import Truth, all_of, any_of
from precast.capture.numbers import Size, bounds_of, compare, is_same, min_or_max, value_of

Sizes = Sequence[Size]


def dense_strides(sizes: Sizes, order: Sequence[int] | None = None) -> list[Size]:
    """`order` lists the axes from the innermost. The default is row-major."""
    strides: list[Size] = [0] * len(sizes)
    step: Size = 1
    for axis in reversed(range(len(sizes))) if order is None else order:
        strides[axis] = step
        step = step * min_or_max("max", sizes[axis], 1)
    return strides


def have_same_strides(sizes: Sizes, first: Sizes, second: Sizes) -> Truth:
    """The stride of an axis of size 1 does not count."""
    return all_of(
        any_of([compare("==", size, 1), compare("==", a, b)])
        for size, a, b in zip(sizes, first, second, strict=True)
    )


def is_contiguous(sizes: Sizes, strides: Sizes) -> Truth:
    if have_same_strides(sizes, strides, dense_strides(sizes)) is True:
        return True
    products = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    if have_same_strides(sizes, strides, products) is True:
        return True
    return any_of([compare("==", math.prod(sizes), 0), have_same_strides(sizes, strides, products)])


def is_plainly_dense(sizes: Sizes, strides: Sizes) -> bool:
    """Whether, for every call, it is a row-major tensor with its axes in some order."""
    axes = [axis for axis, size in enumerate(sizes) if not is_same(size, 1)]
    step: Size = 1
    while axes:
        axis = next((axis for axis in axes if is_same(strides[axis], step)), None)
        if axis is None:
            return False
        axes.remove(axis)
        step = step * min_or_max("max", sizes[axis], 1)
    return True


def _is_inside(sizes: Sizes, strides: Sizes, a: int, b: int) -> bool | None:
    """Whether axis `a` lies inside axis `b` in memory. None if their layout does not tell."""
    if strides[a] == 0 or strides[b] == 0:
        return None
    if strides[a] != strides[b]:
        return bool(strides[a] < strides[b])
    return False if sizes[a] > sizes[b] else None


def strides_like(sizes: Sizes, strides: Sizes) -> list[Size]:
    """For `empty_like` and `clone`: dense, with the axes in the same order in memory."""
    if is_plainly_dense(sizes, strides) or is_contiguous(sizes, strides):
        return list(strides)
    order = list(reversed(range(len(sizes))))
    for position in range(1, len(order)):
        moving = position
        for earlier in reversed(range(position)):
            is_inside = _is_inside(sizes, strides, order[earlier], order[moving])
            if is_inside:
                break
            if is_inside is False:
                order[earlier], order[moving] = order[moving], order[earlier]
                moving = earlier
    dense = dense_strides(sizes, order)
    return list(strides) if have_same_strides(sizes, strides, dense) else dense


def strides_in_order(sizes: Sizes, strides: Sizes) -> list[Size]:
    """As `strides_like`, but with no guard. It takes the order that the largest sizes give."""
    placed = [a for a in range(len(sizes)) if not (is_same(strides[a], 0) or is_same(sizes[a], 1))]
    by_stride = iter(sorted(placed, key=lambda axis: -bounds_of(strides[axis])[1]))
    order = [next(by_stride) if axis in placed else axis for axis in range(len(sizes))]
    return dense_strides(sizes, order[::-1])


def infer_sizes(wanted: Sizes, count: Size) -> list[Size]:
    """Fills in a -1, and checks the number of elements."""
    sizes = list(wanted)
    open_axes = [axis for axis, size in enumerate(sizes) if size == -1]
    known = math.prod(size for axis, size in enumerate(sizes) if axis not in open_axes)
    if len(open_axes) == 1 and known > 0 and count % known == 0:
        sizes[open_axes[0]] = count // known
    elif open_axes or any(size < 0 for size in sizes) or known != count:
        shown = [value_of(size) for size in wanted]
        raise RuntimeError(f"shape '{shown}' is invalid for input of size {value_of(count)}")
    return sizes


def view_strides(sizes: Sizes, strides: Sizes, wanted: Sizes) -> list[Size] | None:
    """The strides that view the same memory with the `wanted` sizes, or None if there are none."""
    if all(map(is_same, strides, dense_strides(sizes))):
        return dense_strides(wanted)
    if math.prod(sizes) == 0:
        is_unchanged = len(sizes) == len(wanted) and list(sizes) == list(wanted)
        return list(strides) if is_unchanged else dense_strides(wanted)
    # Axes that step evenly through memory form a run, and no new axis may straddle two runs.
    result: list[Size] = []
    pending = list(wanted)
    unit, length = strides[-1], 1
    for axis in reversed(range(len(sizes))):
        length = length * sizes[axis]
        if axis > 0 and any_of(
            [compare("==", sizes[axis - 1], 1), compare("==", strides[axis - 1], length * unit)]
        ):
            continue
        covered: Size = 1
        while pending and any_of([compare("<", covered, length), compare("==", pending[-1], 1)]):
            result.append(covered * unit)
            covered = covered * pending.pop()
        if covered != length:
            return None
        unit, length = strides[axis - 1], 1
    return None if pending else result[::-1]


def broadcast_strides(sizes: Sizes, strides: Sizes, wanted: Sizes) -> list[Size]:
    """For `expand`. A -1 in `wanted` has been filled in."""
    added = len(wanted) - len(sizes)
    if added < 0:
        raise RuntimeError(f"cannot expand {len(sizes)} dimensions to {len(wanted)}")
    result: list[Size] = []
    for axis in reversed(range(len(wanted))):
        if axis >= added:
            size, stride = sizes[axis - added], strides[axis - added]
        else:
            size, stride = 1, wanted[axis + 1] * result[-1] if result else 0
        if size != wanted[axis]:
            if size != 1:
                raise RuntimeError(
                    f"the expanded size of the tensor ({value_of(wanted[axis])}) must match the "
                    f"existing size ({value_of(size)}) at dimension {axis}"
                )
            stride = 0
        result.append(stride)
    return result[::-1]


def reach_of(sizes: Sizes, strides: Sizes) -> Size:
    """The number of storage elements from the tensor's first element to its last."""
    if is_plainly_dense(sizes, strides):
        return math.prod(sizes)
    if math.prod(sizes) == 0:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
