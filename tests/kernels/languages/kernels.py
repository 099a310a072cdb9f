"""The ways to write a TileLang program, and what its host code can do."""

import tilelang
import tilelang.language as T
from tilelang.carver.arch import driver

n, step = T.dynamic("n"), T.dynamic("step")


@T.prim_func
def strided(
    z: T.StridedTensor((n,), (step,), T.float32),
    unused: T.int32,
    scale: T.float32,
    offset: T.int64,
    a: T.Tensor((n,), T.float32),
):
    """Lowering sorts these parameters, and drops one."""
    with T.Kernel(T.ceildiv(n, 64), threads=64) as block:
        for i in T.Parallel(64):
            a[block * 64 + i] = z[block * 64 + i] * scale + T.cast(offset >> 32, T.float32)


def persistent():
    blocks = driver.get_num_sms()

    @T.prim_func
    def main(x: T.Tensor((n,), T.int32)):
        with T.Kernel(blocks, threads=32) as block:
            for wave in T.serial(T.ceildiv(n, blocks * 32)):
                for i in T.Parallel(32):
                    x[(wave * blocks + block) * 32 + i] = block

    kernel = tilelang.compile(main, compile_flags=["-DUNUSED=1"])
    return lambda x: kernel(x)


@tilelang.jit
def clustered():
    @T.prim_func
    def main(x: T.Tensor((n,), T.int32)):
        with T.ClusterKernel(n, threads=32, cluster_dims=2) as block:
            x[block] = T.block_rank_in_cluster()

    return main


@tilelang.jit
def staged():
    """A temporary, a loop and a branch, all on the host."""

    @T.prim_func
    def main(x: T.Tensor((n,), T.float32)):
        doubled = T.alloc_global((n,), T.float32)
        with T.Kernel(n, threads=1) as i:
            doubled[i] = 2 * x[i]
        for turn in T.serial(2):
            with T.Kernel(n, threads=1) as i:
                x[i] += doubled[i] * (turn + 1)
        if n > 4:
            with T.Kernel(1, threads=1):
                x[4] = -1

    return main


@tilelang.autotune(configs=[{"threads": 32}, {"threads": 64}])
@tilelang.jit
def eager(x, dtype, threads=128):
    width = T.const("width")
    rows = T.dynamic("rows")
    x: T.Tensor((rows, width), dtype)
    y = T.empty((rows, width), dtype)
    with T.Kernel(rows, threads=threads) as row:
        for i in T.Parallel(width):
            y[row, i] = x[row, i] + 1
    return y


def add_two(x):
    return eager(eager(x, T.float16), T.float16)


def given_size(M):
    @T.prim_func
    def main(x: T.Tensor((M,), T.int32)):
        with T.Kernel(M, threads=1) as i:
            x[i] = i

    return main


@tilelang.jit
def replaced_size(M):
    M = T.dynamic("M")
    return given_size(M)


def count_up(x):
    replaced_size(x.shape[0])(x)
