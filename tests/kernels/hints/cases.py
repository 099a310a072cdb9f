"""Inputs and references for `precast test`."""

import torch


def paged_inputs(sequences, width, stride):
    return {
        "cache": torch.randn(64, stride),
        "table": torch.randint(4, (sequences, width)),
        "out": torch.zeros(sequences, 32, 64),
    }


def paged(cache, table, count):
    rows = torch.arange(32)
    values = cache[table[:, rows // 16] * 16 + rows % 16, :64]
    return {"out": values * (rows < count)[:, None]}


def indexed(cache, table):
    return {"out": cache[table[:, :32], :64]}


def biased_inputs(stride, step, width):
    x = torch.randn(32 * stride + 64 * step)
    return {"x": x, "bias": torch.randn(2, width), "out": torch.zeros(2, 32, 64)}


def biased(x, bias, stride, step):
    return {"out": x.as_strided((32, 64), (stride, step)) + bias[:, None, :64]}


def locate_inputs():
    return {"out": torch.zeros(3)}


def locate(layer, POOL):
    return {"out": torch.tensor([layer * POOL * 4096, (POOL - 8) // 16, 1 if POOL < 100 else 2])}
