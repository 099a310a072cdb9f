"""A transformer block in plain PyTorch, with no kernel in it."""

import torch.nn.functional as F
from torch import nn


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.RMSNorm(width, 1e-6), nn.RMSNorm(width, 1e-6)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        tokens, width = x.shape
        q, k, v = self.qkv(self.attention_norm(x)).view(tokens, 3, self.heads, -1).unbind(1)
        q, k, v = (tensor.transpose(0, 1) for tensor in (q, k, v))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(0, 1).reshape(tokens, width))
        return x + self.down(F.gelu(self.up(self.mlp_norm(x))))
