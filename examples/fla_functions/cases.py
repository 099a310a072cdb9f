"""Inputs for `precast test`. Random ones would not do: keys have unit length, and gates decay."""

import itertools

import torch

CHUNK = 64


def dense(B, H, D, T=1):
    q, k = torch.nn.functional.normalize(torch.randn(2, B, T, H, D), dim=-1)
    return {"q": q, "k": k, "g": -0.1 * torch.rand(B, T, H), "beta": torch.rand(B, T, H)}


def packed(T, N, H, D):
    N = min(N, T)
    starts = [T * index // N for index in range(N + 1)]
    counts = [-((start - end) // CHUNK) for start, end in itertools.pairwise(starts)]
    indices = [(i, chunk) for i, count in enumerate(counts) for chunk in range(count)]
    return {
        **dense(1, H, D, T),
        "N": N,
        "chunks": len(indices),
        "cu_seqlens": starts,
        "chunk_indices": indices,
        "chunk_offsets": [0, *itertools.accumulate(counts)],
    }
