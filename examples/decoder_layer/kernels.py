import triton
import triton.language as tl


@triton.jit
def rms_norm(x, weight, y, eps, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK)
    places = tl.program_id(0).to(tl.int64) * WIDTH + cols
    row = tl.load(x + places, mask=cols < WIDTH, other=0).to(tl.float32)
    scaled = row * tl.rsqrt(tl.sum(row * row) / WIDTH + eps)
    tl.store(y + places, scaled * tl.load(weight + cols, mask=cols < WIDTH), mask=cols < WIDTH)


@triton.jit
def linear(
    x,
    weight,
    residual,
    y,
    rows,
    N: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """y = x @ weight.T + residual. N and K are multiples of their blocks."""
    m = (tl.program_id(0) * BM + tl.arange(0, BM)).to(tl.int64)[:, None]
    n = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(x + m * K + k[None, :], mask=m < rows, other=0.0)
        total = tl.dot(left, tl.load(weight + n * K + k[:, None]), total)
    if residual is not None:
        total += tl.load(residual + m * N + n, mask=m < rows)
    tl.store(y + m * N + n, total, mask=m < rows)


@triton.jit
def rotate(x, token_stride, start, D: tl.constexpr):
    """Rotary positions for one head of one token, in place."""
    token, pairs = tl.program_id(0), tl.arange(0, D // 2)
    angles = (start + token) * tl.exp(-pairs * (9.210340371976184 * 2 / D))  # base 10,000
    first = x + token.to(tl.int64) * token_stride + tl.program_id(1) * D + pairs
    a, b = tl.load(first).to(tl.float32), tl.load(first + D // 2).to(tl.float32)
    tl.store(first, a * tl.cos(angles) - b * tl.sin(angles))
    tl.store(first + D // 2, b * tl.cos(angles) + a * tl.sin(angles))


@triton.jit
def attend(q, keys, values, out, q_stride, tokens, start, scale, D: tl.constexpr, B: tl.constexpr):
    """Causal attention of B queries of one head over the cache."""
    width = tl.num_programs(1) * D
    lanes = (tl.program_id(1) * D + tl.arange(0, D))[None, :]
    rows = (tl.program_id(0) * B + tl.arange(0, B)).to(tl.int64)[:, None]
    queries = tl.load(q + rows * q_stride + lanes, mask=rows < tokens, other=0.0)
    peak = tl.full((B,), -float("inf"), tl.float32)
    weight = tl.zeros((B,), tl.float32)
    total = tl.zeros((B, D), tl.float32)
    end = start + tl.minimum(tokens, (tl.program_id(0) + 1) * B)
    for first in range(0, end, B):
        seen = first + tl.arange(0, B)
        places, is_cached = seen[:, None] * width + lanes, seen[:, None] < end
        scores = tl.dot(queries, tl.load(keys + places, mask=is_cached, other=0.0).T) * scale
        scores = tl.where(seen[None, :] <= start + rows, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shares, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        block = tl.load(values + places, mask=is_cached, other=0.0)
        total = tl.dot(shares.to(block.dtype), block, total * decay[:, None])
        weight, peak = weight * decay + tl.sum(shares, 1), new_peak
    tl.store(out + rows * width + lanes, total / weight[:, None], mask=rows < tokens)


@triton.jit
def swiglu(gate, up, y, stride, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(gate + row * stride + cols, mask=cols < WIDTH).to(tl.float32)
    product = g * tl.sigmoid(g) * tl.load(up + row * stride + cols, mask=cols < WIDTH)
    tl.store(y + row * WIDTH + cols, product, mask=cols < WIDTH)
