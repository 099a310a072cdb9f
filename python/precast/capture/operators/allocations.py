"""The operators that allocate, fill and copy."""

import math
from collections.abc import Sequence
from functools import partial

import torch

from precast.base.user_values import UserValue
from precast.capture import layouts, numbers, recording
from precast.capture.handlers import BASIC, basic, require
from precast.capture.numbers import Size, is_same
from precast.capture.operators.views import Dims, as_list, try_view, with_sizes
from precast.capture.tensors import (
    Operand,
    Tensor,
    become,
    refuse_computation,
    refuse_reading,
    tensor_of,
    view_of,
)
from precast.capture.transfers import copy, fill
from precast.capture.views import View, allocate, memory_order


def is_host(device: torch.device | str | int | None) -> bool:
    return device is not None and torch.device(device).type != "cuda"


def make(
    sizes: Sequence[Size],
    default_dtype: torch.dtype,
    value: Operand | None = None,
    strides: Sequence[Size] | None = None,
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    memory_format: torch.memory_format | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    is_plain = not pin_memory and layout in (None, torch.strided)
    if is_host(device) and is_plain and recording.current.fuses:
        # It is a constant, as is any tensor that the function makes on the host.
        fixed, number = numbers.pinned(list(sizes)), numbers.pinned(0 if value is None else value)
        made: Tensor = torch.full(fixed, number, dtype=dtype or default_dtype, device=device)
        return made
    if is_host(device) or not is_plain:
        recording.refuse(
            "makes a tensor on the host, or with a sparse layout",
            "only plain tensors on the GPU can be allocated",
        )
    if strides is None or memory_format not in (None, torch.preserve_format):
        strides = layouts.dense_strides(sizes, memory_order(len(sizes), memory_format))
    tensor = tensor_of(allocate(dtype or default_dtype, list(sizes), list(strides)))
    return tensor if value is None else _fill(tensor, value)


def _fresh(value: Operand | None, sizes: Sequence[Size], **options: UserValue) -> Tensor:
    return make(sizes, torch.get_default_dtype(), value, **options)


def _new(
    value: Operand | None, like: Tensor, sizes: Sequence[Size], **options: UserValue
) -> Tensor:
    return make(sizes, like.dtype, value, **options)


def like(value: Operand | None, tensor: Tensor, **options: UserValue) -> Tensor:
    view = view_of(tensor)
    strides = None
    if options.get("memory_format") in (None, torch.preserve_format):
        is_free = recording.current.fuses and not layouts.is_plainly_dense(view.sizes, view.strides)
        strides = (layouts.strides_in_order if is_free else layouts.strides_like)(
            view.sizes, view.strides
        )
    return make(view.sizes, view.dtype, value, strides, **options)


for _name, _value in {"empty": None, "zeros": 0, "ones": 1}.items():
    BASIC[_name] = partial(_fresh, _value)
    BASIC[f"new_{_name}"] = partial(_new, _value)
    BASIC[f"{_name}_like"] = partial(like, _value)


@basic("full")
def _full(sizes: Sequence[Size], value: Operand, **options: UserValue) -> Tensor:
    dtype = torch.int64 if isinstance(value, int) else torch.get_default_dtype()
    return make(sizes, torch.bool if isinstance(value, bool) else dtype, value, **options)


@basic("scalar_tensor")
def _scalar_tensor(value: Operand, **options: UserValue) -> Tensor:
    return _fresh(value, [], **options)


@basic("new_full")
def _new_full(
    tensor: Tensor, sizes: Sequence[Size], value: Operand, **options: UserValue
) -> Tensor:
    return _new(value, tensor, sizes, **options)


@basic("full_like")
def _full_like(tensor: Tensor, value: Operand, **options: UserValue) -> Tensor:
    return like(value, tensor, **options)


@basic("empty_strided")
def _empty_strided(sizes: Sequence[Size], strides: Sequence[Size], **options: UserValue) -> Tensor:
    return make(sizes, torch.get_default_dtype(), None, strides, **options)


@basic("new_empty_strided")
def _new_empty_strided(
    tensor: Tensor, sizes: Sequence[Size], strides: Sequence[Size], **options: UserValue
) -> Tensor:
    return make(sizes, tensor.dtype, None, strides, **options)


@basic("fill_")
def _fill(tensor: Tensor, value: Operand) -> Tensor:
    if isinstance(value, Tensor):
        copy(view_of(tensor), view_of(value))
    else:
        fill(view_of(tensor), value)
    return tensor


@basic("zero_")
def _zero(tensor: Tensor) -> Tensor:
    return _fill(tensor, 0)


@basic("copy_", "prims.copy_to")
def _copy(tensor: Tensor, source: Operand, non_blocking: bool = False) -> Tensor:
    return _fill(tensor, source)


@basic("clone")
def clone(tensor: Tensor, memory_format: torch.memory_format | None = None) -> Tensor:
    return like(tensor, tensor, memory_format=memory_format)


@basic("copy.default")
def _copy_like(tensor: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    return _fill(like(None, tensor), source)


@basic("contiguous")
def _contiguous(
    tensor: Tensor, memory_format: torch.memory_format = torch.contiguous_format
) -> Tensor:
    return tensor if tensor.is_contiguous(memory_format) else clone(tensor, memory_format)


@basic("reshape")
def reshape(tensor: Tensor, wanted: Sequence[Size]) -> Tensor:
    sizes, found = try_view(view_of(tensor), wanted)
    return tensor_of(found or with_sizes(view_of(clone(tensor, torch.contiguous_format)), sizes))


@basic("flatten.using_ints")
def _flatten(tensor: Tensor, start_dim: Size = 0, end_dim: Size = -1) -> Tensor:
    view = view_of(tensor)
    start, end, sizes = view.axis(start_dim), view.axis(end_dim) + 1, view.sizes
    require(start < end, "flatten's start_dim cannot come after its end_dim")
    if sizes and end - start == 1:
        return tensor
    return reshape(tensor, [*sizes[:start], math.prod(sizes[start:end]), *sizes[end:]])


@basic("ravel")
def _ravel(tensor: Tensor) -> Tensor:
    return reshape(_contiguous(tensor), [tensor.numel()])


@basic("to", "type_as", "prims.convert_element_type")
def convert(
    tensor: Tensor,
    *arguments: object,
    memory_format: torch.memory_format | None = None,
    **options: UserValue,
) -> Tensor:
    """Serves every overload of `to`. Their flags are `non_blocking` and then `copy`."""
    dtype = tensor.dtype
    for argument in (*arguments, options.get("dtype"), options.get("device")):
        if isinstance(argument, torch.Tensor | torch.dtype):
            dtype = getattr(argument, "dtype", argument)
        elif isinstance(argument, torch.device) and is_host(argument):
            refuse_reading("moving a tensor to the host")
        elif isinstance(argument, torch.memory_format):
            memory_format = argument
    if options.get("layout") not in (None, torch.strided):
        refuse_computation()
    must_copy = options.get("copy") or [a for a in arguments if isinstance(a, bool)][1:] == [True]
    is_laid_out = memory_format in (None, torch.preserve_format) or tensor.is_contiguous(
        memory_format
    )
    if dtype == tensor.dtype and is_laid_out and not must_copy:
        return tensor
    return like(tensor, tensor, dtype=dtype, memory_format=memory_format)


@basic("_to_copy")
def _to_copy(tensor: Tensor, **options: UserValue) -> Tensor:
    return convert(tensor, copy=True, **options)


@basic("sum.default", "sum.dim_IntList")
def _sum_of_one_term(
    tensor: Tensor, dims: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    """Allows a sum over axes of size 1, such as a single partial result. That is only a copy."""
    view: View = view_of(tensor)
    axes = list(range(view.ndim)) if dims is None else [view.axis(dim) for dim in as_list(dims)]
    if not (axes and view.dtype.is_floating_point and all(is_same(view.sizes[a], 1) for a in axes)):
        refuse_computation("sum")
    kept = view if keepdim else view.with_axes([a for a in range(view.ndim) if a not in axes])
    return convert(tensor_of(kept), dtype=dtype, memory_format=torch.contiguous_format, copy=True)


@basic("empty_permuted")
def _empty_permuted(sizes: Sequence[Size], order: Sequence[int], **options: UserValue) -> Tensor:
    return _empty_strided(sizes, layouts.dense_strides(sizes, order[::-1]), **options)


@basic("resize_")
def _resize(
    tensor: Tensor, sizes: Sequence[Size], memory_format: torch.memory_format | None = None
) -> UserValue:
    """A storage cannot grow, because other views of it would not follow."""
    view = view_of(tensor)
    strides = layouts.dense_strides(sizes, memory_order(len(sizes), memory_format))
    if list(sizes) == view.sizes and memory_format is None:
        return tensor
    if view.count == 0:
        return become(tensor, allocate(view.dtype, list(sizes), strides))
    if not (view.is_contiguous() and math.prod(sizes) <= view.count):
        return NotImplemented
    return become(tensor, view.changed(sizes=list(sizes), strides=strides))


BASIC["resize_as_"] = lambda tensor, other, **options: _resize(tensor, other.shape, **options)
