import torch
from torch import nn


class Model(nn.Module):
    def forward(self, k, cos, sin, cache, slots):
        first, second = k.chunk(2, dim=-1)
        rotated = k * cos[:, None] + torch.cat([-second, first], dim=-1) * sin[:, None]
        cache[slots] = rotated
        return rotated


def get_inputs():
    return [
        torch.randn(11, 4, 64, dtype=torch.float16),
        torch.randn(11, 64, dtype=torch.float16),
        torch.randn(11, 64, dtype=torch.float16),
        torch.randn(40, 4, 64, dtype=torch.float16),
        torch.randperm(40)[:11],
    ]


def get_init_inputs():
    return []
