import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, p):
        return (
            x.exp(),
            x.exp2(),
            x.expm1(),
            p.log(),
            p.log2(),
            p.log1p(),
            p.sqrt(),
            p.rsqrt(),
            x.sin(),
            x.cos(),
            x.tan(),
            x.atan(),
            x.tanh().asin(),
            x.sigmoid().acos(),
            x.sinh(),
            x.cosh(),
            x.erf(),
            x.abs(),
            -x,
            x.floor(),
            x.ceil(),
            x.round(),
            p**x,
            x**3,
        )


def get_inputs():
    return [torch.rand(7, 99) * 2 - 1, torch.rand(7, 99) + 0.1]


def get_init_inputs():
    return []
