"""A transformer decoder layer with a key and value cache. It runs as it is under PyTorch."""

import torch
import triton
from torch import nn

import kernels


class Norm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x):
        y, width = torch.empty_like(x), x.shape[1]
        kernels.rms_norm[(len(x),)](x, self.weight, y, 1e-6, width, triton.next_power_of_2(width))
        return y


class Linear(nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs, bias=False)

    def forward(self, x, residual=None):
        rows, (n, k) = len(x), self.weight.shape
        y = x.new_empty(rows, n)
        bm, bn = (16, 32) if rows <= 16 else (64, 64)
        grid = (triton.cdiv(rows, bm), n // bn)
        kernels.linear[grid](x, self.weight, residual, y, rows, n, k, bm, bn, 64)
        return y


class DecoderLayer(nn.Module):
    def __init__(self, width, heads, inner):
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = Norm(width), Norm(width)
        self.qkv, self.out = Linear(width, 3 * width), Linear(width, width)
        self.gate_up, self.down = Linear(width, 2 * inner), Linear(inner, width)

    def forward(self, x, keys, values, start):
        """`x` holds the tokens from position `start` on. They are added to the cache."""
        tokens, width = x.shape
        size = width // self.heads
        qkv = self.qkv(self.attention_norm(x))
        kernels.rotate[(tokens, 2 * self.heads)](qkv, qkv.stride(0), start, size)
        q, k, v = qkv.chunk(3, dim=1)
        keys.narrow(0, start, tokens).copy_(k)
        values.narrow(0, start, tokens).copy_(v)
        mixed = torch.empty_like(x)
        grid = (triton.cdiv(tokens, 64), self.heads)
        kernels.attend[grid](
            q, keys, values, mixed, q.stride(0), tokens, start, size**-0.5, size, 64
        )
        x = self.out(mixed, residual=x)

        gate, up = self.gate_up(self.mlp_norm(x)).chunk(2, dim=1)
        hidden, inner = x.new_empty(gate.shape), gate.shape[1]
        kernels.swiglu[(tokens, triton.cdiv(inner, 512))](
            gate, up, hidden, gate.stride(0), inner, 512
        )
        return self.down(hidden, residual=x)
