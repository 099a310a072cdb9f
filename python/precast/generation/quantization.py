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


def _layers_of(model: UserValue) -> Iterator[UserValue]:
    """The head of a language model stays as it is, because its errors would go straight out."""
    head = getattr(model, "get_output_embeddings", lambda: None)()
    for layer in model.modules():
        is_plain = type(layer).forward is torch.nn.Linear.forward
        if (is_plain or type(layer).__name__ == "Conv1D") and layer is not head:
            yield layer


def _scaled_rows(matrix: torch.Tensor, highest: float) -> tuple[torch.Tensor, torch.Tensor]:
    wide = matrix.float()
    scale = (wide.abs().amax(1, keepdim=True) / highest).clamp(min=_TINY)
    return (wide / scale * _NUDGE).clamp(-highest, highest), scale[:, 0]


def _rows_as(kind: str, matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the quantised values, as int8 or fp16, and the scale of each row."""
    if kind == "int8":
        scaled, scale = _scaled_rows(matrix, 127)
        return scaled.round().to(torch.int8).contiguous(), scale
    scaled, scale = _scaled_rows(matrix, 448)
    packed = scaled.to(torch.float8_e4m3fn).view(torch.int8).contiguous()
    # With its fields moved into those of an fp16, each value is 256 times too small.
    return ((packed.to(torch.int16) << 7) & ~0x4000).view(torch.float16), scale * 256


def _as_floats(matrix: torch.Tensor) -> torch.Tensor:
    """A GPU converts integers slowly, so they go into the low bits of 1.5 * 2 ** 23 instead."""
    if matrix.is_floating_point():
        return matrix.float()
    return (matrix.int() + 0x4B400000).view(torch.float32) - 1.5 * 2**23


class _Int4:
    """A byte has a weight of each half of its row, so that each half unpacks in order.

    To unpack it, a byte becomes the first bits after the point of a float, and the four bits of the
    other half are set. Each level then adds 1 / 256 in the first half, and 1 / 16 in the second.
    """

    def __init__(self, matrix: torch.Tensor) -> None:
        if matrix.shape[1] % 2:
            raise wrong_declaration(
                f"int4 needs an even number of inputs, and a layer has {matrix.shape[1]}"
            )
        groups = matrix.float().unflatten(1, (2, -1, math.gcd(matrix.shape[1] // 2, _GROUP)))
        lowest = groups.amin(3, keepdim=True)
        step = ((groups.amax(3, keepdim=True) - lowest) / 15).clamp(min=_TINY)
        levels = ((groups - lowest) / step * _NUDGE).round().clamp(0, 15)
        self._bytes = (levels[:, 0] + 16 * levels[:, 1]).to(torch.uint8).contiguous()
        self._halves = torch.arange(2, dtype=torch.int32, device=matrix.device).view(2, 1, 1)
        self._span = step * (256 - 240 * self._halves)
        self._start = lowest - self._span * self._as_floats(0 * self._halves, self._halves)

    @staticmethod
    def _as_floats(packed: torch.Tensor, half: int | torch.Tensor) -> torch.Tensor:
        others = 0x3FF80000 + (0x3F878000 - 0x3FF80000) * half
        return ((packed.int() << 15) | others).view(torch.float32)

    def half(self, which: int) -> torch.Tensor:
        floats = self._as_floats(self._bytes, which)
        return (floats * self._span[:, which] + self._start[:, which]).flatten(1)

    def whole(self) -> torch.Tensor:
        floats = self._as_floats(self._bytes[:, None], self._halves)
        return (floats * self._span + self._start).flatten(1)


def _forward(layer: UserValue, kind: str, x: torch.Tensor) -> torch.Tensor:
    def product(inputs: torch.Tensor, matrix: torch.Tensor) -> torch.Tensor:
        if inputs.shape[0] == 1:  # no tensor cores are used, so nothing needs to be rounded
            return inputs.float() @ _as_floats(matrix).T
        return torch.mm(inputs, matrix.to(inputs.dtype).T, out_dtype=torch.float32)

    rows = x.flatten(0, -2) if x.ndim > 1 else x[None]
    if kind != "int4":
        matrix, scale = _rows_as(kind, _matrix_of(layer))
        total = product(rows, matrix) * scale
    elif rows.shape[0] == 1:  # the two sums share one kernel, which reads each byte once
        packed, (first, second) = _Int4(_matrix_of(layer)), rows.chunk(2, 1)
        total = product(first, packed.half(0)) + product(second, packed.half(1))
    else:
        total = product(rows, _Int4(_matrix_of(layer)).whole())
    total = total if layer.bias is None else total + layer.bias
    return total.to(x.dtype).view(*x.shape[:-1], total.shape[1])


def quantize(model: torch.nn.Module, kind: str) -> None:
    """For a model that is traced."""
    layers = list(_layers_of(model))
    if not layers:
        raise wrong_declaration("`quantize` is for linear layers, and this model has none")
    for layer in layers:
        layer.forward = partial(_forward, layer, kind)


@torch.no_grad()  # type: ignore[untyped-decorator]
def round_weights(model: torch.nn.Module, kind: str) -> None:
    """For a model that PyTorch runs. Each layer gets the values that its quantised weight has."""
    for layer in _layers_of(model):
        matrix = _matrix_of(layer)
        if kind == "int4":
            rounded = _Int4(matrix).whole()
        else:
            values, scale = _rows_as(kind, matrix)
            rounded = values.float() * scale[:, None]
        layer.weight = torch.nn.Parameter(layer.weight.clone())  # it may be tied to another
        _matrix_of(layer).copy_(rounded)
