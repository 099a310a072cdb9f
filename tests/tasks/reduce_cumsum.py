import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, n):
        return x.cumsum(1), x.cumsum(0)[:, :5], n.cumsum(-1)


def get_inputs():
    return [torch.randn(3, 90), torch.randint(9, (2, 2500))]


def get_init_inputs():
    return []
