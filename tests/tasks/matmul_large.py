import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a, b, c):
        return a @ b, a @ c, a[:, :32].float() @ c[:32, :500].float()


def get_inputs():
    return [
        torch.randn(1500, 520, dtype=torch.bfloat16),
        torch.randn(520, 2100, dtype=torch.bfloat16),
        torch.randn(520, 1000, dtype=torch.bfloat16),
    ]


def get_init_inputs():
    return []
