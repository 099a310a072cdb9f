"""Makes a small tensor from Python's values, by a kernel that stores them one at a time."""

import torch
import triton
import triton.language as tl

from precast.base.user_values import UserValue
from precast.capture import numbers, recording, transfers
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


@triton.jit  # type: ignore[untyped-decorator]
def precast_fill_and_table(
    filled: tl.tensor, bits: tl.tensor, count: tl.tensor, target: tl.tensor, words: tl.tuple
) -> None:
    start = tl.program_id(0).to(tl.int64) * 1024
    offsets, value = start + tl.arange(0, 1024), bits.to(filled.dtype.element_ty)
    if start + 1024 <= count:
        tl.store(filled + offsets, value)
    else:
        # The grid always ends in one block that is not full, and that block writes the table.
        tl.store(filled + offsets, value, offsets < count)
        precast_table(target, words)


def _write(target: Tensor, words: tuple[object, ...]) -> None:
    """A launch costs more than a small fill, so one kernel also does a fill just before the table.

    Both forms are recorded, because a later call that has kept the table only does the fill.
    """
    current = recording.current
    index = len(current.steps) - 1
    fill = transfers.fill_recorded_by(current.steps[index]) if current.steps else None
    precast_table[(1,)](target, words, num_warps=1)
    if fill is None:
        return
    bits, count = (Typed(each, "i64", True) for each in (fill.bits, fill.target.count))
    grid = (fill.target.count // 1024 + 1,)
    precast_fill_and_table[grid](tensor_of(fill.target), bits, count, target, words)
    current.joined_pairs[index] = current.steps.pop()
    current.stacks.pop()


def write_words(target: View, words: list[int]) -> None:
    _write(tensor_of(target), tuple(map(tl.constexpr, words)))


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
    _write(words, tuple(map(_word_of, items)))
    return tensor_of(table)
