import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return a @ b


def get_inputs():
    return [
        torch.randn(4096, 4096, dtype=torch.bfloat16),
        torch.randn(4096, 4096, dtype=torch.bfloat16),
    ]


def get_init_inputs():
    return []
