import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, logits, labels, target):
        return F.cross_entropy(logits, labels), F.mse_loss(logits, target)


def get_inputs():
    return [torch.randn(70, 1000), torch.randint(1000, (70,)), torch.randn(70, 1000)]


def get_init_inputs():
    return []
