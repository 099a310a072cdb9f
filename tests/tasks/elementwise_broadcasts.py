import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, row, column):
        return (x - row) / column + 0.5 * row


def get_inputs():
    return [torch.randn(3, 41, 70), torch.randn(70), torch.rand(41, 1) + 1]


def get_init_inputs():
    return []


def get_input_groups():
    return [get_inputs(), [torch.randn(3, 5, 19), torch.randn(19), torch.rand(5, 1) + 1]]
