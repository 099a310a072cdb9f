"""Matrix products, convolutions and attention."""

import math
from collections.abc import Sequence

import torch

from precast.base.user_values import UserValue
from precast.capture import layouts, numbers
from precast.capture.handlers import computation, require
from precast.capture.numbers import Size, is_same, text_of
from precast.capture.operations import TypedNumber, emit
from precast.capture.operators.pointwise import where
from precast.capture.operators.primitives import (
    allocate_like,
    broadcast_sizes,
    iota,
    spread,
    wide_type,
    widened,
)
from precast.capture.tensors import Tensor, tensor_of, view_of
from precast.capture.views import allocate
from precast.messages import graph
from precast.sizes.operators import Scalar

# Wider heads do not fit in a thread block, so their scores go through memory.
_WIDEST_HEAD = 256


def _multiply(a: Tensor, b: Tensor, dtype: torch.dtype, rounds: bool = False) -> UserValue:
    """Follows `torch.matmul`, with a result of the given type."""
    require(a.ndim > 0 and b.ndim > 0, "both arguments of a product need at least one dimension")
    require(a.dtype == b.dtype, f"a product needs one type, and has {a.dtype} and {b.dtype}")
    if a.ndim == 1:
        return _multiply(a[None], b, dtype).squeeze(-2 if b.ndim > 1 else -1)
    if b.ndim == 1:
        return _multiply(a, b[:, None], dtype).squeeze(-1)
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    require(depth == b.shape[-2], "the inner sizes of a product do not match")
    batch = broadcast_sizes([a.shape[:-2], b.shape[:-2]])
    made = allocate(dtype, [*batch, rows, columns])
    if is_same(depth, 0):
        return tensor_of(made).zero_()
    operands = [spread(a, [*batch, rows, depth]), spread(b, [*batch, depth, columns])]
    emit(graph.Matmul(len(batch), rounds), made, operands)
    return tensor_of(made)


@computation("matmul")
def _matmul(a: Tensor, b: Tensor) -> UserValue:
    return _multiply(a, b, a.dtype)


def _check_ranks(a: Tensor, b: Tensor, ranks: tuple[int, int]) -> None:
    require((a.ndim, b.ndim) == ranks, f"this product needs tensors of ranks {ranks}")
    require(a.ndim < 3 or a.shape[0] == b.shape[0], "the batch sizes of a product do not match")


def _define_product(name: str, added_name: str, ranks: tuple[int, int]) -> None:
    def plain(a: Tensor, b: Tensor, dtype: torch.dtype | None = None) -> UserValue:
        _check_ranks(a, b, ranks)
        return _multiply(a, b, dtype or a.dtype)

    def added(bias: Tensor, a: Tensor, b: Tensor, beta: Scalar = 1, alpha: Scalar = 1) -> UserValue:
        total = plain(a, b, wide_type(a.dtype))
        if not a.is_floating_point():
            alpha, beta = math.trunc(alpha), math.trunc(beta)
        total = total if type(alpha) is int and alpha == 1 else total * alpha
        bias = bias.expand(total.shape)
        # With a beta of 0, even a NaN in the bias is ignored.
        return (total if beta == 0 else total.add(widened(bias), alpha=beta)).to(a.dtype)

    computation(name)(plain)
    if added_name:
        computation(added_name)(added)


_define_product("mm", "addmm.default", (2, 2))
_define_product("bmm", "baddbmm.default", (3, 3))
_define_product("mv", "addmv", (2, 1))
_define_product("dot", "", (1, 1))
_define_product("vdot", "", (1, 1))


@computation("_int_mm")
def _int_mm(a: Tensor, b: Tensor) -> UserValue:
    _check_ranks(a, b, (2, 2))
    return _multiply(a, b, torch.int32)


@computation("addbmm")
def _addbmm(bias: Tensor, a: Tensor, b: Tensor, beta: Scalar = 1, alpha: Scalar = 1) -> UserValue:
    _check_ranks(a, b, (3, 3))
    return torch.addmm(bias, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)


def wide_linear(x: Tensor, weight: Tensor, bias: Tensor | None, rounds: bool = False) -> UserValue:
    """The result is not rounded to a half type. See `graph.Matmul` for `rounds`."""
    matrix = weight.mT if weight.ndim > 2 else weight.t()
    product = _multiply(x, matrix, wide_type(x.dtype), rounds)
    return product if bias is None else product + widened(bias)


@computation("linear")
def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> UserValue:
    if bias is None:
        return _matmul(x, weight.t())
    return wide_linear(x, weight, bias).to(x.dtype)


@computation("bilinear")
def _bilinear(a: Tensor, b: Tensor, weight: Tensor, bias: Tensor | None = None) -> UserValue:
    inner = _multiply(b, weight.flatten(0, 1).t(), wide_type(a.dtype)).unflatten(
        -1, weight.shape[:2]
    )
    total = (inner * widened(a).unsqueeze(-2)).sum(-1, dtype=inner.dtype)
    return (total if bias is None else total + bias).to(a.dtype)


