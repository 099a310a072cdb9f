"""Functions that between them use all that an exported function may."""

import functools
import math

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def affine(x, y, scale, shift, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + offsets, scale * tl.load(x + offsets, mask=offsets < n) + shift, mask=offsets < n)


@triton.jit
def row_sums(x, sums, row_stride, col_stride, cols, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * row_stride + lanes * col_stride, lanes < cols, other=0)
    tl.store(sums + tl.program_id(0), tl.sum(row))


def _zero_total(arguments):
    arguments["total"].zero_()


@triton.autotune(
    [triton.Config({"BLOCK": block}, pre_hook=_zero_total) for block in (32, 64, 128)], key=["n"]
)
@triton.heuristics({"IS_EVEN": lambda arguments: arguments["n"] % arguments["BLOCK"] == 0})
@triton.jit
def accumulate(x, total, n, BLOCK: tl.constexpr, IS_EVEN: tl.constexpr):
    tl.static_assert(BLOCK == 64)
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets) if IS_EVEN else tl.load(x + offsets, offsets < n, other=0)
    tl.atomic_add(total, tl.sum(values))


@triton.jit
def double_tiles(source, target):
    at = [tl.program_id(0) * 16, 0]
    target.store(at, 2 * source.load(at))


@triton.jit
def strided_partials(x, partials, n):
    total = tl.zeros([1], tl.int32)
    for i in range(tl.program_id(0), n, tl.num_programs(0)):
        total += tl.load(x + i)
    tl.store(partials + tl.program_id(0) + tl.arange(0, 1), total)


def scaled(x, scale, shift=0.0):
    y = torch.empty_like(x)
    affine[(triton.cdiv(x.numel(), 256),)](x, y, float(scale), shift, x.numel(), 256)
    return y


def chain(x, scale):
    for _ in range(5):
        x = scaled(x, scale, 1.0)
    return x


def fills(x, value, count):
    wide = x.new_zeros(len(x), 5)
    wide[:, 1::2] = 2.5
    wide[:, 0].fill_(value)
    return (
        torch.zeros(x.shape, device=x.device, dtype=torch.float16),
        torch.ones_like(x, dtype=torch.bfloat16),
        torch.full((len(x),), -3, device=x.device),
        x.new_full(x.size(), 0.1, dtype=torch.float64),
        torch.full_like(x, count, dtype=torch.int32),
        x.new_ones(len(x), dtype=torch.bool),
        wide,
    )


def copies(x, row):
    spread = torch.empty(x.shape, dtype=torch.float16, device=x.device).copy_(row)
    shifted = x.clone()
    shifted[:, 1:] = shifted[:, :-1].clone()
    return x.t().contiguous(), x[:, ::2], spread, shifted, x.to(torch.bfloat16), x.t().reshape(-1)


def views(x):
    y = scaled(x, 2.0)
    first, second = y.view(len(x), 2, -1).unbind(1)
    return x, y, y, second.unsqueeze(0), first.view(torch.int16), scaled(x, 3.0).t()


@functools.lru_cache
def _block_for(cols):
    return max(1 << (cols - 1).bit_length(), 16)


def sums(x, wants_columns):
    x = x.t() if wants_columns is True else x
    rows, cols = x.shape
    out = torch.empty(max(x.shape), dtype=x.dtype, device=x.device).zero_()
    row_sums[(rows,)](x, out, *x.stride(), int(cols), _block_for(cols))
    return out


def total(x):
    out = x.new_empty(())
    accumulate[lambda meta: (math.ceil(len(x) / meta["BLOCK"]),)](x, out, len(x))
    return out


def doubled(x):
    y = torch.empty_like(x)
    descriptors = [TensorDescriptor.from_tensor(tensor, [16, 32]) for tensor in (x, y)]
    double_tiles[(triton.cdiv(len(x), 16),)](*descriptors)
    return y


def persistent_total(x):
    blocks = min(torch.cuda.get_device_properties(x.device).multi_processor_count, len(x))
    partials = x.new_empty(blocks)
    strided_partials[(blocks,)](x, partials, len(x))
    out = x.new_empty(1)
    strided_partials[(1,)](partials, out, blocks)
    return out


class Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx, state, bias, other):
        ctx.save_for_backward(state)
        affine[(triton.cdiv(len(state), 256),)](state, state, 2.0, 0.0, len(state), 256)
        if bias is not None:
            state[: len(state) // 2].copy_(bias[len(state) - len(state) // 2 :])
        return scaled(state, 0.5), scaled(other, 3.0)


@torch.library.custom_op("precast_tests::negated", mutates_args=())
def negated(x: torch.Tensor) -> torch.Tensor:
    @triton.jit
    def negate(x, y, n):
        offsets = tl.program_id(0) * 128 + tl.arange(0, 128)
        tl.store(y + offsets, -tl.load(x + offsets, offsets < n), offsets < n)

    y = x.new_empty(x.shape)
    negate[(triton.cdiv(len(x), 128),)](x, y, len(x))
    return y


def twice_negated(x):
    return torch.ops.precast_tests.negated(scaled(negated(x), 2.0))
