import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(1024)

    def forward(self, x, residual):
        return F.gelu(self.norm(x + residual))


def get_inputs():
    return [torch.randn(8192, 1024), torch.randn(8192, 1024)]


def get_init_inputs():
    return []
