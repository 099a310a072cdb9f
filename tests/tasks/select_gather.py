import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(50, 40)

    def forward(self, tokens, x, index):
        return self.table(tokens) + x.gather(2, index)


def get_inputs():
    return [torch.randint(50, (3, 9)), torch.randn(3, 9, 70), torch.randint(70, (3, 9, 40))]


def get_init_inputs():
    return []
