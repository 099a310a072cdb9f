import torch


def matmul_inputs(M, N, K):
    return {"a": torch.randn(M, K).half(), "b": torch.randn(K, N).half()}


def matmul(a, b):
    return (a.float() @ b.float()).half()


def softmax(x):
    return x.float().softmax(dim=1).half()
