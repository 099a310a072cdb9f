"""Functions that generated kernels call. Each is copied beside the kernels that name it."""

import triton
import triton.language as tl


@triton.jit
def multiply(a, b):
    return a * b


@triton.jit
def maximum_with_nan(a, b):
    return tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def minimum_with_nan(a, b):
    return tl.minimum(a, b, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def first_maximum(a, a_position, b, b_position):
    is_tie = (a == b) | ((a != a) & (b != b))
    takes_a = tl.where(is_tie, a_position < b_position, (a > b) | (a != a))
    return tl.where(takes_a, a, b), tl.where(takes_a, a_position, b_position)


@triton.jit
def first_minimum(a, a_position, b, b_position):
    is_tie = (a == b) | ((a != a) & (b != b))
    takes_a = tl.where(is_tie, a_position < b_position, (a < b) | (a != a))
    return tl.where(takes_a, a, b), tl.where(takes_a, a_position, b_position)


@triton.jit
def later_maximum(a, a_position, b, b_position):
    takes_b = ~(b <= a) & (a == a)
    return tl.where(takes_b, b, a), tl.where(takes_b, b_position, a_position)


@triton.jit
def later_minimum(a, a_position, b, b_position):
    takes_b = ~(b >= a) & (a == a)
    return tl.where(takes_b, b, a), tl.where(takes_b, b_position, a_position)


@triton.jit
def round_to_tf32(x):
    # Tensor cores would only cut the low bits off, which makes every product a little too small.
    rounded = (x.to(tl.int32, bitcast=True) + 0x1000) & -0x2000
    return tl.where(tl.abs(x) < 3e38, rounded.to(tl.float32, bitcast=True), x)


@triton.jit
def fast_mish(x):
    # tanh(log(1 + e)) is n / (n + 2), and from 20 on that rounds to 1.
    e = tl.exp(tl.minimum(x, 20.0))
    n = e * (e + 2)
    return x * (n / (n + 2))


@triton.jit
def rough_sigmoid(x):
    # A GPU has one instruction for this root, and needs several for a division.
    root = tl.rsqrt(1 + tl.exp2(x * -1.4426950408889634))
    return root * root


@triton.jit
def rough_normal_cdf(x):
    # The polynomial is a fit to the tail's logarithm. From -5 on, the relative error is below 2e-4.
    a = tl.abs(x)
    slope = (((-0.0002778539 * a + 0.005405226) * a - 0.04685056) * a - 0.4657703) * a - 1.14877
    tail = tl.exp2(slope * a - 1)
    return tl.where(x < 0, tail, 1 - tail)


@triton.jit
def log_add_exp(a, b):
    higher = tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)
    # Two equal infinities have no difference.
    distance = tl.where(a == b, 0, tl.abs(a - b))
    return higher + tl.log(1 + tl.exp(-distance))


@triton.jit
def random_bits(seed, position, stream):
    low, high = position.to(tl.uint32), (position >> 32).to(tl.uint32)
    zero = tl.zeros_like(low)
    first, second, _, _ = tl.philox(seed, low, high, zero + stream.to(tl.uint32), zero)
    return (first.to(tl.int64) << 32) | second.to(tl.int64)


@triton.jit
def publish_part(slot_ptr, result):
    # A slot is 0 until its part is there. One word says both, so the blocks need no fence.
    word = tl.maximum(~result.to(tl.uint32, bitcast=True), 1).to(tl.int32, bitcast=True)
    tl.atomic_xchg(slot_ptr + tl.arange(0, 1), word, sem="relaxed")


@triton.jit
def wait_for_parts(slots_ptr, parts, identity, LANES: tl.constexpr):
    # Returns the parts, and whether some are still missing after about 150 microseconds. There is
    # a lane for each thread, so no two threads load one slot, and all come to the same answer.
    each = tl.arange(0, LANES)[None, :]
    words = tl.load(slots_ptr + each, each < parts, other=1, volatile=True)
    missing = tl.sum((words == 0).to(tl.int32))
    tries = 0
    while (missing > 0) & (tries < 200):
        words = tl.load(slots_ptr + each, each < parts, other=1, volatile=True)
        missing = tl.sum((words == 0).to(tl.int32))
        tries += 1
    return tl.where(each < parts, (~words).to(tl.float32, bitcast=True), identity), missing > 0
