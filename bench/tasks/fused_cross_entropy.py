import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, logits, labels):
        return F.cross_entropy(logits * 0.5, labels)


def get_inputs():
    return [torch.randn(2048, 8192), torch.randint(8192, (2048,))]


def get_init_inputs():
    return []
