"""Scaled dot-product attention, which never holds more than one block of scores.

There are M queries and K keys, each of WIDTH elements. A value has N elements.
Without SCALES_FIRST, the scale must be positive and there must be no bias.
"""

import triton
import triton.language as tl


@triton.jit
def attention(
    q_ptr,
    k_ptr,
    v_ptr,
    bias_ptr,
    out_ptr,
    given_scale,
    M,
    N,
    K,
    WIDTH,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    BLOCK_WIDTH: tl.constexpr,
    PRECISION: tl.constexpr,
    HAS_BIAS: tl.constexpr,
    IS_CAUSAL: tl.constexpr,
    HAS_TAIL: tl.constexpr,
    SCALES_FIRST: tl.constexpr,
    BIAS_REPLACES: tl.constexpr = False,
    ALLOWS_NO_KEYS: tl.constexpr = True,
):
    # hook: tile
    tile = tl.program_id(0)
    down = (M + BLOCK_M - 1) // BLOCK_M
    batch = tile // down
    # In a causal attention the last queries take longest, so they start first.
    top = (down - 1 - tile % down) * BLOCK_M
    row = top + tl.arange(0, BLOCK_M)[:, None]
    column = tl.arange(0, BLOCK_N)[None, :]
    lane = tl.arange(0, BLOCK_WIDTH)[None, :]
    # hook: query
    query = tl.load(q_ptr + (batch * M + row) * WIDTH + lane, (row < M) & (lane < WIDTH), 0)
    # hook: scale
    scale = given_scale
    factor = scale * 1.4426950408889634  # for `exp2`
    if SCALES_FIRST:
        factor = 1.4426950408889634
    peak = tl.full((BLOCK_M, 1), float("-inf"), tl.float32)
    mass = tl.zeros((BLOCK_M, 1), tl.float32)
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    end = K
    edge = K // BLOCK_K * BLOCK_K  # every query sees every key before this one
    if IS_CAUSAL:
        end = tl.minimum(top + BLOCK_M, K)
        edge = tl.minimum(top, K) // BLOCK_K * BLOCK_K
    for is_masked in tl.static_range(2):
        for start in range(edge if is_masked else 0, end if is_masked else edge, BLOCK_K):
            left_k = start + tl.arange(0, BLOCK_K)[None, :]
            right_k = start + tl.arange(0, BLOCK_K)[:, None]
            # hook: key
            key = tl.load(
                k_ptr + (batch * K + right_k) * WIDTH + lane, (right_k < K) & (lane < WIDTH), 0
            )
            scores = tl.dot(query, tl.trans(key), input_precision=PRECISION)
            if SCALES_FIRST:
                scores *= scale
            if HAS_BIAS:
                # hook: bias
                bias = tl.load(bias_ptr + (batch * M + row) * K + left_k, (row < M) & (left_k < K))
                if BIAS_REPLACES:
                    scores = tl.where(bias == 0, scores, 0)
                scores += bias
            if IS_CAUSAL:
                scores = tl.where(left_k <= row, scores, float("-inf")) if is_masked else scores
            if HAS_TAIL:
                scores = tl.where(left_k < K, scores, float("-inf")) if is_masked else scores
            higher = tl.maximum(peak, tl.max(scores, 1, keep_dims=True))
            shift = tl.where(higher == float("-inf"), 0, higher)
            weights = tl.exp2((scores - shift) * factor)
            decay = tl.exp2((peak - shift) * factor)
            mass = mass * decay + tl.sum(weights, 1, keep_dims=True)
            # hook: value
            value = tl.load(
                v_ptr + (batch * K + right_k) * N + column, (right_k < K) & (column < N), 0
            )
            total = tl.dot(weights.to(value.dtype), value, total * decay, input_precision=PRECISION)
            peak = higher
    if ALLOWS_NO_KEYS:
        # As in `scaled_dot_product_attention`, a query that may see no key gives zeros.
        mass = tl.where(mass == 0, 1, mass)
    total = total * (1 / mass)
    # hook: store
    tl.store(out_ptr + (batch * M + row) * N + column, total, (row < M) & (column < N))
