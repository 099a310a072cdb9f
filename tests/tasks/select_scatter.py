import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, index, source):
        return x.scatter_add(1, index, source), x.scatter(1, index, -1.0)


def get_inputs():
    return [torch.randn(6, 30), torch.randint(30, (6, 45)), torch.randn(6, 45)]


def get_init_inputs():
    return []
