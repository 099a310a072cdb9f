import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        values, indices = x.topk(5, dim=-1)
        return values.softmax(-1), indices


def get_inputs():
    return [torch.randn(4, 1500)]


def get_init_inputs():
    return []
