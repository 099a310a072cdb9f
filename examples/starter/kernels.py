import triton
import triton.language as tl


@triton.jit
def scale(x, y, alpha, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    tl.store(y + offsets, alpha * tl.load(x + offsets, mask=inside), mask=inside)
