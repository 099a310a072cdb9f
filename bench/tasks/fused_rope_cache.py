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
        torch.randn(8192, 8, 128, dtype=torch.float16),
        torch.randn(8192, 128, dtype=torch.float16),
        torch.randn(8192, 128, dtype=torch.float16),
        torch.randn(16384, 8, 128, dtype=torch.float16),
        torch.randperm(16384)[:8192],
    ]


def get_init_inputs():
    return []
