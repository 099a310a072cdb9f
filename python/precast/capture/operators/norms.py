"""Normalisation layers. PyTorch's decompositions add guards, and take no run-time eps."""

from collections.abc import Sequence

import torch

from precast.base.user_values import UserValue
from precast.capture.handlers import computation, require
from precast.capture.numbers import Size
from precast.capture.operators.primitives import wide_type, widened
from precast.capture.operators.reductions import count_of, mean, variance_and_mean
from precast.capture.tensors import Tensor


def _affine(
    y: UserValue, weight: Tensor | None, bias: Tensor | None, shape: Sequence[Size]
) -> UserValue:
    y = y if weight is None else y * weight.reshape(shape).to(y.dtype)
    return y if bias is None else y + bias.reshape(shape).to(y.dtype)


def _last_axes(x: Tensor, shape: Sequence[Size]) -> list[int]:
    first = x.ndim - len(shape)
    fits = first >= 0 and shape and list(x.shape[first:]) == list(shape)
    require(fits, "the input does not end in the normalised shape")
    return list(range(first, x.ndim))


def _by_channel(x: Tensor) -> list[Size]:
    return [x.shape[1], *[1] * (x.ndim - 2)]


@computation("layer_norm")
def _layer_norm(
    x: Tensor,
    shape: Sequence[Size],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    uses_cudnn: bool = True,
) -> UserValue:
    variance, average = variance_and_mean(x, _last_axes(x, shape))
    y = (widened(x) - average) * (variance + eps).rsqrt()
    return _affine(y, weight, bias, shape).to(x.dtype).contiguous()


@computation("rms_norm")
def _rms_norm(
    x: Tensor, shape: Sequence[Size], weight: Tensor | None = None, eps: float | None = None
) -> UserValue:
    eps = torch.finfo(wide_type(x.dtype)).eps if eps is None else eps
    wide = widened(x)
    y = wide * (mean(wide * wide, _last_axes(x, shape), True) + eps).rsqrt()
    return _affine(y, weight, None, shape).to(x.dtype).contiguous()


@computation("group_norm")
def _group_norm(
    x: Tensor,
    groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    uses_cudnn: bool = True,
) -> UserValue:
    require(x.shape[1] % groups == 0, "the channels do not divide into the groups")
    grouped = x.unflatten(1, (groups, x.shape[1] // groups))
    variance, average = variance_and_mean(grouped, list(range(2, grouped.ndim)))
    y = ((widened(grouped) - average) * (variance + eps).rsqrt()).flatten(1, 2)
    return _affine(y, weight, bias, _by_channel(x)).to(x.dtype).contiguous()


def _normalise_channels(
    is_per_sample: bool,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    uses_input: bool,
    momentum: float,
    eps: float,
    uses_cudnn: bool,
) -> UserValue:
    if x.ndim < 2 and x.numel() == 0:
        return x.clone()
    require(x.ndim > 1, "a norm over channels needs at least 2 dimensions")
    shape, wide = _by_channel(x), widened(x)
    if uses_input:
        axes = [axis for axis in range(is_per_sample, x.ndim) if axis != 1]
        variance, average = variance_and_mean(x, axes)
        count = count_of(x, axes)
        for running, seen in ((running_mean, average), (running_variance, variance)):
            if running is not None:
                seen = seen * (count / (count - 1)) if running is running_variance else seen
                running.copy_(widened(running) * (1 - momentum) + seen.mean(0).flatten() * momentum)
    elif running_mean is None or running_variance is None:
        raise RuntimeError("in evaluation mode, a norm needs its running mean and variance")
    else:
        average, variance = (
            each.reshape(shape).to(wide.dtype) for each in (running_mean, running_variance)
        )
    scale = (variance + eps).rsqrt()
    if not uses_input:  # a model then computes the whole scale once, when it is opened
        scale, weight = _affine(scale, weight, None, shape), None
    return _affine((wide - average) * scale, weight, bias, shape).to(x.dtype)


computation("batch_norm")(lambda *arguments: _normalise_channels(False, *arguments))
computation("instance_norm")(lambda *arguments: _normalise_channels(True, *arguments))


@computation("_batch_norm_with_update")
def _with_update(x: Tensor, *rest: UserValue) -> UserValue:
    """PyTorch's decomposition asks cuDNN for the size of a result that only training uses."""
    results = torch.native_batch_norm(x, *rest[:4], True, *rest[4:])
    return *results, x.new_empty(0, dtype=torch.uint8)
