import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.cell = nn.GRUCell(24, width)
        self.lstm = nn.LSTMCell(24, width)
        self.plain = nn.RNNCell(24, width)

    def forward(self, x, h):
        return self.cell(x, h), self.lstm(x, (h, h * 2)), self.plain(x, h)


def get_inputs():
    return [torch.randn(7, 24), torch.randn(7, 40)]


def get_init_inputs():
    return [40]
