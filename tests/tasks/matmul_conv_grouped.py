import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(8, 12, (3, 2), dilation=2, groups=2, bias=False)
        self.norm = nn.BatchNorm2d(12)

    def forward(self, x):
        return self.norm(self.conv(x))


def get_inputs():
    return [torch.randn(2, 8, 12, 11)]


def get_init_inputs():
    return []
