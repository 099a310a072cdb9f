import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.ConvTranspose2d(5, 6, 3, stride=2, padding=1, output_padding=1)

    def forward(self, x):
        return self.conv(x).tanh()


def get_inputs():
    return [torch.randn(2, 5, 7, 6)]


def get_init_inputs():
    return []
