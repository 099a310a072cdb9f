import triton
import triton.language as tl


@triton.jit
def scale(x, y, alpha, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + offsets, alpha * tl.load(x + offsets, mask=offsets < n), mask=offsets < n)


@triton.jit
def mark(out, TAG: tl.constexpr):
    tl.store(out, TAG)
