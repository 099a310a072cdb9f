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
    SKIPS_TAPS: tl.constexpr = False,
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
    taps, steps = TAPS, (K + BLOCK_K - 1) // BLOCK_K * TAPS
    if SKIPS_TAPS:
        # A phase of a transposed convolution uses only some of the taps. Each of those gets a bit.
        taps, used, waiting = 0, 0, 0
        for each in range(TAPS):
            # hook: is_used
            is_used = each >= 0
            taps += is_used.to(tl.int32)
            used += is_used.to(tl.int32) << each
        taps, steps = tl.maximum(taps, 1), steps // TAPS * taps
    for step in range(steps):
        tap = step % taps
        if SKIPS_TAPS:
            waiting = tl.where(waiting == 0, used, waiting)
            # The number of the lowest bit is the exponent of that bit as a float.
            tap = ((waiting & -waiting).to(tl.float32).to(tl.int32, bitcast=True) >> 23) - 127
            waiting &= waiting - 1
        left_k = step // taps * BLOCK_K + tl.arange(0, BLOCK_K)[None, :]
        right_k = step // taps * BLOCK_K + tl.arange(0, BLOCK_K)[:, None]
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
