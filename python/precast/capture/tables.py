"""Makes a small tensor from Python's values, by a kernel that stores them one at a time."""

import torch
import triton
import triton.language as tl

from precast.base.user_values import UserValue
from precast.capture import numbers, recording
from precast.capture.addresses import TracedAddress
from precast.capture.arguments import Typed
from precast.capture.tensors import Tensor, tensor_of
from precast.capture.views import View, allocate

_MOST_POINTERS = 256  # a kernel's parameters have 4 KiB in all


@triton.jit  # type: ignore[untyped-decorator]
def precast_table(target: tl.tensor, words: tl.tuple) -> None:
    for index in tl.static_range(len(words)):
        word = words[index]
        tl.store(target + index, tl.cast(word, tl.int64))


def write_words(target: View, words: list[int]) -> None:
    precast_table[(1,)](tensor_of(target), tuple(map(tl.constexpr, words)), num_warps=1)


def has_addresses(data: object) -> bool:
    return any(type(leaf) is TracedAddress for leaf in numbers.leaves_of(data))


def _word_of(item: UserValue) -> object:
    if type(item) is not TracedAddress:
        return Typed(item, "i64", True) if numbers.is_symbolic(item) else tl.constexpr(item)
    item.memory.entry.is_in_table = True
    return tensor_of(View(item.memory, torch.uint8, [], [], item.offset))


def table_of_pointers(data: UserValue, dtype: torch.dtype | None) -> Tensor:
    """It is on the GPU from the start, because moving it there is all that can be done with it."""

    def zeros_like(item: object) -> object:
        return list(map(zeros_like, item)) if isinstance(item, list | tuple) else 0

    items, dtype = numbers.leaves_of(data), dtype or torch.int64
    if dtype not in (torch.int64, torch.uint64) or len(items) > _MOST_POINTERS:
        recording.refuse(
            f"makes a table of {len(items)} pointers of {dtype}",
            f"it can have up to {_MOST_POINTERS}, of torch.int64 or torch.uint64",
        )
    table = allocate(dtype, list(torch.tensor(zeros_like(data), device="cpu").shape))
    words = tensor_of(table.changed(dtype=torch.int64))
    precast_table[(1,)](words, tuple(map(_word_of, items)), num_warps=1)
    return tensor_of(table)
