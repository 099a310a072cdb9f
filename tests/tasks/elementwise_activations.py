import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return (
            x.relu(),
            F.gelu(x),
            F.gelu(x, approximate="tanh"),
            F.silu(x),
            F.mish(x),
            F.elu(x),
            F.selu(x),
            F.leaky_relu(x, 0.2),
            F.hardswish(x),
            F.softplus(x),
            F.hardtanh(x),
            F.logsigmoid(x),
        )


def get_inputs():
    return [3 * torch.randn(1500)]


def get_init_inputs():
    return []
