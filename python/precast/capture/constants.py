"""Turns a tensor that has real data into one that the library makes in each call."""

from collections.abc import Sequence

import torch

from precast.base.user_values import UserValue
from precast.capture import numbers, recording, tables
from precast.capture.operations import emit
from precast.capture.operators.views import reinterpreted
from precast.capture.tensors import DEVICE, Tensor, refuse_computation, tensor_of
from precast.capture.views import allocate
from precast.messages import graph

MOST_BYTES = 16 << 10
# The ids of a module's parameters and buffers that `weights` does not list.
unlisted_weights: set[int] = set()
# By id, a module's other tensors. They are on the host, but user code takes them to be on the GPU.
module_constants: dict[int, torch.Tensor] = {}


def count_as_on_gpu(tensor: torch.Tensor) -> torch.Tensor:
    return module_constants.setdefault(id(tensor), tensor)


def with_module_constants_traced(value: UserValue) -> UserValue:
    if type(value) in (list, tuple):
        return type(value)(map(with_module_constants_traced, value))
    return traced(value) if id(value) in module_constants else value


def is_real_tensor(value: object) -> bool:
    return isinstance(value, torch.Tensor) and type(value) is not Tensor


def _from_table(tensor: torch.Tensor) -> Tensor:
    if tensor.nbytes > MOST_BYTES:
        recording.refuse(
            f"computes with a constant of {tensor.nbytes} bytes, and the limit is {MOST_BYTES}",
            "list it in `signature` or `weights`, or compute it on the GPU",
        )
    data = tensor.contiguous().flatten().view(torch.uint8)
    words = torch.nn.functional.pad(data, (0, -len(data) % 8)).view(torch.int64).tolist()
    table = allocate(torch.int64, [len(words)])
    if recording.current.fuses:
        emit(graph.Table(words), table)
    else:
        tables.write_words(table, words)
    elements = tensor_of(reinterpreted(table, tensor.dtype))
    shaped: Tensor = elements[: tensor.numel()].view(tensor.shape)
    return shaped


def traced(value: UserValue) -> UserValue:
    """Any value other than a real tensor stays as it is."""
    if type(value) in (list, tuple):
        return type(value)(map(traced, value))
    if not is_real_tensor(value):
        return value
    if value.is_meta or isinstance(value, torch.nn.Parameter) or id(value) in unlisted_weights:
        recording.refuse(
            "computes with a tensor that is neither an input nor a weight",
            "list it in `signature`, or in `weights` if it belongs to the module",
        )
    if value.is_complex() or value.layout != torch.strided:
        refuse_computation()
    if value.numel() == 0:
        return torch.empty(value.shape, dtype=value.dtype, device=DEVICE)
    value = value.detach()
    elements = value.flatten()
    bits = elements.contiguous().view(torch.uint8).view(value.numel(), -1)
    if bool((bits == bits[0]).all()):
        return torch.full(value.shape, elements[0].item(), dtype=value.dtype, device=DEVICE)
    is_count = value.dtype == torch.int64 and torch.equal(elements, torch.arange(len(elements)))
    if is_count and recording.current.fuses:
        return torch.arange(len(elements), device=DEVICE).view(value.shape)
    return _from_table(value)


def _positions_of_masks(indices: Sequence[UserValue]) -> list[UserValue]:
    """A constant mask selects a known number of elements."""
    result: list[UserValue] = []
    for index in indices:
        is_mask = is_real_tensor(index) and index.dtype in (torch.bool, torch.uint8)
        result += index.nonzero().unbind(1) if is_mask and not index.is_meta else [index]
    return result


def bring_in(operator: torch._ops.OpOverload, arguments: Sequence[UserValue]) -> list[UserValue]:
    """Returns the operator's arguments, with a traced tensor for each real one."""
    result = []
    for formal, value in zip(operator._schema.arguments, arguments, strict=False):
        is_written = formal.alias_info is not None and formal.alias_info.is_write
        if is_written and any(map(is_real_tensor, numbers.leaves_of(value))):
            recording.refuse(
                "writes to a tensor that is neither an input nor allocated by the function",
                "allocate it on the GPU, or declare it as a `mut` input",
            )
        if formal.name == "indices" and isinstance(value, list):
            value = _positions_of_masks(value)
        is_value = formal.name in ("value", "src") and is_real_tensor(value) and value.ndim == 0
        keeps_number = is_value and operator.__name__.startswith(("fill_", "copy_"))
        result.append(value.item() if keeps_number and not value.is_meta else traced(value))
    return result


def from_python(data: UserValue, dtype: torch.dtype | None) -> UserValue:
    """For `torch.tensor(data, device="cuda")`. The data may hold sizes and 0-d tensors."""

    def example_of(item: UserValue) -> UserValue:
        if isinstance(item, list | tuple):
            return [example_of(each) for each in item]
        return torch.zeros((), dtype=item.dtype) if type(item) is Tensor else numbers.value_of(item)

    example = torch.tensor(example_of(data), dtype=dtype, device="cpu")
    leaves = numbers.leaves_of(data)
    if not any(numbers.is_symbolic(leaf) or type(leaf) is Tensor for leaf in leaves):
        return traced(example)
    result = torch.empty(example.shape, dtype=example.dtype, device=DEVICE)
    for position, leaf in enumerate(leaves):
        result.view(-1).select(0, position).fill_(leaf)
    return result
