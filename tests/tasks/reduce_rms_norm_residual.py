import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width, eps=1e-6):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, dtype=torch.bfloat16))
        self.eps = eps

    def forward(self, x, residual):
        total = x + residual
        wide = total.float()
        normed = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + self.eps)
        return normed.to(x.dtype) * self.weight, total


def get_inputs():
    return [
        torch.randn(13, 1000, dtype=torch.bfloat16),
        torch.randn(13, 1000, dtype=torch.bfloat16),
    ]


def get_init_inputs():
    return [1000]
