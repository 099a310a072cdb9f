import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x.sum(0), x.mean(0), x.max(0).values, x.amin(0), x.argmax(0), x.argmin(0)


def get_inputs():
    return [torch.randn(300, 45)]


def get_init_inputs():
    return []
