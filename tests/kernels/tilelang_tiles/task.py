"""Elementwise operations and reductions, for the TileLang back end."""

import torch
import torch.nn.functional as F
from torch import nn


def operations(a, b, row):
    x, positive, count = a.tanh(), b.abs() + 0.5, (a * 9).long()
    names = "exp exp2 expm1 sin cos tan atan asin acos sinh cosh sigmoid erf floor ceil round neg"
    maths = [getattr(torch, name)(x * 0.9) for name in names.split()]
    maths += [getattr(torch, name)(positive) for name in ("log", "log2", "log1p", "sqrt", "rsqrt")]
    arithmetic = [a + b, a - row, 2 - a * b, a / positive, a.max(b), row.min(a), positive**x]
    others = [
        F.gelu(a),
        torch.where((a < b) & (count != 3), a, b),
        a.half(),
        count // -4,
        count % 5,
    ]
    reduced = [a.amax(0), a.amin(0), a.sum(0), a.var(0), a.argmax(0), positive[:5].prod(0)]
    return (
        torch.stack([each.float() for each in (*maths, *arithmetic, *others)]),
        torch.stack([each.float() for each in reduced]),
        F.layer_norm(a, row.shape, row).softmax(1),
    )


class Model(nn.Module):
    def forward(self, a, b, row):
        return operations(a, b, row)


def get_inputs():
    return [torch.randn(37, 203), torch.randn(37, 203), torch.randn(203)]


def get_init_inputs():
    return []
