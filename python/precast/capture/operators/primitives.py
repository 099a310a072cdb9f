"""The few operations that every computation is reduced to. Each allocates its own result."""

import math
from collections.abc import Sequence

import torch

from precast.capture import layouts
from precast.capture.handlers import require
from precast.capture.numbers import Size, is_same
from precast.capture.operations import TypedNumber, emit
from precast.capture.operators.views import Dims, as_list
from precast.capture.tensors import Operand, Tensor, tensor_of, view_of
from precast.capture.views import View, allocate, graph_type
from precast.messages import graph
from precast.sizes.operators import Scalar

HALVES = (torch.float16, torch.bfloat16)
# For each axis of a tensor: the axis of the other side that it follows, or its coordinates.
Placement = Sequence[int | Tensor]


def wide_type(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in HALVES else dtype


def widened(tensor: Tensor) -> Tensor:
    """So that no value is rounded to a half type between the steps of one PyTorch function."""
    wide: Tensor = tensor.to(wide_type(tensor.dtype))
    return wide


def axes_of(tensor: Tensor, dims: Dims) -> list[int]:
    """With no dimensions, it gives all of them. A 0-d tensor has none."""
    given = [] if dims is None else [view_of(tensor).axis(dim) for dim in as_list(dims)]
    require(len(set(given)) == len(given), "a dimension appears more than once")
    return sorted(given) if given and tensor.ndim else list(range(tensor.ndim))


def broadcast_sizes(shapes: Sequence[Sequence[Size]]) -> list[Size]:
    result: list[Size] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if is_same(result[axis], 1):
                result[axis] = size
            elif not is_same(size, 1) and size != result[axis] and size != 1:
                require(result[axis] == 1, f"the sizes of dimension {axis} do not match")
                result[axis] = size
    return result


def spread(tensor: Tensor, sizes: Sequence[Size]) -> View:
    """Broadcasts a tensor that is known to fit these sizes."""
    view = view_of(tensor)
    added = len(sizes) - view.ndim
    strides = [
        stride if not is_same(size, 1) and size == wanted else 0
        for size, stride, wanted in zip(view.sizes, view.strides, sizes[added:], strict=True)
    ]
    return view.changed(sizes=list(sizes), strides=[0] * added + strides)


def allocate_like(dtype: torch.dtype, sizes: list[Size], models: Sequence[View]) -> View:
    """As in PyTorch, the axes are in the order of the first operand that is not broadcast."""
    for model in models:
        if all(
            is_same(n, 1) or not is_same(s, 0) for n, s in zip(sizes, model.strides, strict=True)
        ):
            return allocate(dtype, sizes, layouts.strides_in_order(sizes, model.strides))
    return allocate(dtype, sizes)


def pointwise(
    function: str,
    *operands: Operand | TypedNumber,
    dtype: torch.dtype | None = None,
    result: torch.dtype | None = None,
) -> Tensor:
    """The operands are converted to `dtype`, which by default is that of the first tensor."""
    tensors = [each for each in operands if isinstance(each, Tensor)]
    dtype = dtype or tensors[0].dtype
    sizes = broadcast_sizes([tensor.shape for tensor in tensors])
    encoded = [
        spread(each, sizes)
        if isinstance(each, Tensor)
        else each
        if isinstance(each, TypedNumber)
        else TypedNumber(each, wide_type(dtype))
        for each in operands
    ]
    made = allocate_like(result or dtype, sizes, [e for e in encoded if isinstance(e, View)])
    emit(graph.Pointwise(function, graph_type(dtype)), made, encoded)
    return tensor_of(made)


def bitcast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return pointwise("bitcast", tensor, result=dtype)


def iota(size: Size, axis: int = 0, rank: int = 1) -> Tensor:
    """The positions along one axis, in a tensor whose other sizes are 1."""
    made = allocate(torch.int64, [size if each == axis % rank else 1 for each in range(rank)])
    emit(graph.Iota(axis % rank), made)
    return tensor_of(made)


def reduce(
    reduction: str,
    tensor: Tensor,
    axes: list[int],
    keepdim: bool = True,
    dtype: torch.dtype | None = None,
    keeps_nan: bool = True,
) -> Tensor:
    view = view_of(tensor)
    made = allocate(dtype or view.dtype, [1 if a in axes else n for a, n in enumerate(view.sizes)])
    count = math.prod(view.sizes[axis] for axis in axes)
    if is_same(count, 0) or (is_same(count, 1) and reduction.startswith("arg")):
        tensor_of(made).fill_(int(reduction == "prod"))
    elif is_same(count, 1):
        is_float_sum = reduction == "sum" and tensor.is_floating_point()
        tensor_of(made).copy_(tensor + 0.0 if is_float_sum else tensor)  # a sum is never -0
    else:
        emit(graph.Reduce(reduction, axes, keeps_nan), made, [view])
    return tensor_of(
        made if keepdim else made.with_axes([a for a in range(view.ndim) if a not in axes])
    )


def scan(function: str, tensor: Tensor, dim: Size) -> Tensor:
    view = view_of(tensor)
    axis, made = view.axis(dim), allocate(view.dtype, view.sizes)
    if view.ndim == 0 or is_same(view.sizes[axis], 1):
        tensor_of(made).copy_(tensor)
    else:
        emit(graph.Scan(function, axis), made, [view])
    return tensor_of(made)


def _placed(view: View, placement: Placement, sizes: Sequence[Size]) -> tuple[View, list[View]]:
    """Returns the view with the given sizes and then its indexed axes, and their coordinates."""
    strides: list[Size] = [0] * len(sizes)
    indexed = [axis for axis, place in enumerate(placement) if isinstance(place, Tensor)]
    for place, stride in zip(placement, view.strides, strict=True):
        if not isinstance(place, Tensor):
            strides[place] += stride
    last = view.with_axes(indexed)
    placed = view.changed(sizes=[*sizes, *last.sizes], strides=[*strides, *last.strides])
    return placed, [spread(place, sizes) for place in placement if isinstance(place, Tensor)]


def gather(
    source: Tensor,
    placement: Placement,
    sizes: Sequence[Size],
    other: Scalar | None = None,
    order: Sequence[Size] | None = None,
) -> Tensor:
    """A coordinate outside the source gives `other`, which by default is NaN or 0.

    An axis that the source follows must not be longer in the result. `order` has strides whose
    order the result's axes take.
    """
    if source.dtype.is_floating_point and source.dtype.itemsize == 1:
        filler = torch.tensor(math.nan if other is None else other).to(source.dtype)
        bits = filler.view(torch.int8).item()
        found: Tensor = gather(source.view(torch.int8), placement, sizes, bits, order)
        return found.view(source.dtype)  # type: ignore[no-any-return]
    if other is None:
        other = math.nan if source.dtype.is_floating_point else 0
    view, coordinates = _placed(view_of(source), placement, sizes)
    made = allocate(
        view.dtype, list(sizes), layouts.strides_in_order(sizes, order) if order else None
    )
    operands = [view, TypedNumber(other, view.dtype), *coordinates]
    emit(graph.Gather(len(coordinates)), made, operands)  # type: ignore[arg-type]
    return tensor_of(made)


def along(tensor: Tensor, axis: int, coordinates: Tensor, other: Scalar | None = None) -> Tensor:
    """Gathers along one axis. The coordinates have the tensor's rank, and broadcast elsewhere."""
    sizes = [coordinates.shape[a] if a == axis else n for a, n in enumerate(tensor.shape)]
    placement = [coordinates if a == axis else a for a in range(tensor.ndim)]
    return gather(tensor, placement, sizes, other, tensor.stride())


def scatter(target: Tensor, placement: Placement, values: Tensor, update: str = "store") -> None:
    """An axis that the target follows must not be longer in `values`."""
    view = view_of(target)
    view.check_writable("this assignment")
    if view.dtype.is_floating_point and view.itemsize == 1:
        return scatter(target.view(torch.int8), placement, values.view(torch.int8), update)

    def apart(tensor: Tensor) -> Tensor:
        return tensor.clone() if view_of(tensor).memory is view.memory else tensor

    placement = [apart(place) if isinstance(place, Tensor) else place for place in placement]
    placed, coordinates = _placed(view, placement, values.shape)
    return emit(graph.Scatter(update), placed, [view_of(apart(values)), *coordinates])
