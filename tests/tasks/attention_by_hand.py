import torch
from torch import nn


class Model(nn.Module):
    def forward(self, q, k, v):
        scores = q @ k.transpose(-2, -1) / q.shape[-1] ** 0.5
        seen = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).tril()
        return scores.masked_fill(~seen, float("-inf")).softmax(-1) @ v


def get_inputs():
    return [torch.randn(3, 45, 32), torch.randn(3, 45, 32), torch.randn(3, 45, 32)]


def get_init_inputs():
    return []
