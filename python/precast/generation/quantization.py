"""Quantises the weights of a model's linear layers.

A layer's `forward` quantises its weight and then unpacks it. The compiler moves the first half to
`open`, because it depends on the weight alone and has a smaller result.
"""

import math
from collections.abc import Iterator
from functools import partial

import torch

from precast.base.failures import wrong_declaration
from precast.base.user_values import UserValue

_GROUP = 128  # the weights that share a scale and an offset in int4
_TINY = 1e-30
# Weights of 16 bits often lie exactly between two levels. This moves them off that point, so that
# the last bit of a division, which differs between devices, does not choose their level.
_NUDGE = 1 + 2**-16


def _matrix_of(layer: UserValue) -> torch.Tensor:
    """As [outputs, inputs]."""
    return layer.weight if isinstance(layer, torch.nn.Linear) else layer.weight.T


def _layers_of(model: UserValue, kind: str) -> Iterator[tuple[UserValue, str]]:
    """The head of a language model is always in int8, because its errors go straight out."""
    head = getattr(model, "get_output_embeddings", lambda: None)()
    for layer in model.modules():
        is_plain = type(layer).forward is torch.nn.Linear.forward
        if is_plain or type(layer).__name__ == "Conv1D":
            yield layer, "int8" if layer is head else kind


def _scaled_rows(matrix: torch.Tensor, highest: float) -> tuple[torch.Tensor, torch.Tensor]:
    wide = matrix.float()
    scale = (wide.abs().amax(1, keepdim=True) / highest).clamp(min=_TINY)
    return (wide / scale * _NUDGE).clamp(-highest, highest), scale[:, 0]


class _Int8:
    """A weight is its level times the scale of its row."""

    def __init__(self, matrix: torch.Tensor) -> None:
        scaled, self.scale = _scaled_rows(matrix, 127)
        self.values = scaled.round().to(torch.int8).contiguous()

    def times(self, row: torch.Tensor) -> torch.Tensor:
        """A GPU converts integers slowly, so they go into the low bits of 1.5 * 2 ** 23 instead."""
        levels = (self.values.int() + 0x4B400000).view(torch.float32) - 1.5 * 2**23
        return row.float() @ levels.T * self.scale


class _Fp8:
    """A value becomes a wider float by moving its fields, which scales it by a power of two."""

    def __init__(self, matrix: torch.Tensor) -> None:
        scaled, scale = _scaled_rows(matrix, 448)
        self._bytes = scaled.to(torch.float8_e4m3fn).view(torch.int8).contiguous()
        self.values = ((self._bytes.to(torch.int16) << 7) & ~0x4000).view(torch.float16)
        self.scale = scale * 2.0**8

    def times(self, row: torch.Tensor) -> torch.Tensor:
        """Each weight is 2 ** 120 times too small here, so the row and the sum are scaled up."""
        values = ((self._bytes.int() << 20) & ~0x78000000).view(torch.float32)
        return (row.float() * 2.0**60) @ values.T * 2.0**52 * self.scale


_BY_ROWS: dict[str, type[_Int8 | _Fp8]] = {"int8": _Int8, "fp8": _Fp8}


