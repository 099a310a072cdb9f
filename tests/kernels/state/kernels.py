"""Functions whose kernels or tensors depend on Python's state, each with a plain reference."""

import collections
import dataclasses
import functools
import random
import time

import settings
import torch
import triton
import triton.language as tl


@triton.jit
def combine(x, other, y, n, factor):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    value = tl.load(x + i, mask=i < n) * factor
    if other is not None:
        value += tl.load(other + i, mask=i < n)
    tl.store(y + i, value, mask=i < n)


def scaled(x, factor, plus=None, into=None):
    y = torch.empty_like(x) if into is None else into
    combine[(triton.cdiv(x.numel(), 64),)](x, plus, y, x.numel(), factor)
    return y


def launched(kernel, x, *more):
    y = torch.empty_like(x)
    kernel[(1,)](x, y, *more)
    return y


def times(factor):
    return lambda x: factor * x


times_2, times_3, times_5, times_6 = map(times, (2, 3, 5, 6))

# Closures.


def mean_kernel(width):
    WIDTH = tl.constexpr(width)

    @triton.jit
    def row_of(x):
        i = tl.arange(0, 128)
        return tl.load(x + tl.program_id(0) * WIDTH + i, mask=i < WIDTH, other=0.0)

    @triton.jit
    def mean(x, y):
        tl.store(y + tl.program_id(0), tl.sum(row_of(x)) / WIDTH)

    return mean


def closure(x):
    y = x.new_empty(x.shape[0])
    mean_kernel(x.shape[1])[(x.shape[0],)](x, y)
    return y


def row_means(x):
    return x.mean(1)


def gain_kernel(gain):
    FACTOR = tl.constexpr(gain)

    @triton.jit
    def amplify(x, y):
        i = tl.arange(0, 64)
        tl.store(y + i, tl.load(x + i) * FACTOR)

    return amplify


def one_factory(x):
    return launched(gain_kernel(3.0), launched(gain_kernel(2.0), x))


@dataclasses.dataclass(frozen=True)
class Row:
    width: int


def size_in_an_object(x):
    ROW = tl.constexpr(Row(x.shape[1]))

    @triton.jit
    def mean(x, y):
        i = tl.arange(0, 128)
        row = tl.load(
            x + tl.program_id(0) * ROW.value.width + i, mask=i < ROW.value.width, other=0.0
        )
        tl.store(y + tl.program_id(0), tl.sum(row) / ROW.value.width)

    y = x.new_empty(x.shape[0])
    mean[(x.shape[0],)](x, y)
    return y


def local_class(x):
    """Only this function can make the kernel, and it changes the closure after each launch."""
    Pair = collections.namedtuple("Pair", "gain width")
    for gain in (2.0, 3.0):
        PAIR = tl.constexpr(Pair(gain, len(x)))

        @triton.jit
        def amplify(x, y):
            gain: tl.constexpr = PAIR.value.gain  # noqa: B023
            width: tl.constexpr = PAIR.value.width  # noqa: B023
            i = tl.arange(0, 128)
            tl.store(y + i, tl.load(x + i, i < width) * gain, i < width)

        try:
            x = launched(amplify, x)
        finally:
            PAIR = None
    return x


# Globals.

GAIN = tl.constexpr(1.0)


@triton.jit
def gained(value):
    return value * GAIN


@triton.jit
def apply(x, y, FUNCTION: tl.constexpr):
    i = tl.arange(0, 64)
    tl.store(y + i, FUNCTION(tl.load(x + i)))


@triton.jit
def gain(x, y):
    i = tl.arange(0, 64)
    tl.store(y + i, gained(tl.load(x + i)))


def changed_global(x):
    global GAIN
    GAIN = tl.constexpr(5.0)
    return launched(gain, x)


def global_of_an_argument(x):
    global GAIN
    GAIN = tl.constexpr(5.0)
    return launched(apply, x, gained)


@triton.jit
def gain_from_settings(x, y):
    i = tl.arange(0, 64)
    tl.store(y + i, tl.load(x + i) * settings.GAIN)


