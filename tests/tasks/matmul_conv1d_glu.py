import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(6, 16, 5, padding="same")

    def forward(self, x):
        return F.glu(self.conv(x), dim=1).mean(-1)


def get_inputs():
    return [torch.randn(2, 6, 50)]


def get_init_inputs():
    return []
