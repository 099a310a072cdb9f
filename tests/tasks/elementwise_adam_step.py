import torch
from torch import nn


class Model(nn.Module):
    def forward(self, p, g, m, v):
        m2 = torch.lerp(m, g, 0.1)
        v2 = torch.addcmul(0.999 * v, g, g, value=0.001)
        return p.addcdiv(m2, v2.sqrt() + 1e-8, value=-0.01), m2, v2


def get_inputs():
    return [torch.randn(50, 41), torch.randn(50, 41), torch.randn(50, 41), torch.rand(50, 41) + 0.1]


def get_init_inputs():
    return []
