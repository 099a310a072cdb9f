"""PyTorch's own compound functions, written in the operations that templates cover."""

from collections.abc import Sequence
from functools import partial

import torch

from precast.capture.numbers import Size
from precast.capture.operations.products import linear
from precast.capture.operations.reductions import loss_of, norm
from precast.capture.operations.steps import COMPUTATIONS, computation, narrowed, pointwise, widened
from precast.capture.tensors import Tensor


def _rearranged(x: Tensor, split: list[Size], order: tuple[int, ...], joined: list[Size]) -> Tensor:
    batch = x.sizes[:-3]
    parts = x.reshape([*batch, *split])
    moved = parts.permute([*range(len(batch)), *(len(batch) + axis for axis in order)])
    return moved.clone(memory_format=torch.contiguous_format).view([*batch, *joined])


@computation("pixel_shuffle")
def _pixel_shuffle(x: Tensor, upscale_factor: int) -> Tensor:
    (channels, height, width), by = x.sizes[-3:], upscale_factor
    fewer = channels // (by * by)
    split, joined = [fewer, by, by, height, width], [fewer, height * by, width * by]
    return _rearranged(x, split, (0, 3, 1, 4, 2), joined)


@computation("pixel_unshuffle")
def _pixel_unshuffle(x: Tensor, downscale_factor: int) -> Tensor:
    by = downscale_factor
    channels, height, width = x.sizes[-3], x.sizes[-2] // by, x.sizes[-1] // by
    split, joined = [channels, height, by, width, by], [channels * by * by, height, width]
    return _rearranged(x, split, (0, 2, 4, 1, 3), joined)


def _gates(
    x: Tensor,
    state: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    return linear(x, w_ih, b_ih), linear(state, w_hh, b_hh)


def _rnn_cell(activation: str, x: Tensor, state: Tensor, *weights: Tensor) -> Tensor:
    new, old = _gates(x, state, *weights)
    return (new + old).tanh() if activation == "tanh" else (new + old).relu()


@computation("gru_cell")
def _gru_cell(x: Tensor, state: Tensor, *weights: Tensor) -> Tensor:
    new, old = (gates.chunk(3, -1) for gates in _gates(x, state, *weights))
    reset, update = ((new[gate] + old[gate]).sigmoid() for gate in range(2))
    return (new[2] + reset * old[2]).tanh().lerp(state, update)


@computation("lstm_cell")
def _lstm_cell(x: Tensor, states: Sequence[Tensor], *weights: Tensor) -> tuple[Tensor, Tensor]:
    new, old = _gates(x, states[0], *weights)
    input_gate, forget_gate, candidate, output_gate = (new + old).chunk(4, -1)
    cell = forget_gate.sigmoid() * states[1] + input_gate.sigmoid() * candidate.tanh()
    return output_gate.sigmoid() * cell.tanh(), cell


@computation("cosine_similarity")
def _cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    a, b = map(widened, COMPUTATIONS["broadcast_tensors"](x1, x2))
    lengths = [(each * each).sum(dim).sqrt().clamp(min=eps) for each in (a, b)]
    return narrowed((a * b).sum(dim) / (lengths[0] * lengths[1]), x1.dtype)


@computation("pairwise_distance")
def _pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    return norm(x1 - x2 + eps, p, -1, keepdim)


@computation("kl_div")
def _kl_div(x: Tensor, target: Tensor, reduction: int, *, log_target: bool = False) -> Tensor:
    if log_target:
        return loss_of(target.exp() * (target - x), reduction)
    entropy = pointwise("where", target == 0, 0.0, target * target.log())
    return loss_of(entropy - target * x, reduction)


COMPUTATIONS.update({f"rnn_{name}_cell": partial(_rnn_cell, name) for name in ("tanh", "relu")})
