import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return (
            torch.cat([a.t(), 2 * b], dim=1),
            a[1::2, 3:].contiguous(),
            F.pad(b, (1, 2), mode="reflect"),
        )


def get_inputs():
    return [torch.randn(70, 45), torch.randn(45, 13)]


def get_init_inputs():
    return []
