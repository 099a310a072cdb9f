"""What runs in place of the compiled operators that vLLM's mixture of experts calls."""

import torch
import triton
import triton.language as tl


def silu_and_mul(result: torch.Tensor, input: torch.Tensor) -> None:
    gate, up = input.chunk(2, dim=-1)
    result.copy_(torch.nn.functional.silu(gate) * up)


def moe_sum(input: torch.Tensor, output: torch.Tensor) -> None:
    output.copy_(input.sum(1))


@triton.jit
def sort_by_expert(
    topk_ids,
    sorted_token_ids,
    experts_ids,
    num_tokens_post_pad,
    tokens,
    top,
    num_experts,
    block_size,
    slots,
    blocks,
    STEP: tl.constexpr,
):
    """Lists each expert's tokens, padded to whole blocks. Each program writes one expert's list."""
    expert, count, lanes = tl.program_id(0), tokens * top, tl.arange(0, STEP)
    start = 0
    for earlier in range(expert):
        taken = 0
        for first in range(0, count, STEP):
            ids = tl.load(topk_ids + first + lanes, first + lanes < count, -1)
            taken += tl.sum((ids == earlier).to(tl.int32))
        start += tl.cdiv(taken, block_size) * block_size

    end = start
    for first in range(0, count, STEP):
        is_ours = tl.load(topk_ids + first + lanes, first + lanes < count, -1) == expert
        places = end + tl.cumsum(is_ours.to(tl.int32), 0) - 1
        tl.store(sorted_token_ids + places, first + lanes, is_ours)
        end += tl.sum(is_ours.to(tl.int32))

    padded = tl.cdiv(end, block_size) * block_size
    is_last = expert == num_experts - 1
    last_slot = slots if is_last else padded
    for first in range(end, last_slot, STEP):
        tl.store(sorted_token_ids + first + lanes, count, first + lanes < last_slot)
    last_block = blocks if is_last else padded // block_size
    for first in range(start // block_size, last_block, STEP):
        owner = tl.where((first + lanes) * block_size < padded, expert, -1)
        tl.store(experts_ids + first + lanes, owner, first + lanes < last_block)
    if is_last:
        tl.store(num_tokens_post_pad, padded)
