import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Upsample(scale_factor=3, mode="bilinear", align_corners=True)

    def forward(self, x, skip):
        return self.up(x) + skip


def get_inputs():
    return [
        torch.randn(1, 4, 6, 7, dtype=torch.float16),
        torch.randn(1, 4, 18, 21, dtype=torch.float16),
    ]


def get_init_inputs():
    return []
