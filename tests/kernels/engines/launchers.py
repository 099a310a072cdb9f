import dataclasses
import math
from math import log2
from typing import NamedTuple

import torch
import triton
import triton.language as tl


@triton.jit
def scale(x, y, alpha, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + offsets, alpha * tl.load(x + offsets, offsets < n), offsets < n)


def launch(x, y, alpha=2.0, block=128):
    scale[(triton.cdiv(y.numel(), block),)](x, y, alpha, y.numel(), block)


def guarded(x, y):
    with torch.accelerator.device_index(x.device.index):
        launch(x, y, block=triton.next_power_of_2(100))


def from_list(x, y):
    launch(x.new_tensor([0.5, -1.5, 2.5]), y)


class Buffer:
    def __init__(self, tensor, offset):
        self.dtype, self._address = tensor.dtype, tensor.data_ptr() + offset * tensor.itemsize

    def data_ptr(self):
        return self._address


def wrapped(x, y):
    launch(Buffer(x, 3), y)


class OwnTuner(triton.runtime.Autotuner):
    def run(self, *arguments, **keywords):
        assert len(self.configs) == 1, "this would time each configuration"
        self.best_config = self.configs[0]
        return self.fn.run(*arguments, **keywords, **self.best_config.all_kwargs())


class LaunchCache(triton.KernelInterface):
    def __init__(self, fn):
        self.fn, self.caches = fn, ({},)

    def run(self, *arguments, grid, warmup):
        key = tuple(a.data_ptr() % 16 == 0 if hasattr(a, "data_ptr") else a for a in arguments)
        cache = self.caches[0]
        if key not in cache:
            cache[key] = self.fn.run(*arguments, grid=grid, warmup=False), self.fn.best_config
            return
        kernel, config = cache[key]
        kernel[(*grid(config.kwargs), 1, 1)](*arguments, config.kwargs["BLOCK"])


CONFIGS = [triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 256})]
cached_scale = LaunchCache(OwnTuner(scale, scale.arg_names, CONFIGS, ["n"], None, None))


def cached_launches(x, y):
    for source in (x, y):
        cached_scale[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](source, y, 3.0, len(x))


KERNELS = {}


def cached_by_address(x, y):
    key, grid = (x.data_ptr(), len(x)), (triton.cdiv(len(x), 128), 1, 1)
    if key in KERNELS:
        KERNELS[key][grid](x, y, 3.0, len(x), 128)
    else:
        KERNELS[key] = scale[grid](x, y, 3.0, len(x), 128)


FACTORS = {5: 7.0}


def table_by_size(x, y):
    launch(x, y, FACTORS.get(len(x), 1.0) if len(x) not in KERNELS else 0.0)


@triton.jit
def subtract(table, y, n):
    offsets = tl.program_id(0) * 128 + tl.arange(0, 128)
    first = tl.load(table).to(tl.pointer_type(tl.float32))
    second = tl.load(table + 1).to(tl.pointer_type(tl.float32))
    difference = tl.load(first + offsets, offsets < n) - tl.load(second + offsets, offsets < n)
    tl.store(y + offsets, difference, offsets < n)


TABLES = {}


def table_of(tensors):
    addresses = [tensor.data_ptr() for tensor in tensors]
    return torch.tensor(addresses, dtype=torch.uint64, device="cpu").to(tensors[0].device)


def pointers(parts, y):
    key = tuple(part.data_ptr() for part in parts)
    if key not in TABLES:
        TABLES[key] = table_of(parts)
    first = torch.empty_like(y)
    subtract[(triton.cdiv(len(y), 128),)](TABLES[key], first, len(y))
    # Only the table leads to `first` from here on, and `second` must not take its place.
    table, second = table_of([parts[1], first]), torch.empty_like(y)
    launch(parts[0], second)
    launch(second, y)
    subtract[(triton.cdiv(len(y), 128),)](table, y, len(y))


def table_after_fill(a, b, y, marks):
    marks[1:].fill_(-3.5)
    key = (a.data_ptr(), b.data_ptr())
    if key not in TABLES:
        TABLES[key] = table_of([a, b])
    subtract[(triton.cdiv(len(y), 128),)](TABLES[key], y, len(y))


def pointers_fused(x, y):
    filled_later = torch.empty_like(x)
    table = table_of([x, filled_later])
    filled_later.copy_(x.exp())
    subtract[(triton.cdiv(len(y), 128),)](table, y, len(y))
    filled_later.zero_()


def same_or_not(a, b, y):
    launch(a, y, 1.0 if a.data_ptr() == b.data_ptr() else 2.0)


class Pair(NamedTuple):
    first: torch.Tensor
    second: float


@dataclasses.dataclass
class Batch:
    x: torch.Tensor
    pair: "Pair | None"
    bias: torch.Tensor | None
    block: int = 128

    def launch(self, out, alpha):
        middle = torch.empty_like(out)
        launch(self.x, middle, alpha, self.block)
        launch(middle, out, self.pair[1], self.block)


def structures(batch: Batch, tables, loose, options):
    assert (batch.bias, type(batch.pair), options["kind"]) == (None, Pair, "plain")
    batch.launch(tables[7].out, loose.factor * dict(**options)["alpha"])


def flat(info_x, y):
    launch(info_x, y)


def lengths(x, lens: list[int], y):
    y[:, : max(lens)].copy_(x[:, : max(lens)])
    launch(x[0], y[0], 1.0 * sum(lens) - min(lens) + len(lens))


def offsets(starts, skip, x, y):
    if not skip.item():
        longest = (starts[1:] - starts[:-1]).max().item()
        launch(x, y, 1.0 * longest + 100 * int(starts[-1]) - 7 * starts[1].item())


def offset_inputs(B, skip_last):
    return {"starts": torch.randint(9, [B + 1]).cumsum(0), "skip": [skip_last != 0]}


def each_length(lens, x, y):
    for row, length in enumerate(lens):
        launch(x[row : row + 1], y[row : row + 1], 1.0 * length)


def rounded_roots(x, y):
    block = triton.next_power_of_2(math.ceil(math.sqrt(len(x))))
    launch(x, y, 100.0 * block + int(log2(len(x)) if len(x) > 200 else 0), 128)
