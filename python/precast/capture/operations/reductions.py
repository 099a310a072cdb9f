"""Reductions, and the softmaxes, norms and losses that are made of them."""

import math
from functools import partial
from typing import Any

import torch

from precast.capture import recording
from precast.capture.numbers import is_same
from precast.capture.operations.steps import (
    COMPUTATIONS,
    computation,
    emit,
    floating,
    limit_of,
    narrowed,
    picked_from,
    plain,
    pointwise,
    widened,
)
from precast.capture.tensors import Tensor
from precast.capture.transfers import allocate
from precast.messages import fusion

_FEWEST_ROWS_FOR_A_GPU = 64
_MOST_FOR_ONE_PROGRAM = 1 << 16


def _axes(x: Tensor, dim: Any) -> list[int]:
    listed = [dim] if isinstance(dim, int) else list(dim or range(x.ndim))
    return sorted({x.axis(each) for each in listed}) if x.ndim else []


def reduce(
    name: str,
    x: Any,
    dim: Any,
    keepdim: bool = True,
    dtype: Any = None,
    attributes: fusion.Reduction | None = None,
) -> Any:
    """`dtype` is that of the result."""
    axes, is_place = _axes(x, dim), name.startswith("arg")
    dtype = torch.int64 if is_place else dtype or x.dtype
    long_axes = [axis for axis in axes if not is_same(x.sizes[axis], 1)]
    sizes = [1 if axis in axes else size for axis, size in enumerate(x.sizes)]
    is_lonely = (
        limit_of(math.prod(sizes)) < _FEWEST_ROWS_FOR_A_GPU
        and limit_of(x.numel()) > _MOST_FOR_ONE_PROGRAM
    )
    if is_lonely and len(long_axes) > 1 and not is_place:  # two kernels then do better than one
        x = reduce(
            name,
            x,
            long_axes[1:],
            True,
            torch.float32 if x.itemsize == 2 and x.is_floating_point() else dtype,
            attributes=attributes,
        )
        long_axes = long_axes[:1]
    if not long_axes:
        result = torch.zeros_like(x, dtype=dtype) if is_place else x.to(dtype, copy=True)
    else:
        result = allocate(dtype, sizes)
        computed = dtype if name == "sum" else x.dtype
        emit(
            name,
            x.sizes,
            [x],
            result,
            torch.int32 if computed == torch.bool else computed,
            long_axes,
            attributes=attributes,
        )
    return result if keepdim or not axes else result.squeeze(axes)


