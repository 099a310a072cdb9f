import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = nn.Parameter(torch.randn(4096, dtype=torch.bfloat16))

    def forward(self, x, residual):
        return F.gelu(x + self.bias, approximate="tanh") + residual


def get_inputs():
    return [
        torch.randn(4096, 4096, dtype=torch.bfloat16),
        torch.randn(4096, 4096, dtype=torch.bfloat16),
    ]


def get_init_inputs():
    return []
