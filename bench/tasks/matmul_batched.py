import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return torch.bmm(a, b)


def get_inputs():
    return [
        torch.randn(32, 512, 512, dtype=torch.float16),
        torch.randn(32, 512, 1024, dtype=torch.float16),
    ]


def get_init_inputs():
    return []
