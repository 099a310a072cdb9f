import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, q, k, v, slopes):
        positions = torch.arange(q.shape[2], device=q.device)
        distance = positions[:, None] - positions[None, :]
        bias = (-slopes[:, None, None] * distance).masked_fill(
            (distance < 0) | (distance > 8), float("-inf")
        )
        return F.scaled_dot_product_attention(q, k, v, attn_mask=bias)


def get_inputs():
    return [
        torch.randn(2, 3, 37, 32),
        torch.randn(2, 3, 37, 32),
        torch.randn(2, 3, 37, 32),
        torch.rand(3),
    ]


def get_init_inputs():
    return []
