import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x, n):
        is_odd = (n % 2 == 1) & (x > 0) | ~(n != 3) ^ (x <= -1)
        return (
            torch.where(is_odd, x, 0.5).half(),
            (x * 9).long() // 4,
            is_odd,
            n.float().clamp(-2, 4),
            (n >= 0) & (n < 5),
        )


def get_inputs():
    return [torch.randn(33, 65), torch.randint(-9, 9, (33, 65))]


def get_init_inputs():
    return []
