import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return (
            F.cosine_similarity(a, b, dim=1),
            F.normalize(a, dim=-1),
            a.std(0),
            F.pairwise_distance(a, b),
        )


def get_inputs():
    return [torch.randn(19, 130), torch.randn(19, 130)]


def get_init_inputs():
    return []