@computation("sum")
def _sum(x: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    return reduce(
        "sum", x, dim, keepdim, dtype or (x.dtype if x.is_floating_point() else torch.int64)
    )


def _count(x: Tensor, dim: Any) -> Any:
    return math.prod(x.sizes[axis] for axis in _axes(x, dim))


@computation("mean")
def mean(x: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    total = reduce("sum", x, dim, keepdim, torch.promote_types(x.dtype, torch.float32))
    return narrowed(total / _count(x, dim), dtype or x.dtype)


def _place(name: str, x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return reduce(name, x.flatten(), 0, False) if dim is None else reduce(name, x, dim, keepdim)


def _extreme(name: str, x: Any, dim: Any = None, keepdim: bool = False, other: Any = None) -> Any:
    if isinstance(dim, torch.Tensor) or other is not None:
        return pointwise(name, x, dim if other is None else other)
    values = reduce(f"a{name}", x, dim, keepdim)
    return (
        values
        if dim is None
        else getattr(torch.return_types, name)((values, reduce(f"arg{name}", x, dim, keepdim)))
    )


def _shifted(x: Any, dim: Any) -> tuple[Any, Any]:
    peak = reduce("amax", wide := widened(x), dim, attributes=fusion.Reduction(keeps_nan=False))
    return wide - peak, peak


@computation("softmax")
def softmax(x: Any, dim: int, dtype: Any = None) -> Any:
    powers = _shifted(x, dim)[0].exp()
    return narrowed(powers * (1 / powers.sum(dim, True)), dtype or x.dtype)


@computation("log_softmax")
def _log_softmax(x: Any, dim: int, dtype: Any = None) -> Any:
    shifted = _shifted(x, dim)[0]
    return narrowed(shifted - shifted.exp().sum(dim, True).log(), dtype or x.dtype)


@computation("logsumexp")
def _logsumexp(x: Any, dim: Any, keepdim: bool = False) -> Any:
    peak = reduce("amax", wide := widened(x), dim)
    peak = peak.masked_fill(peak.isinf(), 0)
    result: Any = narrowed((wide - peak).exp().sum(dim, True).log() + peak, floating(x.dtype))
    return result if keepdim else result.squeeze(_axes(x, dim))


def _moments(x: Any, dim: Any) -> tuple[Any, Any, Any]:
    """The mean, what is left without it, and the variance."""
    centre = mean(wide := widened(x), dim, True)
    rest = wide - centre
    return centre, rest, mean(rest * rest, dim, True)


@computation("var")
def _var(
    x: Any, dim: Any = None, unbiased: bool = True, keepdim: bool = False, *, correction: Any = None
) -> Any:
    dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
    count, variance = _count(x, dim), _moments(x, dim)[2]
    result: Any = narrowed(
        variance * count / (count - (int(unbiased) if correction is None else correction)), x.dtype
    )
    return result if keepdim else result.squeeze(_axes(x, dim))


@computation("norm")
def _norm(x: Any, p: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Any:
    p, sizes = 2 if p in (None, "fro") else p, widened(x).abs()
    if p == math.inf:
        return narrowed(sizes.amax(dim, keepdim), dtype or x.dtype)
    if isinstance(p, str) or p <= 0:
        recording.refuse(f"no template computes the {p} norm")
    return narrowed((sizes**p).sum(dim, keepdim) ** (1 / p), dtype or x.dtype)


def _affine(y: Any, weight: Any, bias: Any, dtype: Any, *shape: Any) -> Any:
    y = y if weight is None else y * (weight.view(shape) if shape else weight)
    return narrowed(y if bias is None else y + (bias.view(shape) if shape else bias), dtype)


@computation("layer_norm")
def _layer_norm(
    x: Any, shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5, *unused: Any
) -> Any:
    _, rest, variance = _moments(x, range(-len(shape), 0))
    return _affine(rest * (variance + eps).rsqrt(), weight, bias, x.dtype)


@computation("rms_norm")
def _rms_norm(x: Any, shape: Any, weight: Any = None, eps: float | None = None) -> Any:
    wide: Any = widened(x)
    eps = torch.finfo(wide.dtype).eps if eps is None else eps
    return _affine(
        wide * (mean(wide * wide, range(-len(shape), 0), True) + eps).rsqrt(), weight, None, x.dtype
    )


@computation("group_norm")
def _group_norm(
    x: Any, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, *unused: Any
) -> Any:
    grouped = x.unflatten(1, (groups, -1))
    _, rest, variance = _moments(grouped, range(2, grouped.ndim))
    y = _affine(
        rest * (variance + eps).rsqrt(), weight, bias, x.dtype, groups, -1, *[1] * (x.ndim - 2)
    )
    return y.flatten(1, 2)


def _channel_norm(
    first_axes: list[int],
    x: Any,
    weight: Any,
    bias: Any,
    means: Any,
    variances: Any,
    uses_input: bool,
    momentum: float,
    eps: float,
    *unused: Any,
) -> Any:
    axes, shape = [*first_axes, *range(2, x.ndim)], (-1, *[1] * (x.ndim - 2))
    if not uses_input:
        rest, variance = widened(x) - means.view(shape), widened(variances.view(shape))
        return _affine(rest * (variance + eps).rsqrt(), weight, bias, x.dtype, *shape)
    centre, rest, variance = _moments(x, axes)
    result = _affine(rest * (variance + eps).rsqrt(), weight, bias, x.dtype, *shape)
    if means is not None:
        count = _count(x, axes)
        for running, fresh in ((means, centre), (variances, variance * count / (count - 1))):
            running.copy_(running.lerp(mean(fresh, 0).view(-1), momentum))
    return result


def loss_of(losses: Any, reduction: int) -> Any:
    return losses if reduction == 0 else mean(losses) if reduction == 1 else losses.sum()


def _class_losses(x: Any, target: Any, weight: Any, ignored: int) -> tuple[Any, Any, Any]:
    """The score of each target, its weight, and whether it counts."""
    axis, counts = int(x.ndim > 1), target != ignored
    classes = target.masked_fill(~counts, 0).unsqueeze(axis)
    shares = narrowed(counts, torch.float32)
    shares = shares if weight is None else shares * weight[classes.squeeze(axis)]
    scores = picked_from(x, lambda source: source.gather(axis, classes))
    scores = scores.masked_fill((classes < 0) | (classes >= x.sizes[axis]), math.nan)
    return widened(scores).squeeze(axis), shares, counts


def _weighted(losses: Any, shares: Any, counts: Any, reduction: int, dtype: Any) -> Any:
    losses = (losses * shares).masked_fill(~counts, 0)
    total = losses.sum() / shares.sum() if reduction == 1 else loss_of(losses, reduction)
    return narrowed(total, dtype)


@computation("nll_loss_nd")
def _nll_loss(x: Any, target: Any, weight: Any, reduction: int, ignored: int) -> Any:
    scores, shares, counts = _class_losses(x, target, weight, ignored)
    return _weighted(-scores, shares, counts, reduction, x.dtype)


@computation("cross_entropy_loss")
def _cross_entropy(
    x: Any, target: Any, weight: Any, reduction: int, ignored: int, smoothing: float
) -> Any:
    if smoothing or target.is_floating_point():
        recording.refuse("no template computes a cross entropy with smoothing or probabilities")
    axis = int(x.ndim > 1)
    shifted, peak = _shifted(x, axis)
    spread = shifted.exp().sum(axis).log()
    scores, shares, counts = _class_losses(x, target, weight, ignored)
    return _weighted(spread - (scores - peak.squeeze(axis)), shares, counts, reduction, x.dtype)


def _smooth_l1(x: Any, target: Any, reduction: int, beta: float) -> Any:
    gap = (x - target).abs()
    return loss_of(
        pointwise("where", gap < beta, 0.5 * gap * gap / beta, gap - 0.5 * beta), reduction
    )


for _name in ("max", "min"):
    COMPUTATIONS[_name] = partial(_extreme, _name)
    COMPUTATIONS[f"arg{_name}"] = partial(_place, f"arg{_name}")
COMPUTATIONS.update(
    amax=lambda x, dim=None, keepdim=False: reduce("amax", x, dim, keepdim),
    amin=lambda x, dim=None, keepdim=False: reduce("amin", x, dim, keepdim),
    any=lambda x, dim=None, keepdim=False: reduce("amax", x != 0, dim, keepdim),
    all=lambda x, dim=None, keepdim=False: reduce("amin", x != 0, dim, keepdim),
    std=lambda *arguments, **keywords: _var(*arguments, **keywords).sqrt(),
    linalg_vector_norm=lambda x, ord=2, dim=None, keepdim=False, dtype=None: _norm(
        x, ord, dim, keepdim, dtype
    ),
    batch_norm=partial(_channel_norm, [0]),
    instance_norm=partial(_channel_norm, []),
    mse_loss=lambda x, target, reduction: loss_of((x - plain(target)) ** 2, reduction),
    l1_loss=lambda x, target, reduction: loss_of((x - target).abs(), reduction),
    smooth_l1_loss=_smooth_l1,
)
