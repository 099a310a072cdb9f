"""A batched matrix product. docs/reference/compiler.md explains the hooks."""

import triton
import triton.language as tl


@triton.jit
def matmul(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    PRECISION: tl.constexpr,
    SWAPS_OPERANDS: tl.constexpr,
    HAS_ROWS_LAST: tl.constexpr,
):
    # hook: tile
    tile = tl.program_id(0)
    down = (M + BLOCK_M - 1) // BLOCK_M
    across = (N + BLOCK_N - 1) // BLOCK_N
    batch = tile // (down * across)
    # Tiles go down a band of 8 rows first, so that those which run together share both operands.
    band = tile % (down * across) // (8 * across)
    in_band = tile % (down * across) % (8 * across)
    height = tl.minimum(down - 8 * band, 8)
    top = (8 * band + in_band % height) * BLOCK_M
    first = in_band // height * BLOCK_N
    row = top + tl.arange(0, BLOCK_M)[:, None]
    column = first + tl.arange(0, BLOCK_N)[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    if SWAPS_OPERANDS:
        total = tl.trans(total)
    for start in range(0, K, BLOCK_K):
        left_k = start + tl.arange(0, BLOCK_K)[None, :]
        right_k = start + tl.arange(0, BLOCK_K)[:, None]
        # hook: left
        left = tl.load(a_ptr + (batch * M + row) * K + left_k, (row < M) & (left_k < K), 0)
        # hook: right
        right = tl.load(b_ptr + (batch * K + right_k) * N + column, (right_k < K) & (column < N), 0)
        if SWAPS_OPERANDS:
            # Hopper's tensor cores take only their first operand from registers.
            left, right = tl.trans(right), tl.trans(left)
        total = tl.dot(left, right, total, input_precision=PRECISION)
    if SWAPS_OPERANDS:
        total = tl.trans(total)
    if HAS_ROWS_LAST:
        # Neighbouring threads then store neighbouring rows.
        total = tl.trans(total)
        row = top + tl.arange(0, BLOCK_M)[None, :]
        column = first + tl.arange(0, BLOCK_N)[:, None]
    # hook: store
    tl.store(c_ptr + (batch * M + row) * N + column, total, (row < M) & (column < N))
