"""Reductions and scans."""

import math
from collections.abc import Callable
from functools import partial

import torch

from precast.base.user_values import UserValue
from precast.capture import numbers
from precast.capture.handlers import computation, require
from precast.capture.numbers import Size
from precast.capture.operators.pointwise import where
from precast.capture.operators.primitives import axes_of, iota, reduce, scan, wide_type, widened
from precast.capture.operators.views import Dims
from precast.capture.tensors import Tensor, refuse_computation, view_of


def count_of(x: Tensor, axes: list[int]) -> Size:
    return math.prod(x.shape[axis] for axis in axes)


def _accumulated(x: Tensor, dtype: torch.dtype | None) -> UserValue:
    """The terms of a sum or a product. Integers of every width are added up as int64."""
    if dtype is not None and dtype.is_complex:
        refuse_computation()
    return x.to(dtype or (x.dtype if x.is_floating_point() else torch.int64))


def _total(
    reduction: str,
    x: Tensor,
    dims: Dims = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> Tensor:
    return reduce(reduction, _accumulated(x, dtype), axes_of(x, dims), keepdim)


computation("sum.default", "sum.dim_IntList")(partial(_total, "sum"))
computation("prod")(partial(_total, "prod"))


@computation("hash_tensor")
def _hash(x: Tensor, dims: Dims = None, keepdim: bool = False, mode: int = 0) -> UserValue:
    """The exclusive or of the elements' 64 bits. Each bit of it is the parity of a sum."""
    require(mode == 0, f"there is no hash mode {mode}")
    words = x.double().view(torch.int64) if x.is_floating_point() else x.long()
    counts = reduce("sum", (words[..., None] >> iota(64)) & 1, axes_of(x, dims), keepdim)
    return ((counts & 1) << iota(64)).sum(-1).view(torch.uint64)


@computation("linalg_vector_norm.default")
def _vector_norm(
    x: Tensor, order: float = 2, dims: Dims = None, keepdim: bool = False, **options: object
) -> UserValue:
    """PyTorch's decomposition keeps an axis of size 1 if its number is negative."""
    axes = axes_of(x, dims) if dims else dims
    return torch._refs.linalg.vector_norm(x, order, axes, keepdim, **options)


@computation("mean")
def mean(
    x: Tensor, dims: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> UserValue:
    dtype, axes = dtype or x.dtype, axes_of(x, dims)
    require(dtype.is_floating_point, "mean needs a floating-point type")
    total = reduce("sum", x.to(wide_type(dtype)), axes, keepdim)
    return (total / count_of(x, axes)).to(dtype)


def variance_and_mean(
    x: Tensor, axes: list[int], correction: float = 0
) -> tuple[UserValue, UserValue]:
    """Both keep the reduced axes, and are at least fp32."""
    require(x.is_floating_point(), "the variance needs a floating-point type")
    wide = widened(x)
    average = mean(wide, axes, True)
    deviations = wide - average
    degrees = count_of(x, axes) - correction
    degrees = numbers.min_or_max("max", degrees, degrees * 0)
    return reduce("sum", deviations * deviations, axes) / degrees, average


def _spread(
    is_root: bool,
    has_mean: bool,
    x: Tensor,
    dims: Dims = None,
    correction: float | None = None,
    keepdim: bool = False,
) -> UserValue:
    axes = axes_of(x, dims)
    variance, average = variance_and_mean(x, axes, 1 if correction is None else correction)
    results = [variance.sqrt() if is_root else variance, average]
    results = [(each if keepdim else each.squeeze(axes)).to(x.dtype) for each in results]
    return tuple(results) if has_mean else results[0]


for _name in ("var", "std", "var_mean", "std_mean"):
    computation(f"{_name}.correction")(partial(_spread, "std" in _name, "mean" in _name))


def _extreme(reduction: str, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    axes = axes_of(x, dims)
    require(count_of(x, axes) > 0, f"{reduction} needs at least one element along its dimensions")
    return reduce(reduction, x, axes, keepdim, torch.int64 if reduction.startswith("arg") else None)


def _extreme_and_position(
    end: str, x: Tensor, dim: Size, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    return _extreme(f"a{end}", x, dim, keepdim), _extreme(f"arg{end}", x, dim, keepdim)


def _running_extreme(function: str, x: Tensor, dim: Size) -> tuple[Tensor, Tensor]:
    values = scan(function, x, dim)
    if x.ndim == 0:
        return values, torch.zeros_like(x, dtype=torch.int64)
    # The position is that of the last element which was itself the extreme.
    axis = view_of(x).axis(dim)
    positions = where((x == values) | x.isnan(), iota(x.shape[axis], axis, x.ndim), 0)
    return values, scan("cummax", positions, axis)


for _end in ("max", "min"):
    computation(f"a{_end}", f"{_end}.default")(partial(_extreme, f"a{_end}"))
    computation(f"arg{_end}")(partial(_extreme, f"arg{_end}"))
    computation(f"{_end}.dim")(partial(_extreme_and_position, _end))
    computation(f"cum{_end}")(partial(_running_extreme, f"cum{_end}"))


def _test(is_all: bool, x: Tensor, dims: Dims = None, keepdim: bool = False) -> UserValue:
    axes = [] if dims == [] else axes_of(x, dims)
    # A sum of no terms is 0, so an empty tensor needs no guard.
    exceptions = reduce("sum", (x == 0 if is_all else x != 0).long(), axes, keepdim)
    result = exceptions == 0 if is_all else exceptions != 0
    return result.to(torch.uint8) if x.dtype == torch.uint8 else result


computation("all")(partial(_test, True))
computation("any")(partial(_test, False))


def _running(function: str) -> Callable[..., Tensor]:
    return lambda x, dim, dtype=None: scan(function, _accumulated(x, dtype), dim)


for _name in ("cumsum", "cumprod", "logcumsumexp"):
    computation(_name)(_running(_name))


def _softmax(
    is_log: bool, x: Tensor, dim: Size, dtype: torch.dtype | bool | None = None
) -> UserValue:
    """`_softmax` has the flag `half_to_float` in place of a type."""
    x = x.float() if dtype is True else x.to(dtype) if dtype else x
    if not x.is_floating_point():
        require(x.numel() == 0, "softmax needs a floating-point type")
        return x.clone()
    wide, axes = widened(x), axes_of(x, dim)
    shifted = wide - reduce("amax", wide, axes, keeps_nan=False)
    weights = shifted.exp()
    total = reduce("sum", weights, axes)
    result = shifted - total.log() if is_log else weights * total.reciprocal()
    return result.to(x.dtype).contiguous()


computation("softmax", "_softmax")(partial(_softmax, False))
computation("log_softmax", "_log_softmax")(partial(_softmax, True))
