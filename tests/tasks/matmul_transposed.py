import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a, b, v):
        return a.t() @ b.t(), b @ v


def get_inputs():
    return [
        torch.randn(45, 33, dtype=torch.float16),
        torch.randn(100, 45, dtype=torch.float16),
        torch.randn(45, dtype=torch.float16),
    ]


def get_init_inputs():
    return []
