import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return F.softmax(x * 0.125, dim=-1)


def get_inputs():
    return [torch.randn(2, 9, 777, dtype=torch.float16)]


def get_init_inputs():
    return []


def get_input_groups():
    return [get_inputs(), [torch.randn(2, 3, 50, dtype=torch.float16)]]
