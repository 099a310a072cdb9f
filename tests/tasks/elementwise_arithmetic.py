import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return a - b, b - a, a / b, 2 / b, 3 - a, a * b, torch.maximum(a, b), torch.min(a, b)


def get_inputs():
    return [torch.randn(37, 53), torch.rand(37, 53) + 0.5]


def get_init_inputs():
    return []
