import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(3, channels, 3, stride=2, padding=1)

    def forward(self, x):
        return F.max_pool2d(self.conv(x).relu(), 2)


def get_inputs():
    return [torch.randn(2, 3, 17, 19)]


def get_init_inputs():
    return [20]
