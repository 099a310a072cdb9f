import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, q, k, v):
        return F.scaled_dot_product_attention(q, k, v)


def get_inputs():
    return [torch.randn(2, 2, 50, 24), torch.randn(2, 2, 77, 24), torch.randn(2, 2, 77, 40)]


def get_init_inputs():
    return []
