"""TileLang programs. None names a target, and each is called `main` inside."""

import tilelang
import tilelang.language as T

LOG2_E = 1.44269504


@tilelang.jit(out_idx=[-1])
def gemm(N, K, BM=128, BN=256, BK=64, stages=3, threads=256):
    """c = a @ b.T"""
    M = T.dynamic("M")

    @T.prim_func
    def main(
        a: T.Tensor((M, K), T.bfloat16),
        b: T.Tensor((N, K), T.bfloat16),
        c: T.Tensor((M, N), T.bfloat16),
    ):
        with T.Kernel(T.ceildiv(N, BN), T.ceildiv(M, BM), threads=threads) as (column, row):
            a_tile = T.alloc_shared((BM, BK), T.bfloat16)
            b_tile = T.alloc_shared((BN, BK), T.bfloat16)
            c_tile = T.alloc_shared((BM, BN), T.bfloat16)
            total = T.alloc_fragment((BM, BN), T.float32)
            T.use_swizzle(panel_size=8)
            T.clear(total)
            for step in T.Pipelined(T.ceildiv(K, BK), num_stages=stages):
                T.copy(a[row * BM, step * BK], a_tile)
                T.copy(b[column * BN, step * BK], b_tile)
                T.gemm(a_tile, b_tile, total, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)
            T.copy(total, c_tile)
            T.copy(c_tile, c[row * BM, column * BN])

    return main


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def attention(D, BLOCK=64):
    """Causal attention, which never holds more than one block of scores."""
    heads, length = T.dynamic("heads"), T.dynamic("length")
    shape = (heads, length, D)
    scale = LOG2_E / D**0.5
    by_rows = T.GemmWarpPolicy.FullRow

    @T.prim_func
    def main(
        q: T.Tensor(shape, T.float16),
        k: T.Tensor(shape, T.float16),
        v: T.Tensor(shape, T.float16),
        out: T.Tensor(shape, T.float16),
    ):
        with T.Kernel(T.ceildiv(length, BLOCK), heads, threads=128) as (block, head):
            queries = T.alloc_shared((BLOCK, D), T.float16)
            keys = T.alloc_shared((BLOCK, D), T.float16)
            values = T.alloc_shared((BLOCK, D), T.float16)
            scores = T.alloc_fragment((BLOCK, BLOCK), T.float32)
            weights = T.alloc_fragment((BLOCK, BLOCK), T.float16)
            total = T.alloc_fragment((BLOCK, D), T.float32)
            peak = T.alloc_fragment((BLOCK,), T.float32)
            decay = T.alloc_fragment((BLOCK,), T.float32)
            mass = T.alloc_fragment((BLOCK,), T.float32)
            added = T.alloc_fragment((BLOCK,), T.float32)
            T.copy(q[head, block * BLOCK : (block + 1) * BLOCK, :], queries)
            T.clear(total)
            T.clear(mass)
            T.fill(peak, -T.infinity(T.float32))
            for step in T.Pipelined(block + 1, num_stages=2):
                T.copy(k[head, step * BLOCK : (step + 1) * BLOCK, :], keys)
                for i, j in T.Parallel(BLOCK, BLOCK):
                    is_seen = step * BLOCK + j <= block * BLOCK + i
                    scores[i, j] = T.if_then_else(is_seen, 0, -T.infinity(T.float32))
                T.gemm(queries, keys, scores, transpose_B=True, policy=by_rows)
                T.copy(peak, decay)
                T.reduce_max(scores, peak, dim=1, clear=False)
                for i in T.Parallel(BLOCK):
                    decay[i] = T.exp2((decay[i] - peak[i]) * scale)
                for i, j in T.Parallel(BLOCK, BLOCK):
                    scores[i, j] = T.exp2((scores[i, j] - peak[i]) * scale)
                T.reduce_sum(scores, added, dim=1)
                for i in T.Parallel(BLOCK):
                    mass[i] = mass[i] * decay[i] + added[i]
                for i, j in T.Parallel(BLOCK, D):
                    total[i, j] *= decay[i]
                T.copy(scores, weights)
                T.copy(v[head, step * BLOCK : (step + 1) * BLOCK, :], values)
                T.gemm(weights, values, total, policy=by_rows)
            for i, j in T.Parallel(BLOCK, D):
                total[i, j] /= mass[i]
            T.copy(total, out[head, block * BLOCK : (block + 1) * BLOCK, :])

    return main


def center(WIDTH):
    """Two kernels: the mean of each row, and then the row without it."""
    rows = T.dynamic("rows")

    @T.prim_func
    def main(
        x: T.Tensor((rows, WIDTH), T.float32),
        means: T.Tensor((rows,), T.float32),
        y: T.Tensor((rows, WIDTH), T.float32),
    ):
        with T.Kernel(rows, threads=128) as row:
            values = T.alloc_fragment((1, tilelang.next_power_of_2(WIDTH)), T.float32)
            total = T.alloc_fragment((1,), T.float32)
            T.copy(x[row, 0], values)
            T.reduce_sum(values, total, dim=1)
            means[row] = total[0] / WIDTH
        with T.Kernel(rows, T.ceildiv(WIDTH, 512), threads=128) as (row, part):
            for i in T.Parallel(512):
                y[row, part * 512 + i] = x[row, part * 512 + i] - means[row]

    return main
