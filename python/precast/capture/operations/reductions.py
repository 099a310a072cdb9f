"""Reductions, and the softmaxes, norms and losses that are made of them."""

import math
from collections.abc import Sequence
from functools import partial

import torch

from precast.capture import recording
from precast.capture.numbers import Size, is_same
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
from precast.capture.tensors import Dims, Tensor
from precast.capture.transfers import allocate
from precast.messages import fusion
from precast.sizes.operators import Scalar

_FEWEST_ROWS_FOR_A_GPU = 64
_MOST_FOR_ONE_PROGRAM = 1 << 16


def _axes(x: Tensor, dim: Dims) -> list[int]:
    listed = [dim] if isinstance(dim, int) else list(dim or range(x.ndim))
    return sorted({x.axis(each) for each in listed}) if x.ndim else []


def reduce(
    name: str,
    x: Tensor,
    dim: Dims,
    keepdim: bool = True,
    dtype: torch.dtype | None = None,
    attributes: fusion.Reduction | None = None,
) -> Tensor:
    """`dtype` is that of the result."""
    axes, is_arg = _axes(x, dim), name.startswith("arg")
    dtype = torch.int64 if is_arg else dtype or x.dtype
    long_axes = [axis for axis in axes if not is_same(x.sizes[axis], 1)]
    sizes = [1 if axis in axes else size for axis, size in enumerate(x.sizes)]
    has_few_long_rows = (
        limit_of(math.prod(sizes)) < _FEWEST_ROWS_FOR_A_GPU
        and limit_of(x.numel()) > _MOST_FOR_ONE_PROGRAM
    )
    if has_few_long_rows and len(long_axes) > 1 and not is_arg:  # two kernels are then faster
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
        result = torch.zeros_like(x, dtype=dtype) if is_arg else x.to(dtype, copy=True)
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
def _sum(
    x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    return reduce(
        "sum", x, dim, keepdim, dtype or (x.dtype if x.is_floating_point() else torch.int64)
    )


def _count(x: Tensor, dim: Dims) -> Size:
    return math.prod(x.sizes[axis] for axis in _axes(x, dim))


@computation("mean")
def mean(
    x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    total = reduce("sum", x, dim, keepdim, torch.promote_types(x.dtype, torch.float32))
    return narrowed(total / _count(x, dim), dtype or x.dtype)


def _arg_reduce(name: str, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce(name, x.flatten(), 0, False) if dim is None else reduce(name, x, dim, keepdim)


def _min_or_max(
    name: str,
    x: Tensor,
    dim: Dims | Tensor | None = None,
    keepdim: bool = False,
    other: Tensor | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    if isinstance(dim, Tensor | torch.Tensor) or other is not None:
        return pointwise(name, x, dim if other is None else other)
    values = reduce(f"a{name}", x, dim, keepdim)
    return (
        values
        if dim is None
        else getattr(torch.return_types, name)((values, reduce(f"arg{name}", x, dim, keepdim)))
    )


def _shifted(x: Tensor, dim: Dims) -> tuple[Tensor, Tensor]:
    peak = reduce("amax", wide := widened(x), dim, attributes=fusion.Reduction(keeps_nan=False))
    return wide - peak, peak


@computation("softmax")
def softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    powers = _shifted(x, dim)[0].exp()
    return narrowed(powers * (1 / powers.sum(dim, True)), dtype or x.dtype)


@computation("log_softmax")
def _log_softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
    shifted = _shifted(x, dim)[0]
    return narrowed(shifted - shifted.exp().sum(dim, True).log(), dtype or x.dtype)


@computation("logsumexp")
def _logsumexp(x: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    peak = reduce("amax", wide := widened(x), dim)
    peak = peak.masked_fill(peak.isinf(), 0)
    result = narrowed((wide - peak).exp().sum(dim, True).log() + peak, floating(x.dtype))
    return result if keepdim else result.squeeze(_axes(x, dim))


def _moments(x: Tensor, dim: Dims) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, `x` minus the mean, and the variance."""
    centre = mean(wide := widened(x), dim, True)
    rest = wide - centre
    return centre, rest, mean(rest * rest, dim, True)


@computation("var")
def _var(
    x: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: Scalar | None = None,
) -> Tensor:
    dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
    count, variance = _count(x, dim), _moments(x, dim)[2]
    result = narrowed(
        variance * count / (count - (int(unbiased) if correction is None else correction)), x.dtype
    )
    return result if keepdim else result.squeeze(_axes(x, dim))


@computation("norm")
def norm(
    x: Tensor,
    p: Scalar | str | None = 2,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> Tensor:
    p, sizes = 2 if p in (None, "fro") else p, widened(x).abs()
    if p == math.inf:
        return narrowed(sizes.amax(dim, keepdim), dtype or x.dtype)
    if isinstance(p, str) or p <= 0:
        recording.refuse(f"no template computes the {p} norm")
    return narrowed((sizes**p).sum(dim, keepdim) ** (1 / p), dtype or x.dtype)


def _affine(
    y: Tensor, weight: Tensor | None, bias: Tensor | None, dtype: torch.dtype, *shape: Size
) -> Tensor:
    y = y if weight is None else y * (weight.view(shape) if shape else weight)
    return narrowed(y if bias is None else y + (bias.view(shape) if shape else bias), dtype)


@computation("layer_norm")
def _layer_norm(
    x: Tensor,
    shape: Sequence[Size],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *unused: object,
) -> Tensor:
    _, rest, variance = _moments(x, range(-len(shape), 0))
    return _affine(rest * (variance + eps).rsqrt(), weight, bias, x.dtype)


@computation("rms_norm")
def _rms_norm(
    x: Tensor, shape: Sequence[Size], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    wide = widened(x)
    eps = torch.finfo(wide.dtype).eps if eps is None else eps
    return _affine(
        wide * (mean(wide * wide, range(-len(shape), 0), True) + eps).rsqrt(), weight, None, x.dtype
    )


@computation("group_norm")
def _group_norm(
    x: Tensor,
    groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *unused: object,
) -> Tensor:
    grouped = x.unflatten(1, (groups, -1))
    _, rest, variance = _moments(grouped, range(2, grouped.ndim))
    y = _affine(
        rest * (variance + eps).rsqrt(), weight, bias, x.dtype, groups, -1, *[1] * (x.ndim - 2)
    )
    return y.flatten(1, 2)


def _channel_norm(
    first_axes: list[int],
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    means: Tensor | None,
    variances: Tensor | None,
    uses_input: bool,
    momentum: float,
    eps: float,
    *unused: object,
) -> Tensor:
    axes, shape = [*first_axes, *range(2, x.ndim)], (-1, *[1] * (x.ndim - 2))
    if not uses_input:
        assert means is not None and variances is not None
        rest, variance = widened(x) - means.view(shape), widened(variances.view(shape))
        return _affine(rest * (variance + eps).rsqrt(), weight, bias, x.dtype, *shape)
    centre, rest, variance = _moments(x, axes)
    result = _affine(rest * (variance + eps).rsqrt(), weight, bias, x.dtype, *shape)
    if means is not None and variances is not None:
        count = _count(x, axes)
        for running, fresh in ((means, centre), (variances, variance * count / (count - 1))):
            running.copy_(running.lerp(mean(fresh, 0).view(-1), momentum))
    return result


def loss_of(losses: Tensor, reduction: int) -> Tensor:
    return losses if reduction == 0 else mean(losses) if reduction == 1 else losses.sum()


def _class_losses(
    x: Tensor, target: Tensor, weight: Tensor | None, ignored: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The score of each target, its weight, and whether it is not ignored."""
    axis, is_counted = int(x.ndim > 1), target != ignored
    classes = target.masked_fill(~is_counted, 0).unsqueeze(axis)
    weights = narrowed(is_counted, torch.float32)
    weights = weights if weight is None else weights * weight[classes.squeeze(axis)]
    scores = picked_from(x, lambda source: source.gather(axis, classes))
    scores = scores.masked_fill((classes < 0) | (classes >= x.sizes[axis]), math.nan)
    return widened(scores).squeeze(axis), weights, is_counted


def _weighted(
    losses: Tensor, weights: Tensor, is_counted: Tensor, reduction: int, dtype: torch.dtype
) -> Tensor:
    losses = (losses * weights).masked_fill(~is_counted, 0)
    total = losses.sum() / weights.sum() if reduction == 1 else loss_of(losses, reduction)
    return narrowed(total, dtype)


@computation("nll_loss_nd")
def _nll_loss(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int
) -> Tensor:
    scores, weights, is_counted = _class_losses(x, target, weight, ignored)
    return _weighted(-scores, weights, is_counted, reduction, x.dtype)


@computation("cross_entropy_loss")
def _cross_entropy(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignored: int, smoothing: float
) -> Tensor:
    if smoothing or target.is_floating_point():
        recording.refuse("no template computes a cross entropy with smoothing or probabilities")
    axis = int(x.ndim > 1)
    shifted, peak = _shifted(x, axis)
    log_sum = shifted.exp().sum(axis).log()
    scores, weights, is_counted = _class_losses(x, target, weight, ignored)
    return _weighted(
        log_sum - (scores - peak.squeeze(axis)), weights, is_counted, reduction, x.dtype
    )


def _smooth_l1(x: Tensor, target: Tensor, reduction: int, beta: float) -> Tensor:
    gap = (x - target).abs()
    return loss_of(
        pointwise("where", gap < beta, 0.5 * gap * gap / beta, gap - 0.5 * beta), reduction
    )


for _name in ("max", "min"):
    COMPUTATIONS[_name] = partial(_min_or_max, _name)
    COMPUTATIONS[f"arg{_name}"] = partial(_arg_reduce, f"arg{_name}")
COMPUTATIONS.update(
    amax=lambda x, dim=None, keepdim=False: reduce("amax", x, dim, keepdim),
    amin=lambda x, dim=None, keepdim=False: reduce("amin", x, dim, keepdim),
    any=lambda x, dim=None, keepdim=False: reduce("amax", x != 0, dim, keepdim),
    all=lambda x, dim=None, keepdim=False: reduce("amin", x != 0, dim, keepdim),
    std=lambda *arguments, **keywords: _var(*arguments, **keywords).sqrt(),
    linalg_vector_norm=lambda x, ord=2, dim=None, keepdim=False, dtype=None: norm(
        x, ord, dim, keepdim, dtype
    ),
    batch_norm=partial(_channel_norm, [0]),
    instance_norm=partial(_channel_norm, []),
    mse_loss=lambda x, target, reduction: loss_of((x - plain(target)) ** 2, reduction),
    l1_loss=lambda x, target, reduction: loss_of((x - target).abs(), reduction),
    smooth_l1_loss=_smooth_l1,
)
