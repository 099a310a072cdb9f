import torch
import triton
import triton.language as tl
from tiles import gemm


@triton.jit
def relu(x, y, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + offsets, tl.maximum(tl.load(x + offsets, mask=offsets < n), 0), mask=offsets < n)


def project(x, w):
    """A TileLang kernel, and then a Triton one."""
    product = gemm(*w.shape, BN=128, stages=2)(x, w)
    y = torch.empty_like(product)
    relu[(triton.cdiv(y.numel(), 1024),)](product, y, y.numel(), BLOCK=1024)
    return y
