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


def _halves_as_int4(matrix: torch.Tensor) -> list[torch.Tensor]:
    """A byte has a weight of each half of its row, so that each half unpacks in order."""
    if matrix.shape[1] % 2:
        raise wrong_declaration(
            f"int4 needs an even number of inputs, and a layer has {matrix.shape[1]}"
        )
    groups = matrix.float().unflatten(1, (2, -1, math.gcd(matrix.shape[1] // 2, _GROUP)))
    lowest = groups.amin(3, keepdim=True)
    step = ((groups.amax(3, keepdim=True) - lowest) / 15).clamp(min=_TINY)
    levels = ((groups - lowest) / step * _NUDGE).round().clamp(0, 15)
    packed = (levels[:, 0] + 16 * levels[:, 1]).to(torch.uint8).contiguous().int()
    # As the first bits after the point of a float, a level becomes 1 + level / 16.
    moved = (packed << 19, packed << 15)
    halves = [((bits & 0x780000) | 0x3F800000).view(torch.float32) for bits in moved]
    span, start = 16 * step, lowest - 16 * step
    return [(half * span[:, i] + start[:, i]).flatten(1) for i, half in enumerate(halves)]


def _forward(layer: UserValue, kind: str, x: torch.Tensor) -> torch.Tensor:
    def product(inputs: torch.Tensor, matrix: torch.Tensor) -> torch.Tensor:
        if inputs.shape[0] == 1:  # no tensor cores are used, so nothing needs to be rounded
            return inputs.float() @ _as_floats(matrix).T
        return torch.mm(inputs, matrix.to(inputs.dtype).T, out_dtype=torch.float32)

    rows = x.flatten(0, -2) if x.ndim > 1 else x[None]
    if kind == "int4":
        first, second = map(product, rows.chunk(2, 1), _halves_as_int4(_matrix_of(layer)))
        total = first + second
    else:
        matrix, scale = _rows_as(kind, _matrix_of(layer))
        total = product(rows, matrix) * scale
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
            rounded = torch.cat(_halves_as_int4(matrix), 1)
        else:
            values, scale = _rows_as(kind, matrix)
            rounded = values.float() * scale[:, None]
        layer.weight = torch.nn.Parameter(layer.weight.clone())  # it may be tied to another
        _matrix_of(layer).copy_(rounded)
