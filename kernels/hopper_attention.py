"""Attention for Hopper, in Gluon. One warp loads, and two groups of four warps compute.

Each descriptor has three axes of the batch, then the queries or keys, and then their elements. An
operand that an axis of the batch repeats has size 1 there. A block of queries or results has 64
rows, and a block of keys or values has 128. Each program takes one tile of 128 queries after
another, so that a tile's first loads overlap the end of the one before it.
"""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper


@triton.jit
def count_turns(out_desc, IS_CAUSAL: tl.constexpr):
    # In a causal attention, a program takes a long tile and a short one together.
    SPAN: tl.constexpr = 2 if IS_CAUSAL else 1
    sizes = out_desc.shape
    tiles = sizes[0] * sizes[1] * sizes[2] * ((sizes[3] + 127) // 128)
    left, stride = tiles - SPAN * tl.program_id(0), SPAN * tl.num_programs(0)
    return left // stride * SPAN + tl.minimum(left % stride, SPAN)


@triton.jit
def tile_of_turn(turn, k_desc, out_desc, IS_CAUSAL: tl.constexpr):
    # It returns the tile's batch, its first query, and its number of blocks of keys.
    SPAN: tl.constexpr = 2 if IS_CAUSAL else 1
    tile = (tl.program_id(0) + turn // SPAN * tl.num_programs(0)) * SPAN + turn % SPAN
    sizes = out_desc.shape
    down = (sizes[3] + 127) // 128
    batch, own = tile // down, tile % down
    top = (own // 2 + (1 - own % 2) * (down - 1 - own)) * 128
    end = tl.minimum(top + 128, k_desc.shape[3]) if IS_CAUSAL else k_desc.shape[3]
    inner = batch // sizes[2]
    return (inner // sizes[1], inner % sizes[1], batch % sizes[2]), top, (end + 127) // 128


@triton.jit
def block_at(desc, batch, position):
    first = tl.minimum(batch[0], desc.shape[0] - 1)
    second = tl.minimum(batch[1], desc.shape[1] - 1)
    return first, second, tl.minimum(batch[2], desc.shape[2] - 1), position, 0


@gluon.jit
def make_queue(desc, SLOTS: gl.constexpr, READERS: gl.constexpr):
    # Each slot has a barrier that says that it is full, and one that says that it is free.
    shape: gl.constexpr = [SLOTS, 1, 1, 1, desc.block_shape[3], desc.block_shape[4]]
    blocks = gl.allocate_shared_memory(desc.dtype, shape, desc.layout)
    full = gl.allocate_shared_memory(gl.int64, [SLOTS, 1], hopper.mbarrier.MBarrierLayout())
    free = gl.allocate_shared_memory(gl.int64, [SLOTS, 1], hopper.mbarrier.MBarrierLayout())
    for slot in gl.static_range(SLOTS):
        hopper.mbarrier.init(full.index(slot), 1)
        hopper.mbarrier.init(free.index(slot), READERS)
    return blocks, full, free


@gluon.jit
def put_block(queue, count, desc, batch, position):
    blocks, full, free = queue
    slot = count % blocks.shape[0]
    hopper.mbarrier.wait(free.index(slot), count // blocks.shape[0] & 1 ^ 1)
    hopper.mbarrier.expect(full.index(slot), desc.block_type.nbytes)
    at = block_at(desc, batch, position)
    # Triton 3.6 has only the longer name, and Triton 3.9 only the shorter one.
    is_short: gl.constexpr = hasattr(hopper.tma, "async_load")
    load: gl.constexpr = getattr(
        hopper.tma, "async_load" if is_short else "async_copy_global_to_shared"
    )
    load(desc, at, full.index(slot), blocks.index(slot))


@gluon.jit
def store_block(desc, at, block):
    is_short: gl.constexpr = hasattr(hopper.tma, "async_store")
    store: gl.constexpr = getattr(
        hopper.tma, "async_store" if is_short else "async_copy_shared_to_global"
    )
    store(desc, at, block)


@gluon.jit
def take_block(queue, count):
    blocks, full, _ = queue
    slot = count % blocks.shape[0]
    hopper.mbarrier.wait(full.index(slot), count // blocks.shape[0] & 1)
    return blocks.index(slot).reshape([blocks.shape[4], blocks.shape[5]])


@gluon.jit
def free_block(queue, count):
    hopper.mbarrier.arrive(queue[2].index(count % queue[0].shape[0]))


@gluon.jit
def load_tiles(descs, queues, IS_CAUSAL: gl.constexpr):
    q_desc, k_desc, v_desc, out_desc = descs
    count = 0
    for turn in range(count_turns(out_desc, IS_CAUSAL)):
        batch, top, blocks = tile_of_turn(turn, k_desc, out_desc, IS_CAUSAL)
        # Only the last block of keys needs a mask, so it goes first.
        for block in range(blocks):
            start = (blocks - 1 - block) * 128
            put_block(queues[1], count, k_desc, batch, start)
            if block == 0:
                put_block(queues[0], 2 * turn, q_desc, batch, top)
                put_block(queues[0], 2 * turn + 1, q_desc, batch, top + 64)
            put_block(queues[2], count, v_desc, batch, start)
            count += 1


@gluon.jit
def weigh_scores(scores, peak, FACTOR: gl.constexpr):
    # It returns the weights, the new peak, and the factor for what has been summed so far.
    higher = gl.maximum(peak, gl.max(scores, 1))
    shift = gl.where(higher == float("-inf"), 0.0, higher)
    weights = gl.exp2((scores - shift[:, None]) * FACTOR)
    return weights, higher, gl.exp2((peak - shift) * FACTOR)


@gluon.jit
def attend_to_tiles(
    HALF: gl.constexpr,
    descs,
    queues,
    results,
    turns,
    FACTOR: gl.constexpr,
    IS_CAUSAL: gl.constexpr,
    ALLOWS_NO_KEYS: gl.constexpr,
):
    _, k_desc, _, out_desc = descs
    queries, keys, values = queues
    WIDTH: gl.constexpr = out_desc.block_shape[4]
    SCORES: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 128, 16])
    TOTALS: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, WIDTH, 16])
    WEIGHTS: gl.constexpr = gl.DotOperandLayout(0, TOTALS, 2)
    ROWS: gl.constexpr = gl.SliceLayout(1, TOTALS)
    blank = gl.zeros([64, 128], gl.float32, SCORES)
    count, passes = 0, 0
    for turn in range(count_turns(out_desc, IS_CAUSAL)):
        batch, top, blocks = tile_of_turn(turn, k_desc, out_desc, IS_CAUSAL)
        query = take_block(queries, 2 * turn + HALF)
        key = take_block(keys, count).permute((1, 0))
        scores = hopper.warpgroup_mma(query, key, blank, use_acc=False)
        free_block(keys, count)
        row = top + 64 * HALF + gl.arange(0, 64, gl.SliceLayout(1, SCORES))[:, None]
        column = (blocks - 1) * 128 + gl.arange(0, 128, gl.SliceLayout(0, SCORES))[None, :]
        last = gl.minimum(row, k_desc.shape[3] - 1) if IS_CAUSAL else k_desc.shape[3] - 1
        scores = gl.where(column <= last, scores, float("-inf"))
        peak = gl.full([64], float("-inf"), gl.float32, gl.SliceLayout(1, SCORES))
        first_weights, peak, _decay = weigh_scores(scores, peak, FACTOR)
        mass = gl.sum(first_weights, 1)
        left = gl.convert_layout(first_weights.to(out_desc.dtype), WEIGHTS)
        total = gl.zeros([64, WIDTH], gl.float32, TOTALS)
        for _block in range(1, blocks):
            next_key = take_block(keys, count + 1).permute((1, 0))
            value = take_block(values, count)
            # The halves take turns, so that one's softmax runs during the other's products.
            hopper.mbarrier.wait(turns.index(HALF), (passes + 1 - HALF) & 1)
            scoring = hopper.warpgroup_mma(query, next_key, blank, use_acc=False, is_async=True)
            summing = hopper.warpgroup_mma(left, value, total, is_async=True)
            hopper.mbarrier.arrive(turns.index(1 - HALF))
            next_scores = hopper.warpgroup_mma_wait(1, deps=[scoring])
            free_block(keys, count + 1)
            weights, peak, decay = weigh_scores(next_scores, peak, FACTOR)
            mass = mass * decay + gl.sum(weights, 1)
            total, left = hopper.warpgroup_mma_wait(0, deps=[summing, left])
            free_block(values, count)
            left = gl.convert_layout(weights.to(out_desc.dtype), WEIGHTS)
            total *= gl.convert_layout(decay, ROWS)[:, None]
            count += 1
            passes += 1
        free_block(queries, 2 * turn + HALF)
        total = hopper.warpgroup_mma(left, take_block(values, count), total)
        free_block(values, count)
        count += 1
        if ALLOWS_NO_KEYS:
            mass = gl.where(mass == 0, 1.0, mass)
        total *= gl.convert_layout(1 / mass, ROWS)[:, None]
        hopper.tma.store_wait(0)
        results.index(HALF).reshape([64, WIDTH]).store(total.to(out_desc.dtype))
        hopper.fence_async_shared()
        store_block(out_desc, block_at(out_desc, batch, top + 64 * HALF), results.index(HALF))
    hopper.tma.store_wait(0)


@gluon.jit
def hopper_attention(
    q_desc,
    k_desc,
    v_desc,
    out_desc,
    SCALE: gl.constexpr,
    IS_CAUSAL: gl.constexpr,
    ALLOWS_NO_KEYS: gl.constexpr,
):
    FACTOR: gl.constexpr = SCALE * 1.4426950408889634  # for `exp2`
    WIDTH: gl.constexpr = out_desc.block_shape[4]
    SLOTS: gl.constexpr = 2 if WIDTH > 64 else 3
    descs = (q_desc, k_desc, v_desc, out_desc)
    queues = (make_queue(q_desc, 2, 1), make_queue(k_desc, SLOTS, 2), make_queue(v_desc, SLOTS, 2))
    results = gl.allocate_shared_memory(out_desc.dtype, [2, 1, 1, 1, 64, WIDTH], out_desc.layout)
    turns = gl.allocate_shared_memory(gl.int64, [2, 1], hopper.mbarrier.MBarrierLayout())
    hopper.mbarrier.init(turns.index(0), 1)
    hopper.mbarrier.init(turns.index(1), 1)
    hopper.fence_async_shared()
    gl.warp_specialize(
        [
            (
                attend_to_tiles,
                (0, descs, queues, results, turns, FACTOR, IS_CAUSAL, ALLOWS_NO_KEYS),
            ),
            (
                attend_to_tiles,
                (1, descs, queues, results, turns, FACTOR, IS_CAUSAL, ALLOWS_NO_KEYS),
            ),
            (load_tiles, (descs, queues, IS_CAUSAL)),
        ],
        [4, 1],
        [240, 24],
    )


@triton.jit
def hopper_attention_in_triton(
    q_desc,
    k_desc,
    v_desc,
    out_desc,
    SCALE: tl.constexpr,
    IS_CAUSAL: tl.constexpr,
    ALLOWS_NO_KEYS: tl.constexpr,
):
    """The CPU cannot run Gluon, so it runs this, which takes the same tiles in the same order."""
    WIDTH: tl.constexpr = out_desc.block_shape[4]
    for half in range(2 * count_turns(out_desc, IS_CAUSAL)):
        batch, top, blocks = tile_of_turn(half // 2, k_desc, out_desc, IS_CAUSAL)
        top += half % 2 * 64
        query = q_desc.load(block_at(q_desc, batch, top)).reshape(64, WIDTH)
        peak = tl.full((64, 1), float("-inf"), tl.float32)
        mass = tl.zeros((64, 1), tl.float32)
        total = tl.zeros((64, WIDTH), tl.float32)
        for start in range((blocks - 1) * 128, -1, -128):
            key = k_desc.load(block_at(k_desc, batch, start)).reshape(128, WIDTH)
            value = v_desc.load(block_at(v_desc, batch, start)).reshape(128, WIDTH)
            column = start + tl.arange(0, 128)[None, :]
            is_seen = column < k_desc.shape[3]
            if IS_CAUSAL:
                is_seen &= column <= top + tl.arange(0, 64)[:, None]
            scores = tl.where(is_seen, tl.dot(query, key.T) * SCALE, float("-inf"))
            higher = tl.maximum(peak, tl.max(scores, 1, keep_dims=True))
            shift = tl.where(higher == float("-inf"), 0, higher)
            weights, decay = tl.exp(scores - shift), tl.exp(peak - shift)
            mass = mass * decay + tl.sum(weights, 1, keep_dims=True)
            total = tl.dot(weights.to(value.dtype), value, total * decay)
            peak = higher
        if ALLOWS_NO_KEYS:
            mass = tl.where(mass == 0, 1, mass)
        result = (total / mass).to(query.dtype).reshape(1, 1, 1, 64, WIDTH)
        out_desc.store(block_at(out_desc, batch, top), result)
