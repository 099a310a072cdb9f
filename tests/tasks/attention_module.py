import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)

    def forward(self, x, mask):
        return self.attention(x, x, x, attn_mask=mask, need_weights=False)[0]


def get_inputs():
    return [torch.randn(2, 21, 64), torch.randn(21, 21)]


def get_init_inputs():
    return [64, 4]
