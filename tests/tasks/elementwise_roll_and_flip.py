import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return torch.roll(x, (2, -3), (1, 2)) + x.flip(-1) * torch.tril(x)


def get_inputs():
    return [torch.randn(2, 21, 21)]


def get_init_inputs():
    return []
