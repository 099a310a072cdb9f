import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return (
            x.sum(1),
            x.mean(-1, keepdim=True),
            x.amax(1),
            x.min(1).values,
            x.argmax(1),
            x.argmin(1),
        )


def get_inputs():
    return [torch.randn(21, 333)]


def get_init_inputs():
    return []