def global_of_another_module(x):
    settings.GAIN = tl.constexpr(3.0)
    try:
        return launched(gain_from_settings, x)
    finally:
        settings.GAIN = tl.constexpr(1.0)


@triton.jit
def tripled(value):
    return value * 3


step = gained


@triton.jit
def one_step(x, y):
    i = tl.arange(0, 64)
    tl.store(y + i, step(tl.load(x + i)))


def changed_helper(x):
    global step
    step = tripled
    return launched(one_step, x)


# Caches.


@functools.lru_cache
def scratch(size, device):
    return torch.empty(size, device=device)


def cached_buffer(x):
    scaled(x, 2.0, into=scratch(len(x), x.device))
    return scaled(scratch(len(x), x.device), 3.0)


@functools.cache
def options(size=0):
    return {"factor": 1.0}


options()["factor"] = 3.0
options(64)["factor"] = 5.0


def edited_at_import(x):
    return scaled(scaled(x, options()["factor"]), options(len(x))["factor"])


def by_size(x):
    return x * (15 if len(x) == 64 else 3)


@functools.cache
def blocks_for(problem):
    return triton.cdiv(problem.width, 64)


def cached_number(x):
    """Its sizes stay formulas, so it needs no variant for each."""
    y = torch.empty_like(x)
    blocks_for.cache_clear()
    combine[(min(blocks_for(Row(len(x))), blocks_for(Row(4096))),)](x, None, y, len(x), 2.0)
    return y


# Assigned weights and inputs.


class Stateful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("state", torch.zeros(64))
        self.other = torch.nn.Parameter(torch.zeros(64))
        self.total = None

    def assign(self, x):
        old, self.state = self.state, scaled(x, 2.0, plus=self.state)
        return old

    def assign_data(self, x):
        self.other.data = scaled(x, 2.0, plus=self.other)

    def swap(self):
        self.state.data, self.other.data = self.other.data, self.state.data

    def accumulate(self, x):
        self.total = scaled(x, 1.0, plus=self.total)
        return self.total


def assigned(x, state):
    return {"y": state, "state": 2 * x + state}


def assigned_data(x, other):
    return {"other": 2 * x + other}


def swapped(state, other):
    return {"state": other, "other": state}


def assign_input(x, other):
    other.data = scaled(x, 2.0, plus=other)


# Tensors that outlive a call.

TOTALS = {}


def total_in_a_dict(x):
    if x.device not in TOTALS:
        TOTALS[x.device] = torch.zeros_like(x)
    return scaled(x, 1.0, plus=TOTALS[x.device], into=TOTALS[x.device])


@functools.cache
def running_total(device):
    return torch.zeros(64, device=device)


def total_in_a_cache(x):
    return scaled(x, 1.0, plus=running_total(x.device), into=running_total(x.device))


def accumulated(x, total):
    return {"y": x + total, "total": x + total}


# State that reaches no launch.

STATISTICS = {"calls": 0, "elements": 0, "seconds": 0.0, "sizes": []}


def counted(x):
    start = time.perf_counter()
    STATISTICS["calls"] += 1
    STATISTICS["elements"] += len(x)
    STATISTICS["sizes"].append(len(x))
    if STATISTICS["calls"] % 1000 == 0:
        print(f"{STATISTICS['calls']} calls took {STATISTICS['seconds']:.3f} s")
    y = scaled(x, 2.0 + 0 * random.Random(7).random())
    STATISTICS["seconds"] += time.perf_counter() - start
    return y


class Remembers(torch.nn.Module):
    """It checks that what it remembers still holds."""

    def __init__(self):
        super().__init__()
        self.shape = self.blocks = None

    def forward(self, x):
        if self.shape != x.shape:
            self.shape, self.blocks = x.shape, triton.cdiv(len(x), 64)
        y = torch.empty_like(x)
        combine[(self.blocks,)](x, None, y, len(x), 2.0)
        return y
