"""The runtime suite's kernels. tests/fakes/cuda_kernels.cpp imitates them."""

import triton
import triton.language as tl


@triton.jit
def suite_scale(x, y, factor, n):
    offsets = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y + offsets, factor * tl.load(x + offsets, mask=offsets < n), mask=offsets < n)


@triton.jit
def suite_count_blocks(out):
    tl.store(out, tl.num_programs(0))


@triton.autotune([triton.Config({}, pre_hook=lambda arguments: arguments["total"].zero_())], key=[])
@triton.jit
def suite_sum(x, total, n):
    offsets = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.atomic_add(total, tl.sum(tl.load(x + offsets, mask=offsets < n, other=0)))


@triton.jit
def suite_copy(x, y, n):
    source = tl.make_tensor_descriptor(x, [n // 32, 32], [32, 1], [8, 32])
    target = tl.make_tensor_descriptor(y, [n // 32, 32], [32, 1], [8, 32])
    target.store([tl.program_id(0) * 8, 0], source.load([tl.program_id(0) * 8, 0]))
