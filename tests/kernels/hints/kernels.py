"""Kernels to which only some hints matter, and kernels with constants that come at run time."""

import triton
import triton.language as tl


@triton.jit
def paged(cache, table, out, width, stride, count):
    """Copies 32 rows of each sequence from pages of 16 rows."""
    rows, lanes = tl.arange(0, 32)[:, None], tl.arange(0, 64)[None, :]
    sequence = tl.program_id(0)
    pages = tl.load(table + sequence * width + rows // 16)
    values = tl.load(cache + (pages * 16 + rows % 16) * stride + lanes, mask=rows < count, other=0)
    tl.store(out + (sequence * 32 + rows) * 64 + lanes, values)


@triton.jit
def indexed(cache, table, out, width, stride):
    """The same with pages of one row, so that neighbours in the table are read together."""
    rows, lanes = tl.arange(0, 32), tl.arange(0, 64)[None, :]
    sequence = tl.program_id(0)
    pages = tl.load(table + sequence * width + rows)[:, None]
    values = tl.load(cache + pages * stride + lanes)
    tl.store(out + (sequence * 32 + rows[:, None]) * 64 + lanes, values)


@triton.jit
def biased(x, bias, out, stride, step, width):
    """Adds one row of `bias` to 32 rows of `x`."""
    rows, lanes = tl.arange(0, 32)[:, None], tl.arange(0, 64)
    values = tl.load(x + rows * stride + lanes[None, :] * step)
    values += tl.load(bias + tl.program_id(0) * width + lanes)[None, :]
    tl.store(out + (tl.program_id(0) * 32 + rows) * 64 + lanes[None, :], values)


def read_pages(cache, table):
    out = cache.new_empty(table.shape[0], 32, 64)
    paged[(table.shape[0],)](cache, table, out, table.stride(0), cache.stride(0), 32)
    return out


@triton.jit
def _start_of(layer, SIZE: tl.constexpr):
    return layer * SIZE


@triton.jit
def locate(out, layer, POOL: tl.constexpr, WIDTH: tl.constexpr):
    LAYER_SIZE: tl.constexpr = POOL * WIDTH
    IS_SMALL: tl.constexpr = POOL < 100
    tl.store(out, _start_of(layer, LAYER_SIZE))
    tl.store(out + 1, (POOL - 8) // 16)
    tl.store(out + 2, 1 if IS_SMALL or WIDTH == 1 else 2)


def locate_in(pool, layer):
    out = pool.new_empty(3)
    locate[(1,)](out, layer, POOL=pool.shape[0], WIDTH=pool.shape[1])
    return out
