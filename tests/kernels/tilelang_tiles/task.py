"""The seven operations that the TileLang back end covers."""

import torch
from torch import nn


def seven(a, b, row):
    return a + b, a - row, 2 - a * b, a / b, torch.maximum(a, b), torch.minimum(row, a), a.amax(0)


class Model(nn.Module):
    def forward(self, a, b, row):
        return seven(a, b, row)


def get_inputs():
    return [torch.randn(37, 203), torch.randn(37, 203), torch.randn(203)]


def get_init_inputs():
    return []
