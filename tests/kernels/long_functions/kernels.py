"""Functions of any number of launches, in the shapes that whole models have."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

BLOCK = 256


@triton.jit
def blend(a, b, y, share, a_count, count, SHIFT: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    first = tl.load(a + at % a_count, mask=at < count)
    second = tl.load(b + at % 16, mask=at < count)
    tl.store(y + at, first * (1 - share) + second * share + SHIFT, mask=at < count)


@triton.jit
def add_to_tile(source, target, amount):
    row = tl.program_id(0) * 8
    target.store([row, 0], source.load([row, 0]) + amount)


def mix(a, b, step, rows=None, shift=0):
    """One launch, with a scalar that tells it from the others."""
    y = a.new_empty((len(a) if rows is None else rows, 16))
    grid = (triton.cdiv(y.numel(), BLOCK),)
    blend[grid](a, b, y, 1 / (step + 2), a.numel(), y.numel(), shift, BLOCK)
    return y


def chain(x, launches):
    h = x
    for step in range(launches):
        h = mix(h, x, step, shift=1)
    return h


def residual(x, launches):
    for step in range(0, launches, 4):
        gate, up = (mix(x, x, step + i, 4 * len(x), shift=1) for i in range(2))
        x = mix(x, mix(gate, up, step + 2, len(x)), step + 3)
    return x


def alive(x, launches):
    """Half of them make tensors of several sizes, which the other half use in reverse."""
    kept = [x]
    for step in range(launches // 2):
        kept.append(mix(kept[-1], x, step, (1 + step * step % 7) * len(x), shift=1))
    for step, earlier in enumerate(reversed(kept[1:])):
        x = mix(x, earlier, step)
    return x


def branches(x, launches):
    total = x
    for step in range(0, launches, 4):
        side = mix(mix(mix(x, x, step, shift=1), x, step + 1), x, step + 2)
        total = mix(total, side, step + 3)
    return total


def formulas(x, launches):
    h = x
    for step in range(launches - 1):
        h = mix(h, x, step, (1 + step % 3) * len(x) + step, shift=1)
    return mix(h, x, launches, len(x))


def kernels(x, launches):
    h = x
    for step in range(launches):
        h = mix(h, x, step, shift=step % 8)
    return h


def transfers(x, launches):
    """A fill and a copy come before each launch."""
    for step in range(launches):
        x = mix(x.clone(), x.new_full((16,), step), step)
    return x


def descriptors(x, launches):
    for step in range(launches):
        y = torch.empty_like(x)
        source, target = (TensorDescriptor.from_tensor(tensor, [8, 16]) for tensor in (x, y))
        add_to_tile[(triton.cdiv(len(x), 8),)](source, target, step / 8)
        x = y
    return x


class Weights(torch.nn.Module):
    """Each launch has a weight of its own."""

    def __init__(self, launches):
        super().__init__()
        self.w = torch.nn.ParameterList(torch.empty(16) for _ in range(launches))

    def forward(self, x):
        for step, weight in enumerate(self.w):
            x = mix(x, weight, step)
        return x
