"""Inputs and references for `precast test`, `tune` and `bench`."""

import torch


def linear_inputs(M, N, K):
    return {"x": torch.randn(M, K), "w": torch.randn(N, K)}


def linear(x, w):
    return x @ w.T


def towers_inputs():
    return {f"{side}_layers": torch.randn(3, 512, 512) / 23 for side in ("query", "document")}