class _Int4:
    """A weight is `(level + offset) * step`. Each group has a word with those two, in bf16.

    A byte has a level of each half of its group, so that each half unpacks in order.
    """

    def __init__(self, matrix: torch.Tensor) -> None:
        if matrix.shape[1] % 2:
            raise wrong_declaration(
                f"int4 needs an even number of inputs, and a layer has {matrix.shape[1]}"
            )
        groups = matrix.float().unflatten(1, (-1, math.gcd(matrix.shape[1], _GROUP)))
        lowest = groups.amin(2, keepdim=True)
        # With a finer step, rounding the offset would move it by more than a level.
        step = ((groups.amax(2, keepdim=True) - lowest) / 15).maximum(lowest.abs() / 256)
        step = (step.clamp(min=_TINY) * _NUDGE).bfloat16()
        offset = (lowest / step * _NUDGE).bfloat16()
        low, high = (groups / step * _NUDGE - offset).round().clamp(0, 15).chunk(2, 2)
        self._bytes = (low + 16 * high).to(torch.uint8).contiguous()
        words = (step.view(torch.int16).int() << 16) | (offset.view(torch.int16).int() & 0xFFFF)
        self._words = words.contiguous().expand_as(self._bytes)

    @staticmethod
    def _step_and_offset(words: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return (words & ~0xFFFF).view(torch.float32), (words << 16).view(torch.float32)

    def whole(self) -> torch.Tensor:
        """A level becomes the first bits after the point of a float, as 1 + level / 16."""
        step, offset = self._step_and_offset(self._words[:, :, None].expand(-1, -1, 2, -1))
        shift = 19 - 4 * torch.arange(2, dtype=torch.int32, device=step.device)[:, None]
        bits = (self._bytes[:, :, None].int() << shift) & 0x780000 | 0x3F800000
        return (bits.view(torch.float32) * (16 * step) + (offset - 16) * step).flatten(1)

    def times(self, vector: torch.Tensor) -> torch.Tensor:
        """Read as a float, an integer is 2 ** -149 times itself, so no level needs converting.

        The whole byte stands for the high level, and the factor of the low one makes up for that.
        The powers of two keep the terms well within the range of fp32.
        """
        step, offset = self._step_and_offset(self._words)
        halves = vector.unflatten(0, (-1, 2, self._bytes.shape[2])).unbind(1)
        first, second = (each.float() for each in halves)
        both = self._bytes.int()
        terms = offset * ((first + second) * 2.0**-69)
        terms = terms + (both & 15).view(torch.float32) * (first * 2.0**80 - second * 2.0**76)
        terms = terms + both.view(torch.float32) * (second * 2.0**76)
        return (terms * step).flatten(1).sum(1) * 2.0**69


def _forward(layer: UserValue, kind: str, x: torch.Tensor) -> torch.Tensor:
    def product(matrix: torch.Tensor) -> torch.Tensor:
        return torch.mm(rows, matrix.to(rows.dtype).T, out_dtype=torch.float32)

    rows = x.flatten(0, -2) if x.ndim > 1 else x[None]
    # One row uses no tensor cores, so nothing needs to be rounded for it.
    if kind in _BY_ROWS:
        weight = _BY_ROWS[kind](_matrix_of(layer))
        total = weight.times(rows) if rows.shape[0] == 1 else product(weight.values) * weight.scale
    elif rows.shape[0] == 1:
        total = _Int4(_matrix_of(layer)).times(rows[0])[None]
    else:
        total = product(_Int4(_matrix_of(layer)).whole())
    total = total if layer.bias is None else total + layer.bias
    return total.to(x.dtype).view(*x.shape[:-1], total.shape[1])


def quantize(model: torch.nn.Module, kind: str) -> None:
    """For a model that is traced."""
    layers = list(_layers_of(model, kind))
    if not layers:
        raise wrong_declaration("`quantize` is for linear layers, and this model has none")
    for layer, own_kind in layers:
        layer.forward = partial(_forward, layer, own_kind)


@torch.no_grad()  # type: ignore[untyped-decorator]
def round_weights(model: torch.nn.Module, kind: str) -> None:
    """For a model that PyTorch runs. Each layer gets the values that its quantised weight has."""
    for layer, own_kind in _layers_of(model, kind):
        matrix = _matrix_of(layer)
        if own_kind == "int4":
            rounded = _Int4(matrix).whole()
        else:
            weight = _BY_ROWS[own_kind](matrix)
            rounded = weight.values.float() * weight.scale[:, None]
        layer.weight = torch.nn.Parameter(layer.weight.clone())  # it may be tied to another
        _matrix_of(layer).copy_(rounded)
