"""Inputs and references for `precast test`. They are plain PyTorch, and do not import FlagGems."""

import torch
import torch.nn.functional as F


def softmax(self, dim):
    return self.float().softmax(dim)


def mm(a, b):
    return a.float() @ b.float()


def silu_and_mul(A, B):
    return F.silu(A.float()) * B


def rms_norm(x, weight, eps):
    return F.rms_norm(x.float(), x.shape[-1:], weight.float(), eps)


def positions(T, positions):
    return {"position_ids": torch.randint(positions, [T])}


def rotary(q, k, cos, sin, position_ids):
    c, s = (table[position_ids, None].float() for table in (cos, sin))

    def rotate(x):
        low, high = x.float().chunk(2, dim=-1)
        return torch.cat([low * c - high * s, high * c + low * s], dim=-1)

    return rotate(q), rotate(k)
