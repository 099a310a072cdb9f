"""`x[index]` for a traced tensor. PyTorch's own code adds guards, to see if it can skip a slice."""

import functools

import torch

from precast.base.user_values import UserValue
from precast.capture import constants, numbers, recording
from precast.capture.handlers import Handler
from precast.capture.operators.views import index_with_slices
from precast.capture.tensors import Tensor, refuse_computation, tensor_of, view_of


def _index_item(item: UserValue) -> UserValue:
    if isinstance(item, list | tuple | range) or type(item).__name__ == "ndarray":
        leaves = numbers.leaves_of(item)
        if any(numbers.is_symbolic(leaf) or type(leaf) is Tensor for leaf in leaves):
            return constants.from_python(item, torch.int64)
        return torch.tensor(item, dtype=None if len(item) else torch.int64)
    is_constant = constants.is_real_tensor(item) and not item.is_cuda
    is_one_integer = is_constant and item.ndim == 0 and item.dtype not in (torch.bool, torch.uint8)
    is_other_integer = not isinstance(item, int | torch.Tensor) and hasattr(item, "__index__")
    return item.__index__() if is_one_integer or is_other_integer else item


def _index(tensor: Tensor, original: Handler, index: UserValue, *value: UserValue) -> object:
    is_list_of_items = type(index) is list and any(
        each is None or each is ... or isinstance(each, slice | list | tuple | torch.Tensor)
        for each in index
    )
    items = tuple(
        map(_index_item, index if isinstance(index, tuple) or is_list_of_items else [index])
    )
    # A bool adds a dimension, and a tensor inside `vmap` is not yet a traced one.
    if any(isinstance(item, bool) or _is_wrapped(item) for item in (*items, *value)):
        return original(tensor, items, *value)
    view, tensors = index_with_slices(view_of(tensor), items)
    if tensors and not recording.current.fuses:
        refuse_computation("indexing with a tensor, a list or a mask")
    selected = tensor_of(view)
    if not value:
        return torch.ops.aten.index(selected, tensors) if tensors else selected
    [source] = value
    if not tensors:
        return (
            selected.copy_(source) if isinstance(source, torch.Tensor) else selected.fill_(source)
        )
    if not isinstance(source, torch.Tensor):
        source = selected.new_full((), source)
    return torch.ops.aten.index_put_(selected, tensors, source)


def _is_wrapped(value: object) -> bool:
    return isinstance(value, torch.Tensor) and torch._C._functorch.is_functorch_wrapped_tensor(
        value
    )


def install() -> None:
    for name in ("__getitem__", "__setitem__"):
        setattr(Tensor, name, functools.partialmethod(_index, getattr(torch._C.TensorBase, name)))
