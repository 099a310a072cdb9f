"""A convolution as a matrix product, whose rows are pixels and whose columns are output channels.

The hooks decide the number of dimensions, the stride and the padding. As it stands here, it takes
an image [BATCHES, K, M + TAPS - 1] and a weight [BATCHES, N, K, TAPS].
"""

import triton
import triton.language as tl


@triton.jit
def convolution(
    image_ptr,
    weight_ptr,
    out_ptr,
    BATCHES,
    M,
    N,
    K,
    TAPS,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    PRECISION: tl.constexpr,
    HAS_ROWS_LAST: tl.constexpr,
):
    # hook: tile
    tile = tl.program_id(0)
    across = (N + BLOCK_N - 1) // BLOCK_N
    # The groups and phases of some pixels share cache lines, so their tiles run together.
    batch = tile % BATCHES
    top = tile // BATCHES // across * BLOCK_M
    first = tile // BATCHES % across * BLOCK_N
    row = top + tl.arange(0, BLOCK_M)[:, None]
    column = first + tl.arange(0, BLOCK_N)[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    # One loop covers both the window and the channels, so that all of its loads are pipelined.
    for step in range((K + BLOCK_K - 1) // BLOCK_K * TAPS):
        tap = step % TAPS
        left_k = step // TAPS * BLOCK_K + tl.arange(0, BLOCK_K)[None, :]
        right_k = step // TAPS * BLOCK_K + tl.arange(0, BLOCK_K)[:, None]
        # hook: left
        left = tl.load(
            image_ptr + (batch * K + left_k) * (M + TAPS - 1) + row + tap,
            (row < M) & (left_k < K),
            0,
        )
        # hook: right
        right = tl.load(
            weight_ptr + ((batch * N + column) * K + right_k) * TAPS + tap,
            (right_k < K) & (column < N),
            0,
        )
        total = tl.dot(left, right, total, input_precision=PRECISION)
    if HAS_ROWS_LAST:
        # Neighbouring threads then store neighbouring rows.
        total = tl.trans(total)
        row = top + tl.arange(0, BLOCK_M)[None, :]
        column = first + tl.arange(0, BLOCK_N)[:, None]
    # hook: store
    tl.store(out_ptr + (batch * N + column) * M + row, total, (row < M) & (column < N))
