"""Three ways to find the first N positions in a stable, ascending sort of a row of K integers.

Each packs a 32-bit key with its position into 64 bits, so that no two elements are equal.
"""

import triton
import triton.language as tl


@triton.jit
def network(keys_ptr, out_ptr, N, K, BLOCK_K: tl.constexpr):
    """For a row that fits in one block."""
    # hook: tile
    tile = tl.program_id(0)
    batch = tile
    position = tl.arange(0, BLOCK_K)
    # hook: keys
    keys = tl.load(keys_ptr + batch * K + position, position < K)
    packed = tl.where(position < K, (keys.to(tl.int64) << 32) | position, 0x7FFFFFFFFFFFFFFF)
    column = position
    order = (tl.sort(packed) & 0x7FFFFFFF).to(tl.int32)
    # hook: store
    tl.store(out_ptr + batch * N + column, order, column < N)


@triton.jit
def selection(keys_ptr, out_ptr, N, K, BLOCK_K: tl.constexpr):
    """For a small N. It reads the row once for each result."""
    # hook: tile
    tile = tl.program_id(0)
    batch = tile
    last = tl.zeros((1,), tl.int64)
    for rank in range(N):
        least = tl.full((BLOCK_K,), 0x7FFFFFFFFFFFFFFF, tl.int64)
        for start in range(0, K, BLOCK_K):
            position = start + tl.arange(0, BLOCK_K)
            # hook: keys
            keys = tl.load(keys_ptr + batch * K + position, position < K)
            packed = (keys.to(tl.int64) << 32) | position
            is_left = (position < K) & ((packed > last) | (rank == 0))
            least = tl.where(is_left & (packed < least), packed, least)
        last = tl.min(least, 0, keep_dims=True)
        column = rank + tl.arange(0, 1)
        order = (last & 0x7FFFFFFF).to(tl.int32)
        # hook: store
        tl.store(out_ptr + batch * N + column, order)


@triton.jit
def ranking(keys_ptr, out_ptr, N, K, BLOCK_K: tl.constexpr):
    """For any row. Each element counts those that come before it, which takes K * K steps."""
    # hook: tile
    tile = tl.program_id(0)
    blocks = (K + BLOCK_K - 1) // BLOCK_K
    batch = tile // blocks
    order = (tile % blocks * BLOCK_K + tl.arange(0, BLOCK_K)).to(tl.int32)
    # hook: own_keys
    own_keys = tl.load(keys_ptr + batch * K + order, order < K)
    own = (own_keys.to(tl.int64) << 32) | order
    column = tl.zeros((BLOCK_K,), tl.int32)
    for start in range(0, K, BLOCK_K):
        position = start + tl.arange(0, BLOCK_K)
        # hook: keys
        keys = tl.load(keys_ptr + batch * K + position, position < K)
        packed = tl.where(position < K, (keys.to(tl.int64) << 32) | position, 0x7FFFFFFFFFFFFFFF)
        column += tl.sum((packed[None, :] < own[:, None]).to(tl.int32), 1)
    column = tl.where(order < K, column, N)
    # hook: store
    tl.store(out_ptr + batch * N + column, order, column < N)
