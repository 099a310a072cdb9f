"""Inputs and references for `precast test`."""

import torch


def rms_norm_inputs(rows, n_cols):
    return {"x": torch.randn(rows, n_cols), "w": torch.randn(n_cols)}


def rms_norm(x, w, eps):
    rstd = torch.rsqrt(x.float().square().mean(1) + eps)
    return {"y": x * rstd[:, None] * w, "rstd": rstd}


def swiglu_inputs(rows, n_cols):
    return {"a_ptr": torch.randn(rows, n_cols), "b_ptr": torch.randn(rows, n_cols)}


def swiglu(a_ptr, b_ptr):
    return torch.nn.functional.silu(a_ptr.float()) * b_ptr


def matmul_inputs(M, N, K):
    return {"a": torch.randn(M, K), "b": torch.randn(K, N)}


def matmul(a, b):
    return a.float() @ b.float()
