import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return (a * b).sum(1) / (a.norm(dim=1) * b.norm(dim=1))


def get_inputs():
    return [torch.randn(8192, 2048), torch.randn(8192, 2048)]


def get_init_inputs():
    return []
