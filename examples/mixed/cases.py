"""Inputs and references for `precast test`. They need neither TileLang nor nvcc."""

import torch


def gemm_inputs(M, N, K):
    return {"a": torch.randn(M, K), "b": torch.randn(N, K)}


def gemm(a, b):
    return a.float() @ b.float().T


def attention_inputs(heads, length, D):
    return {name: torch.randn(heads, length, D) for name in "qkv"}


def attention(q, k, v):
    q, k, v = (tensor[None].float() for tensor in (q, k, v))
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)[0]


def center_inputs(rows, WIDTH):
    return {"x": torch.randn(rows, WIDTH) + 1}


def center(x):
    return {"means": x.mean(1), "y": x - x.mean(1, keepdim=True)}


def add_bias_inputs(rows, columns):
    return {"x": torch.randn(rows, columns), "bias": torch.randn(columns)}


def add_bias(x, bias):
    x += bias


def relu_inputs(n):
    return {"x": torch.randn(n)}


def relu(x):
    return x.relu()


def project(x, w):
    return gemm(x, w).relu()
