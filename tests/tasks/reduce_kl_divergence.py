import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return F.kl_div(a.log_softmax(-1), b.softmax(-1), reduction="batchmean")


def get_inputs():
    return [torch.randn(12, 200), torch.randn(12, 200)]


def get_init_inputs():
    return []
