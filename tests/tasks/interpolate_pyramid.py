import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Upsample(scale_factor=2, mode="bilinear")

    def forward(self, coarse, fine):
        return (
            F.pixel_shuffle(self.up(coarse) + fine, 2),
            F.pixel_unshuffle(fine, 2),
            F.adaptive_avg_pool2d(fine, (3, 4)),
        )


def get_inputs():
    return [torch.randn(1, 8, 5, 7), torch.randn(1, 8, 10, 14)]


def get_init_inputs():
    return []
