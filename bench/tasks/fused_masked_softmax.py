import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, mask):
        return (x * 0.125 + mask).softmax(-1)


def get_inputs():
    return [
        torch.randn(32, 1024, 1024, dtype=torch.float16),
        torch.randn(1024, 1024, dtype=torch.float16),
    ]


def get_init_inputs():
    return []
