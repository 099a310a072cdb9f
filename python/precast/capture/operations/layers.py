"""PyTorch's own compound functions, written in the operations that templates cover."""

from functools import partial
from typing import Any

import torch

from precast.capture.operations.products import linear
from precast.capture.operations.reductions import loss_of
from precast.capture.operations.steps import COMPUTATIONS, computation, narrowed, pointwise, widened


def _rearranged(x: Any, split: list[Any], order: tuple[int, ...], joined: list[Any]) -> Any:
    batch = x.sizes[:-3]
    parts = x.reshape([*batch, *split])
    moved = parts.permute([*range(len(batch)), *(len(batch) + axis for axis in order)])
    return moved.clone(memory_format=torch.contiguous_format).view([*batch, *joined])


@computation("pixel_shuffle")
def _pixel_shuffle(x: Any, upscale_factor: int) -> Any:
    (channels, height, width), by = x.sizes[-3:], upscale_factor
    fewer = channels // (by * by)
    split, joined = [fewer, by, by, height, width], [fewer, height * by, width * by]
    return _rearranged(x, split, (0, 3, 1, 4, 2), joined)


@computation("pixel_unshuffle")
def _pixel_unshuffle(x: Any, downscale_factor: int) -> Any:
    by = downscale_factor
    channels, height, width = x.sizes[-3], x.sizes[-2] // by, x.sizes[-1] // by
    split, joined = [channels, height, by, width, by], [channels * by * by, height, width]
    return _rearranged(x, split, (0, 2, 4, 1, 3), joined)


def _gates(
    x: Any, state: Any, w_ih: Any, w_hh: Any, b_ih: Any = None, b_hh: Any = None
) -> tuple[Any, Any]:
    return linear(x, w_ih, b_ih), linear(state, w_hh, b_hh)


def _rnn_cell(activation: str, x: Any, state: Any, *weights: Any) -> Any:
    new, old = _gates(x, state, *weights)
    return getattr(new + old, activation)()


@computation("gru_cell")
def _gru_cell(x: Any, state: Any, *weights: Any) -> Any:
    new, old = (gates.chunk(3, -1) for gates in _gates(x, state, *weights))
    reset, update = ((new[gate] + old[gate]).sigmoid() for gate in range(2))
    return (new[2] + reset * old[2]).tanh().lerp(state, update)


@computation("lstm_cell")
def _lstm_cell(x: Any, states: Any, *weights: Any) -> Any:
    new, old = _gates(x, states[0], *weights)
    admit, forget, fresh, show = (new + old).chunk(4, -1)
    cell = forget.sigmoid() * states[1] + admit.sigmoid() * fresh.tanh()
    return show.sigmoid() * cell.tanh(), cell


@computation("cosine_similarity")
def _cosine_similarity(x1: Any, x2: Any, dim: int = 1, eps: float = 1e-8) -> Any:
    a, b = map(widened, COMPUTATIONS["broadcast_tensors"](x1, x2))
    lengths = [(each * each).sum(dim).sqrt().clamp(min=eps) for each in (a, b)]
    return narrowed((a * b).sum(dim) / (lengths[0] * lengths[1]), x1.dtype)


@computation("pairwise_distance")
def _pairwise_distance(
    x1: Any, x2: Any, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Any:
    return COMPUTATIONS["linalg_vector_norm"](x1 - x2 + eps, p, -1, keepdim)


@computation("kl_div")
def _kl_div(x: Any, target: Any, reduction: int, *, log_target: bool = False) -> Any:
    if log_target:
        return loss_of(target.exp() * (target - x), reduction)
    own: Any = pointwise("where", target == 0, 0.0, target * target.log())
    return loss_of(own - target * x, reduction)


COMPUTATIONS.update({f"rnn_{name}_cell": partial(_rnn_cell, name) for name in ("tanh", "relu")})
