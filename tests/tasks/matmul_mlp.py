import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, 100), nn.ReLU(), nn.Linear(100, width))

    def forward(self, x):
        return x + self.layers(x)


def get_inputs():
    return [torch.randn(5, 48)]


def get_init_inputs():
    return [48]
