import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gain = nn.Parameter(torch.randn(width))

    def forward(self, x):
        return self.norm(x) * self.gain


def get_inputs():
    return [torch.randn(3, 7, 200)]


def get_init_inputs():
    return [200]
