"""The operations that may give a tensor memory of its own."""

import math
from collections.abc import Sequence
from functools import partial

import torch

from precast.base.user_values import UserValue
from precast.capture import layouts, recording
from precast.capture.numbers import Size, is_same
from precast.capture.tensors import (
    OPERATIONS,
    Dims,
    Operand,
    Tensor,
    is_contiguous,
    memory_order,
    operation,
    refuse_computation,
    refuse_reading,
)
from precast.capture.transfers import allocate, copy, fill
from precast.capture.views import sizes_from, try_view, view

_FILLS = {"empty": None, "zeros": 0, "ones": 1}
# The functions that make a tensor without being given one.
FACTORIES = [*_FILLS, "full", "empty_strided"]


def is_host(device: torch.device | str | int | None) -> bool:
    return device is not None and torch.device(device).type != "cuda"


def _make(
    sizes: list[Size],
    default_dtype: torch.dtype,
    value: Operand | None = None,
    strides: list[Size] | None = None,
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | str | int | None = None,
    memory_format: torch.memory_format | None = None,
    layout: torch.layout | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    out: object = None,
) -> Tensor:
    if is_host(device) or pin_memory or out is not None or layout not in (None, torch.strided):
        recording.refuse(
            "makes a tensor on the host, with `out`, or with a sparse layout",
            "only plain tensors on the GPU can be allocated",
        )
    if strides is None or memory_format not in (None, torch.preserve_format):
        strides = layouts.dense_strides(sizes, memory_order(len(sizes), memory_format))
    plain: dict[object, torch.dtype] = {float: torch.float64, int: torch.int64, bool: torch.bool}
    tensor = allocate(plain.get(dtype, dtype or default_dtype), sizes, strides)
    return tensor if value is None else fill(tensor, value)


def _fresh(
    value: Operand | None,
    *arguments: Size | Sequence[Size],
    size: Sequence[Size] | None = None,
    **options: UserValue,
) -> Tensor:
    return _make(sizes_from(arguments or (size,)), torch.get_default_dtype(), value, **options)


def _new(
    value: Operand | None,
    tensor: Tensor,
    *arguments: Size | Sequence[Size],
    size: Sequence[Size] | None = None,
    **options: UserValue,
) -> Tensor:
    return _make(sizes_from(arguments or (size,)), tensor.dtype, value, **options)


def _like(value: Operand | None, tensor: Tensor, **options: UserValue) -> Tensor:
    keeps_order = options.get("memory_format") in (None, torch.preserve_format)
    strides = layouts.strides_like(tensor.sizes, tensor.strides) if keeps_order else None
    return _make(list(tensor.sizes), tensor.dtype, value, strides, **options)


for _name, _value in _FILLS.items():
    OPERATIONS[_name] = partial(_fresh, _value)
    OPERATIONS[f"new_{_name}"] = partial(_new, _value)
    OPERATIONS[f"{_name}_like"] = partial(_like, _value)


@operation("full")
def _full(size: Sequence[Size], fill_value: Operand, **options: UserValue) -> Tensor:
    dtype = torch.int64 if isinstance(fill_value, int) else torch.get_default_dtype()
    dtype = torch.bool if isinstance(fill_value, bool) else dtype
    return _make(sizes_from([size]), dtype, fill_value, **options)


@operation("new_full")
def _new_full(
    tensor: Tensor, size: Sequence[Size], fill_value: Operand, **options: UserValue
) -> Tensor:
    return _new(fill_value, tensor, size, **options)


@operation("full_like")
def _full_like(tensor: Tensor, fill_value: Operand, **options: UserValue) -> Tensor:
    return _like(fill_value, tensor, **options)


@operation("empty_strided")
def _empty_strided(size: Sequence[Size], stride: Sequence[Size], **options: UserValue) -> Tensor:
    dtype = torch.get_default_dtype()
    return _make(sizes_from([size]), dtype, None, sizes_from([stride]), **options)


@operation("new_empty_strided")
def _new_empty_strided(
    tensor: Tensor, size: Sequence[Size], stride: Sequence[Size], **options: UserValue
) -> Tensor:
    return _make(sizes_from([size]), tensor.dtype, None, sizes_from([stride]), **options)


@operation("clone")
def clone(tensor: Tensor, memory_format: torch.memory_format | None = None) -> Tensor:
    return copy(_like(None, tensor, memory_format=memory_format), tensor)


@operation("contiguous")
def _contiguous(
    tensor: Tensor, memory_format: torch.memory_format = torch.contiguous_format
) -> Tensor:
    return tensor if is_contiguous(tensor, memory_format) else clone(tensor, memory_format)


@operation("reshape")
def _reshape(
    tensor: Tensor, *arguments: Size | Sequence[Size], shape: Sequence[Size] | None = None
) -> Tensor:
    sizes, found = try_view(tensor, sizes_from(arguments or (shape,)))
    return view(clone(tensor, torch.contiguous_format), sizes) if found is None else found


@operation("flatten")
def _flatten(tensor: Tensor, start_dim: Size = 0, end_dim: Size = -1) -> Tensor:
    start, end, sizes = tensor.axis(start_dim), tensor.axis(end_dim) + 1, tensor.sizes
    if sizes and end - start == 1:
        return tensor
    return _reshape(tensor, [*sizes[:start], math.prod(sizes[start:end]), *sizes[end:]])


@operation("to", "type_as", "cuda")
def _to(
    tensor: Tensor,
    *arguments: object,
    memory_format: torch.memory_format | None = None,
    **options: UserValue,
) -> Tensor:
    dtype = tensor.dtype
    for argument in (*arguments, options.get("dtype"), options.get("device")):
        if isinstance(argument, torch.Tensor | torch.dtype):
            dtype = getattr(argument, "dtype", argument)
        elif isinstance(argument, str | torch.device) and is_host(argument):
            refuse_reading("moving a tensor to the host")
    is_laid_out = memory_format in (None, torch.preserve_format) or is_contiguous(
        tensor, memory_format
    )
    if dtype == tensor.dtype and is_laid_out and not options.get("copy"):
        return tensor
    return copy(_like(None, tensor, dtype=dtype, memory_format=memory_format), tensor)


@operation("sum")
def _sum(
    tensor: Tensor, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    """Allows a sum over axes of size 1, such as a single partial result. That is only a copy."""
    axes = sizes_from([range(tensor.ndim) if dim is None else dim])
    if not (axes and tensor.is_floating_point() and all(is_same(tensor.size(a), 1) for a in axes)):
        refuse_computation("sum")
    kept = tensor if keepdim else tensor.squeeze(axes)
    return _to(kept, dtype=dtype, memory_format=torch.contiguous_format, copy=True)


for _name in ("bfloat16", "half", "float", "double", "short", "int", "long", "bool"):
    OPERATIONS[_name] = partial(_to, dtype=getattr(torch, _name))
OPERATIONS["reshape_as"] = lambda tensor, other: _reshape(tensor, other.shape)
OPERATIONS["ravel"] = lambda tensor: view(_contiguous(tensor), [math.prod(tensor.sizes)])
