import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Linear(32, 8, bias=False)

    def forward(self, x):
        weights, experts = self.gate(x).softmax(-1).topk(2)
        weights = weights / weights.sum(-1, keepdim=True)
        return (F.one_hot(experts, 8) * weights[..., None]).sum(1)


def get_inputs():
    return [torch.randn(23, 32)]


def get_init_inputs():
    return []
