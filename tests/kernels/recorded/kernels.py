"""Launchers with the habits of an engine's, for `precast record`."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale_rows(x, bias, y, stride, alpha, cols, BLOCK: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, BLOCK)
    value = alpha * tl.load(x + row * stride + i, i < cols)
    if bias is not None:
        value += tl.load(bias + i, i < cols)
    tl.store(y + row * cols + i, value, i < cols)


def scale(x, bias, alpha, mode="plain", verbose=False):
    rows, cols = x.shape
    y = torch.empty(rows, cols, dtype=x.dtype, device=x.device)
    scale_rows[(rows,)](x, bias, y, x.stride(0), alpha, cols, triton.next_power_of_2(cols))
    return y, x, rows


@triton.jit
def sum_segments(x, starts, out, WIDTH: tl.constexpr):
    segment, i = tl.program_id(0), tl.arange(0, WIDTH)
    # Random offsets would be out of bounds here, because the first valid one is 100.
    start, end = tl.load(starts + segment) - 100, tl.load(starts + segment + 1) - 100
    total = tl.load(x + start * WIDTH + i)
    for row in range(start + 1, end):
        total += tl.load(x + row * WIDTH + i)
    tl.store(out + segment * WIDTH + i, total)


def _segments(x, starts, out):
    sum_segments[(out.shape[0],)](x, starts, out, x.shape[1])
    return out


OPERATORS = {"segments": _segments}


def halves(x):
    return x[: (x.shape[0] + 1) // 2] + 1


@triton.jit
def fill(x, VALUE: tl.constexpr):
    tl.store(x + tl.program_id(0), VALUE)
