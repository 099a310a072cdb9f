"""Inputs for `precast test`, and each kernel's step of the gated delta rule in plain PyTorch."""

import itertools

import torch

DIM, CHUNK, LOG2_E = 128, 64, 1.4426950216


def packing(counts):
    """Sequences with these numbers of chunks, whose last chunks are partial."""
    lengths = [count * CHUNK - int(torch.randint(CHUNK, ())) for count in counts]
    starts = [0, *itertools.accumulate(lengths)]
    indices = [(i, chunk) for i, count in enumerate(counts) for chunk in range(count)]
    return starts[-1], {"T": starts[-1], "cu_seqlens": starts, "chunk_indices": indices}


def in_two(chunks):
    return packing([count for count in (chunks // 3, chunks - chunks // 3) if count])


def spans(cu_seqlens):
    """Each chunk's sequence and tokens."""
    for sequence, (start, end) in enumerate(itertools.pairwise(cu_seqlens.tolist())):
        for first in range(start, end, CHUNK):
            yield sequence, slice(first, min(first + CHUNK, end))


def by_head(tensor, span):
    return tensor[span].float().transpose(0, 1)


def keys(*shape):
    return torch.nn.functional.normalize(torch.randn(*shape, DIM), dim=-1)


def gates(tables, H):
    raw = -0.1 * torch.rand(tables["T"], H)
    return cumsum(raw, torch.tensor(tables["cu_seqlens"]))


def decay(g, span):
    """From each token of a chunk to each later one."""
    g = by_head(g, span)
    return (g[:, :, None] - g[:, None, :]).exp2().tril()


def cumsum_inputs(chunks, H):
    T, tables = in_two(chunks)
    return {**tables, "s": -torch.rand(T, H)}


def cumsum(s, cu_seqlens):
    return torch.cat([s[span].cumsum(0) for _, span in spans(cu_seqlens)]) * LOG2_E


def solve_inputs(chunks, H):
    T, tables = in_two(chunks)
    A = torch.zeros(T, H, CHUNK)  # the kernel leaves the blocks above the diagonal alone
    return {**tables, "k": keys(T, H), "g": gates(tables, H), "beta": torch.rand(T, H), "A": A}


def solve(k, g, beta, A, cu_seqlens):
    for _, span in spans(cu_seqlens):
        rows, size = by_head(k, span), span.stop - span.start
        lower = (by_head(beta, span)[..., None] * (rows @ rows.mT) * decay(g, span)).tril(-1)
        inverse = torch.linalg.solve_triangular(
            lower, torch.eye(size).expand_as(lower), upper=False, unitriangular=True
        )
        A[span, :, :size] = inverse.transpose(0, 1)


def w_u_inputs(chunks, H):
    T, tables = in_two(chunks)
    tensors = {"k": keys(T, H), "v": torch.randn(T, H, DIM), "A": torch.randn(T, H, CHUNK)}
    return {**tables, **tensors, "g": gates(tables, H), "beta": torch.rand(T, H)}


def w_u(k, v, beta, A, g, cu_seqlens):
    w, u = torch.empty_like(k), torch.empty_like(v)
    for _, span in spans(cu_seqlens):
        mix = by_head(A, span)[..., : span.stop - span.start] * by_head(beta, span)[:, None]
        u[span] = (mix @ by_head(v, span)).transpose(0, 1)
        w[span] = (mix * by_head(g, span)[:, None].exp2() @ by_head(k, span)).transpose(0, 1)
    return w, u


def states_inputs(sequences, H):
    counts = [2 - index % 2 for index in range(sequences)]
    T, tables = packing(counts)
    del tables["chunk_indices"]
    return {
        **tables,
        "chunk_offsets": [0, *itertools.accumulate(counts)],
        "k": keys(T, H),
        "w": keys(T, H),
        "v": torch.randn(T, H, DIM),
        "g": gates(tables, H),
        "h0": torch.randn(sequences, H, DIM, DIM),
    }


def states(k, v, w, g, h0, cu_seqlens, sequences, H):
    ht = torch.zeros(sequences, H, DIM, DIM) if h0 is None else h0
    h, v_new = [], torch.empty_like(v)
    for sequence, span in spans(cu_seqlens):
        h.append(ht[sequence].clone())
        fresh, gate = by_head(v, span) - by_head(w, span) @ h[-1], by_head(g, span)[..., None]
        v_new[span] = fresh.transpose(0, 1)
        added = by_head(k, span).mT @ (fresh * (gate[:, -1:] - gate).exp2())
        ht[sequence] = h[-1] * gate[:, -1:].exp2() + added
    return {"h": torch.stack(h), "v_new": v_new, "ht": ht}


def output_inputs(chunks, H):
    T, tables = in_two(chunks)
    tensors = {"q": keys(T, H), "k": keys(T, H), "v": torch.randn(T, H, DIM)}
    return {**tables, **tensors, "g": gates(tables, H), "h": torch.randn(chunks, H, DIM, DIM)}


def output(q, k, v, h, g, cu_seqlens, scale):
    o = torch.empty_like(v)
    for state, (_, span) in zip(h.float(), spans(cu_seqlens), strict=True):
        queries = by_head(q, span)
        earlier = queries @ state * by_head(g, span)[..., None].exp2()
        within = (queries @ by_head(k, span).mT * decay(g, span)) @ by_head(v, span)
        o[span] = (scale * (earlier + within)).transpose(0, 1)
    return o


def decode_inputs(sequences, T, H):
    T = T % 2 + 1  # the kernel takes one token after another
    shape = (sequences, T, H)
    tensors = {"q": keys(*shape), "k": keys(*shape), "v": torch.randn(*shape, DIM)}
    scalars = {"g": -torch.rand(shape), "beta": torch.rand(shape)}
    return {**tensors, **scalars, "T": T, "state": torch.randn(sequences, H, DIM, DIM)}


def decode(q, k, v, g, beta, state, scale, T):
    o = torch.empty_like(v)
    for t in range(T):
        key = k[:, t, :, None].float()
        state *= g[:, t, :, None, None].exp()
        state += key.mT * beta[:, t, :, None, None] * (v[:, t, :, None] - key @ state)
        o[:, t] = scale * (q[:, t, :, None].float() @ state).squeeze(2)
    return {"o": o}
