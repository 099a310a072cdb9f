import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c[M, N] = a[M, K] @ b[K, N], all dense and row-major."""
    tiles_down = tl.cdiv(M, BM)
    rows = (tl.program_id(0) % tiles_down * BM + tl.arange(0, BM)).to(tl.int64)[:, None]
    cols = (tl.program_id(0) // tiles_down * BN + tl.arange(0, BN))[None, :]
    depth = tl.arange(0, BK)
    a_tile = a + rows * K + depth[None, :]
    b_tile = b + depth[:, None] * N + cols

    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        left = tl.load(a_tile, mask=(rows < M) & (depth[None, :] < K - start), other=0.0)
        right = tl.load(b_tile, mask=(depth[:, None] < K - start) & (cols < N), other=0.0)
        total = tl.dot(left, right, total)
        a_tile += BK
        b_tile += BK * N
    tl.store(c + rows * N + cols, total.to(c.dtype.element_ty), mask=(rows < M) & (cols < N))
