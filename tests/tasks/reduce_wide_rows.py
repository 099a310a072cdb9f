import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x.softmax(-1), x.argmax(1), x.argmin(1), x.amin(1), F.layer_norm(x, x.shape[1:])


def get_inputs():
    return [torch.randn(2, 20011)]


def get_init_inputs():
    return []