def _for_each_axis(values: Sequence[Size], rank: int) -> list[Size]:
    require(len(values) in (1, rank), f"a convolution needs 1 or {rank} values for each setting")
    return list(values) * (rank // len(values))


@computation("convolution", "_convolution")
def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[Size],
    padding: Sequence[Size],
    dilation: Sequence[Size],
    is_transposed: bool,
    output_padding: Sequence[Size],
    groups: Size,
    *for_cudnn: bool,
) -> UserValue:
    rank = weight.ndim - 2
    require(x.ndim == weight.ndim and rank > 0, "the input and the weight differ in rank")
    require(x.dtype == weight.dtype, f"the input is {x.dtype}, and the weight is {weight.dtype}")
    require(groups > 0 and weight.shape[0] % groups == 0, "the weight does not divide into groups")
    stride, padding, dilation, extra = (
        _for_each_axis(each, rank) for each in (stride, padding, dilation, output_padding)
    )
    require(all(n > 0 for n in (*stride, *dilation)), "a stride or a dilation is not positive")
    require(all(n >= 0 for n in (*padding, *extra)), "negative padding is not supported")
    weights = weight.unflatten(0, (groups, weight.shape[0] // groups))
    weights = weights.transpose(1, 2) if is_transposed else weights
    require(
        x.shape[1] == groups * weights.shape[2], "the input does not have the weight's channels"
    )
    sizes = [x.shape[0], groups * weights.shape[1]]
    for n, k, s, p, d, e in zip(
        x.shape[2:], weight.shape[2:], stride, padding, dilation, extra, strict=True
    ):
        reach = d * (k - 1) + 1
        sizes.append(
            (n - 1) * s - 2 * p + reach + e if is_transposed else (n + 2 * p - reach) // s + 1
        )
        require(sizes[-1] > 0, "the kernel is larger than the padded input")
    if x.shape[1] == 0:  # PyTorch then gives no channels either
        return x.new_empty([sizes[0], 0, *sizes[2:]])
    is_channels_last = rank > 1 and any(
        is_same(each.stride(1), 1) and not is_same(each.stride(-1), 1) for each in (x, weight)
    )
    order = [1, *range(rank + 1, 1, -1), 0] if is_channels_last else None
    dtype = x.dtype if bias is None else wide_type(x.dtype)
    result = tensor_of(allocate(dtype, sizes, layouts.dense_strides(sizes, order)))
    settings = [list(map(text_of, each)) for each in (stride, padding, dilation)]
    emit(
        graph.Convolution(settings[0], settings[1], settings[2], is_transposed),
        view_of(result.unflatten(1, weights.shape[:2])),
        [view_of(x.unflatten(1, (groups, weights.shape[2]))), view_of(weights)],
    )
    return result if bias is None else (result + bias.view(sizes[1], *[1] * rank)).to(x.dtype)


def _attention_by_steps(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    scale: float,
    is_causal: bool,
    dropout: float,
) -> UserValue:
    scores = _multiply(q, k.transpose(-2, -1), wide_type(q.dtype)) * scale
    scores = scores if bias is None else scores + bias
    if is_causal:
        scores = where(iota(k.shape[-2]) <= iota(q.shape[-2], 0, 2), scores, -math.inf)
    weights = where((scores == -math.inf).all(-1, keepdim=True), 0, scores.softmax(-1))
    return _matmul(torch.dropout(weights, dropout, True).to(q.dtype), v)


@computation("scaled_dot_product_attention")
def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    dropout: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> UserValue:
    require(q.dtype == k.dtype == v.dtype, "queries, keys and values must have one type")
    require(q.shape[-1] == k.shape[-1] and k.shape[-2] == v.shape[-2], "the sizes do not match")
    if enable_gqa and not (is_same(q.shape[-3], k.shape[-3]) and is_same(k.shape[-3], v.shape[-3])):
        heads, groups = q.shape[-3], math.lcm(k.shape[-3], v.shape[-3])
        require(heads % groups == 0, "the heads of the queries do not divide among the keys")
        k, v = (
            (
                each
                if each.shape[-3] == groups
                else each.repeat_interleave(groups // each.shape[-3], -3)
            ).unsqueeze(-3)
            for each in (k, v)
        )
        if mask is not None:
            mask = mask.expand(*q.shape[:-1], k.shape[-2]).unflatten(-3, (groups, heads // groups))
        grouped = q.unflatten(-3, (groups, heads // groups))
        return _attention(grouped, k, v, mask, dropout, is_causal, scale).flatten(-4, -3)
    scale = 1 / math.sqrt(max(q.shape[-1], 1)) if scale is None else scale
    if mask is not None and mask.dtype == torch.bool:
        mask = where(mask, 0.0, -math.inf)
    is_narrow = all(
        low > 0 and high <= _WIDEST_HEAD
        for low, high in map(numbers.bounds_of, (q.shape[-1], v.shape[-1]))
    )
    if dropout > 0 or not is_narrow or wide_type(q.dtype) != torch.float32:
        return _attention_by_steps(q, k, v, mask, scale, is_causal, dropout)
    batch = broadcast_sizes([each.shape[:-2] for each in (q, k, v)])
    views = [spread(each, [*batch, *each.shape[-2:]]) for each in (q, k, v)]
    made = allocate_like(q.dtype, [*batch, q.shape[-2], v.shape[-1]], views[:1])
    bias = [] if mask is None else [view_of(mask.expand(*batch, q.shape[-2], k.shape[-2]))]
    emit(graph.Attention(is_causal), made, [*views, TypedNumber(scale, torch.float32), *bias])
    return tensor_of(made)


@computation("_cdist_forward", "cdist")
def _distances(a: Tensor, b: Tensor, power: float = 2.0, mode: int | None = None) -> UserValue:
    require(a.shape[-1] == b.shape[-1], "the points must have the same number of coordinates")
    if a.shape[-1] == 0:
        power = 1
    differences = widened(a).unsqueeze(-2) - widened(b).unsqueeze(-3)
    return torch.linalg.vector_norm(differences, power, -1).to(a.dtype)


@computation("pdist", "_pdist_forward")
def _pairwise_distances(points: Tensor, power: float = 2.0) -> UserValue:
    require(points.ndim == 2, "pdist needs a matrix")
    first, second = torch.triu_indices(len(points), len(points), 1, device=points.device)
    return _distances(points[first, None], points[second, None], power).flatten()
