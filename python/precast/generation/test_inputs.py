"""Valid inputs of a text model's methods, for `precast test` and `precast bench`."""

import torch

_Inputs = dict[str, torch.Tensor]
# Every model of transformers has at least this many positions, but for those made for tests.
_LONGEST = 64


def _paged(
    lengths: torch.Tensor, width: int, pages: int, page_tokens: int, elements: int
) -> _Inputs:
    """Each sequence gets pages of its own, in a random order. One that does not fit is idle."""
    table = torch.full((len(lengths), width), -1)
    positions = torch.full((len(lengths),), -1)
    free = torch.randperm(pages)
    for sequence, length in enumerate(lengths.tolist()):
        room = min(width, len(free)) * page_tokens
        if length <= room:
            known = int(torch.randint(max(min(room, _LONGEST) - length, 0) + 1, ()))
            count = -(-(known + length) // page_tokens)
            positions[sequence], table[sequence, :count], free = known, free[:count], free[count:]
    return {"positions": positions, "block_table": table, "cache": torch.randn(pages, elements)}


def for_prefill(
    N: int, B: int, W: int, pages: int, vocabulary: int, page_tokens: int, page_elements: int
) -> _Inputs:
    lengths = torch.bincount(torch.randint(B, (N,)), minlength=B).clamp(max=W * page_tokens)
    paged = _paged(lengths, W, pages, page_tokens, page_elements)
    return paged | {"tokens": torch.randint(vocabulary, (N,)), "lengths": lengths}


def for_decode(
    B: int, W: int, pages: int, vocabulary: int, page_tokens: int, page_elements: int
) -> _Inputs:
    paged = _paged(torch.ones(B, dtype=torch.int64), W, pages, page_tokens, page_elements)
    return paged | {"tokens": torch.randint(vocabulary, (B,))}


def for_sample(B: int, vocabulary: int) -> _Inputs:
    def some(*values: float) -> torch.Tensor:
        return torch.tensor(values)[torch.randint(len(values), (B,))]

    return {
        "logits": torch.randn(B, vocabulary) * 4,
        "temperature": some(0, 0.7, 1.5),
        "top_k": some(0, 1, 40),
        "top_p": some(1, 0.9, 0.3),
        "seeds": torch.randint(1 << 40, (B,)),
        "positions": torch.randint(1000, (B,)),
    }
