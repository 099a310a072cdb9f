import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return torch.bmm(a, b) * 0.5


def get_inputs():
    return [
        torch.randn(3, 40, 24, dtype=torch.bfloat16),
        torch.randn(3, 24, 70, dtype=torch.bfloat16),
    ]


def get_init_inputs():
    return []


def get_input_groups():
    return [
        get_inputs(),
        [
            torch.randn(2, 17, 24, dtype=torch.bfloat16),
            torch.randn(2, 24, 70, dtype=torch.bfloat16),
        ],
    ]
