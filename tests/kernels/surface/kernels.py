"""One kernel for each thing that Triton's JIT can launch."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

# Gluon has renamed these.
tma_load = getattr(tma, "async_load", None) or tma.async_copy_global_to_shared
tma_store = getattr(tma, "async_store", None) or tma.async_copy_shared_to_global


@triton.jit
def scalars(
    floats,
    ints,
    a: tl.float16,
    b: tl.bfloat16,
    c: tl.float32,
    d: tl.float64,
    e: tl.int8,
    flag: tl.int1,
    f: tl.int16,
    g: tl.int32,
    h: tl.int64,
    i: tl.uint8,
    j: tl.uint16,
    k: tl.uint32,
    m: tl.uint64,
):
    reals = (a, b, c, d)
    for index in tl.static_range(4):
        tl.store(floats + index, reals[index].to(tl.float64))
    integers = (e, flag, f, g, h, i, j, k, m)
    for index in tl.static_range(9):
        tl.store(ints + index, integers[index].to(tl.int64))


@triton.jit
def double(x):
    return 2 * x


@triton.jit
def constants(
    COUNT: tl.constexpr,
    out,
    FACTOR: tl.constexpr,
    nothing,
    LOWEST: tl.constexpr,
    x,
    FLAG: tl.constexpr,
    MODE: tl.constexpr,
    DTYPE: tl.constexpr,
    PAIR: tl.constexpr,
    APPLY: tl.constexpr,
    shift=0.25,
):
    tl.store(out + 0, COUNT * FACTOR)
    tl.store(out + 1, LOWEST)
    tl.store(out + 2, 1.0 if FLAG and nothing is None and MODE == "fast" else 0.0)
    tl.store(out + 3, x.to(DTYPE).to(tl.float32))
    tl.store(out + 4, PAIR[0] * 10 + PAIR[1])
    tl.store(out + 5, APPLY(x) + shift)


@triton.jit
def convert(x, y, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets, mask=offsets < n)
    tl.store(y + offsets, values.to(y.dtype.element_ty), mask=offsets < n)


@triton.jit
def far_store(base, offset, value):
    tl.store(base + offset, value)


@triton.jit
def multiply_add(x, y, z, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    result = tl.load(x + offsets, mask=inside) * tl.load(y + offsets, mask=inside)
    if z is not None:
        result += tl.load(z + offsets, mask=inside)
    tl.store(out + offsets, result, mask=inside)


@triton.jit
def tuples(sources, out, layout, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    first = tl.load(sources[0] + offsets * layout.stride, mask=inside)
    second = tl.load(sources[1][0] + offsets, mask=inside) * sources[1][1]
    if sources[2] is None:
        second += layout.shift
    tl.store(out + offsets, first + second, mask=inside)


@triton.jit
def tile_matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c = a @ b.T, for sizes that are multiples of the tile's."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        depth = start + tl.arange(0, BK)
        left = tl.load(a + rows[:, None] * K + depth[None, :])
        right = tl.load(b + cols[None, :] * K + depth[:, None])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * N + cols[None, :], total.to(c.dtype.element_ty))


@triton.jit
def descriptor_matmul(
    a,
    b,
    c,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    SPECIALIZE: tl.constexpr = False,
):
    """c = a @ b.T, through descriptors."""
    row, col = tl.program_id(0) * BM, tl.program_id(1) * BN
    total = tl.zeros((BM, BN), tl.float32)
    for step in tl.range(tl.cdiv(K, BK), warp_specialize=SPECIALIZE):
        total = tl.dot(a.load([row, step * BK]), b.load([col, step * BK]).T, total)
    c.store([row, col], total.to(c.dtype))


@triton.jit
def specialized_matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """On Hopper, Triton specialises warps only around descriptors that the kernel makes."""
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BM, BK])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [BN, BK])
    result = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BM, BN])
    descriptor_matmul(left, right, result, K, BM, BN, BK, True)


def set_block_shapes(arguments):
    BM, BN, BK = arguments["BM"], arguments["BN"], arguments["BK"]
    arguments["a"].block_shape = [BM, BK]
    arguments["b"].block_shape = [BN, BK]
    arguments["c"].block_shape = [BM, BN]


tuned_descriptor_matmul = triton.autotune(
    [triton.Config({"BM": 64, "BN": 128, "BK": 64}, num_stages=2, pre_hook=set_block_shapes)],
    key=["K"],
)(descriptor_matmul)


@triton.jit
def padded_block(source, out):
    offsets = tl.arange(0, 2)[:, None, None] * 128 + tl.arange(0, 8)[None, :, None] * 16
    tl.store(out + offsets + tl.arange(0, 16)[None, None, :], source.load([0, 0, 0]))


@triton.jit
def inner_descriptors(x, y, M, N, BLOCK: tl.constexpr):
    """Each block makes descriptors of its own rows, so sharing their scratch would be seen."""
    first = tl.program_id(0) * BLOCK
    rows = tl.minimum(M - first, BLOCK)
    source = tl.make_tensor_descriptor(x + first * N, [rows, N], [N, 1], [BLOCK, BLOCK])
    target = tl.make_tensor_descriptor(y + first * N, [rows, N], [N, 1], [BLOCK, BLOCK])
    column = tl.program_id(1) * BLOCK
    target.store([0, column], source.load([0, column]) + 1)


@triton.jit
def grid_barrier(counter, out):
    """Ends only if all blocks are resident together."""
    tl.atomic_add(counter, 1)
    while tl.atomic_add(counter, 0) < tl.num_programs(0):
        pass
    tl.store(out + tl.program_id(0), tl.atomic_add(counter, 0))


@triton.jit
def dependent_increment(x, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gdc_wait()
    values = tl.load(x + offsets, mask=offsets < n)
    gdc_launch_dependents()
    tl.store(x + offsets, values + 1, mask=offsets < n)


def zero_total(arguments):
    arguments["total"].zero_()


@triton.autotune([triton.Config({"BLOCK": 256}, pre_hook=zero_total)], key=["n"])
@triton.heuristics({"IS_EVEN": lambda arguments: arguments["n"] % arguments["BLOCK"] == 0})
@triton.jit
def integer_sum(x, total, n, BLOCK: tl.constexpr, IS_EVEN: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets) if IS_EVEN else tl.load(x + offsets, mask=offsets < n, other=0)
    tl.atomic_add(total, tl.sum(values))


@triton.heuristics(
    {
        "BLOCK": lambda arguments: max(64, triton.next_power_of_2(arguments["n"])),
        "num_warps": lambda arguments: 2 if arguments["n"] <= 128 else 4,
    }
)
@triton.jit
def softmax(x, y, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * n + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < n
    values = tl.load(x + offsets, mask=inside, other=float("-inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(y + offsets, powers / tl.sum(powers), mask=inside)


@gluon.jit
def gluon_scale(x, y, alpha, n, BLOCK: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([4], [32], [4], [0])
    offsets = gl.program_id(0) * BLOCK + gl.arange(0, BLOCK, layout=layout)
    gl.store(y + offsets, alpha * gl.load(x + offsets, mask=offsets < n), mask=offsets < n)


@gluon.jit
def gluon_copy(source, target):
    tile = gl.allocate_shared_memory(source.dtype, source.block_type.shape, source.layout)
    barrier = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(barrier, count=1)
    mbarrier.expect(barrier, source.block_type.nbytes)
    row = gl.program_id(0) * source.block_type.shape[0]
    tma_load(source, [row, 0], barrier, tile)
    mbarrier.wait(barrier, phase=0)
    mbarrier.invalidate(barrier)
    tma_store(target, [row, 0], tile)
    tma.store_wait(0)


@gluon.jit
def _fill(out, value):
    gl.store(out, value)


@gluon.jit
def gluon_partitions(first, second, value):
    gl.warp_specialize([(_fill, (first, value)), (_fill, (second, value + 1))], [4], [24])
