import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4096, dtype=torch.bfloat16))

    def forward(self, x, residual):
        total = x + residual
        wide = total.float()
        normed = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
        return normed.to(x.dtype) * self.weight, total


def get_inputs():
    return [
        torch.randn(4096, 4096, dtype=torch.bfloat16),
        torch.randn(4096, 4096, dtype=torch.bfloat16),
    ]


def get_init_inputs():
    return []
