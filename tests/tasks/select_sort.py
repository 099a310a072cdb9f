import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, n, long):
        return (
            *x.sort(dim=0, descending=True),
            n.argsort(dim=1, stable=True),
            long.argsort(stable=True),
        )


def get_inputs():
    return [torch.randn(100, 3), torch.randint(20, (2, 150)), torch.randn(4100)]


def get_init_inputs():
    return []
