"""Matrix products, convolutions and attention."""

import math
from collections.abc import Sequence

from precast.base.user_values import UserValue
from precast.capture import recording
from precast.capture.numbers import Size, is_same, text_of
from precast.capture.operations.steps import (
    COMPUTATIONS,
    Index,
    Indirect,
    broadcast_sizes,
    computation,
    emit,
    strides_over,
)
from precast.capture.tensors import Tensor
from precast.capture.transfers import allocate
from precast.messages import fusion
from precast.sizes.operators import Scalar

# One value for all spatial axes, or one for each.
PerAxis = Size | Sequence[Size]


def per_axis(value: PerAxis, rank: int) -> list[Size]:
    items = list(value) if isinstance(value, Sequence) else [value]
    return items * rank if len(items) == 1 else items


@computation("matmul", "mm", "bmm", "mv", "dot")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype != b.dtype:
        raise RuntimeError(f"the operands of a product are {a.dtype} and {b.dtype}")
    left, right = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    if left.sizes[-1] != right.sizes[-2]:
        raise RuntimeError("the shapes cannot be multiplied")
    sizes = [*broadcast_sizes([left.sizes[:-2], right.sizes[:-2]]), left.sizes[-2], right.sizes[-1]]
    views = (
        left.as_strided([*left.sizes[:-1], 1], left.strides),
        right.as_strided([*right.sizes[:-2], 1, right.sizes[-1]], right.strides),
    )
    of_left, of_right = (strides_over(view, sizes) for view in views)
    batch: list[int] = []
    row, column = [len(sizes) - 2], [len(sizes) - 1]
    for axis in range(len(sizes) - 2):
        (row if is_same(of_right[axis], 0) else batch).append(axis)
    result = allocate(a.dtype, sizes)
    steps = [text_of(left.strides[-1]), text_of(right.strides[-2])]
    operands = [Indirect(left, of_left), Indirect(right, of_right)]
    emit(
        "matmul",
        sizes,
        operands,
        result,
        a.dtype,
        attributes=fusion.Product(text_of(left.sizes[-1]), steps, batch, row, column),
    )
    result = result if a.ndim > 1 else result.squeeze(-2)
    return result if b.ndim > 1 else result.squeeze(-1)


@computation("linear")
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    y = matmul(x, weight.t())
    return y if bias is None else y + bias


@computation("addmm", "baddbmm")
def _addmm(x: Tensor, a: Tensor, b: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
    y = matmul(a, b) if alpha == 1 else matmul(a, b) * alpha
    return y if beta == 0 else y.add(x, alpha=beta)


@computation("einsum")
def _einsum(equation: str, *operands: UserValue) -> Tensor:
    tensors: list[Tensor] = (
        list(operands[0]) if isinstance(operands[0], list | tuple) else list(operands)
    )
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    names = given.split(",")
    if len(tensors) != 2 or not arrow or "." in given or any(len(set(n)) < len(n) for n in names):
        recording.refuse(
            "templates cover only an einsum of two operands, with `->` and no ellipsis or diagonal"
        )
    summed = sorted(set(given) - set(wanted) - {","})
    if not all(letter in name for letter in summed for name in names):
        recording.refuse("no template covers an einsum that sums over one operand alone")
    own = [
        [letter for letter in wanted if letter in a and letter not in b]
        for a, b in (names, names[::-1])
    ]
    shared = [letter for letter in wanted if letter not in own[0] + own[1]]
    sizes = {
        letter: size
        for name, t in zip(names, tensors, strict=True)
        for letter, size in zip(name, t.sizes, strict=True)
    }

    def matrices(side: int, first: list[str], second: list[str]) -> Tensor:
        ordered = tensors[side].permute(
            [names[side].index(letter) for letter in shared + first + second]
        )
        return ordered.reshape(
            *ordered.sizes[: len(shared)],
            *(math.prod(sizes[x] for x in part) for part in (first, second)),
        )

    letters = shared + own[0] + own[1]
    result = matmul(matrices(0, own[0], summed), matrices(1, summed, own[1]))
    return result.view([sizes[letter] for letter in letters]).permute(
        [letters.index(x) for x in wanted]
    )


def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: PerAxis,
    padding: PerAxis | str,
    dilation: PerAxis,
    groups: int,
    output_padding: PerAxis | None = None,
) -> Tensor:
    """It is a transposed convolution if `output_padding` is given."""
    rank = weight.ndim - 2
    if x.ndim == rank + 1:
        return _convolution(
            x[None], weight, bias, stride, padding, dilation, groups, output_padding
        )[0]
    strides, dilations = per_axis(stride, rank), per_axis(dilation, rank)
    spans = [step * (size - 1) for step, size in zip(dilations, weight.sizes[2:], strict=True)]
    totals = (
        spans
        if padding == "same"
        else [2 * p for p in per_axis(0 if isinstance(padding, str) else padding, rank)]
    )
    image, filters = x.unflatten(1, (groups, -1)), weight.unflatten(0, (groups, -1))
    filters = filters if output_padding is None else filters.transpose(1, 2)
    if image.sizes[2] != filters.sizes[2] or x.dtype != weight.dtype:
        raise RuntimeError("the weight does not suit the input's channels or type")
    axes = list(
        zip(x.sizes[2:], strides, spans, totals, per_axis(output_padding or 0, rank), strict=True)
    )
    if output_padding is None:
        extents = [(size + total - span - 1) // step + 1 for size, step, span, total, _ in axes]
    else:
        extents = [
            (size - 1) * step - total + span + 1 + more for size, step, span, total, more in axes
        ]
    sizes = [x.sizes[0], groups, filters.sizes[1], *extents]
    origins, window = [], []
    for axis, (size, step, _, total, _) in enumerate(axes):
        origins.append(
            Index.along(
                sizes,
                3 + axis,
                *((step, -(total // 2)) if output_padding is None else (1, total // 2)),
            )
        )
        window.append(
            fusion.WindowAxis(
                size=text_of(filters.sizes[3 + axis]),
                extent=text_of(size),
                image_step=text_of(image.strides[3 + axis]),
                weight_step=text_of(filters.strides[3 + axis]),
                dilation=text_of(dilations[axis] * (1 if output_padding is None else -1)),
                spacing=1 if output_padding is None else int(step),
            )
        )
    result = allocate(x.dtype, sizes)
    operands = [
        Indirect(image, [*image.strides[:2], *[0] * (rank + 1)]),
        Indirect(filters, [0, *filters.strides[:2], *[0] * rank]),
        *origins,
    ]
    emit(
        "convolution",
        sizes,
        operands,
        result,
        x.dtype,
        attributes=fusion.Product(
            depth=text_of(math.prod(filters.sizes[2:])),
            window=window,
            steps=[text_of(image.strides[2]), text_of(filters.strides[2])],
            batch=[1],
            row=[0, *range(3, 3 + rank)],
            column=[2],
        ),
    )
    result = result if bias is None else result + bias.view(groups, -1, *[1] * rank)
    return result.flatten(1, 2)


@computation("conv1d", "conv2d", "conv3d")
def _conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    return _convolution(x, weight, bias, stride, padding, dilation, groups)


@computation("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def _conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> Tensor:
    return _convolution(x, weight, bias, stride, padding, dilation, groups, output_padding)


@computation("scaled_dot_product_attention")
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: Scalar | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if dropout_p:
        recording.refuse("no template draws random numbers, as attention's dropout does")
    if enable_gqa and query.sizes[-3] != key.sizes[-3]:

        def grouped(tensor: Tensor) -> Tensor:
            return tensor.unflatten(-3, (key.sizes[-3], -1))

        mask = (
            None
            if attn_mask is None
            else grouped(attn_mask.expand(*query.sizes[:-1], key.sizes[-2]))
        )
        return _attention(
            grouped(query), grouped(key), grouped(value), mask, 0.0, is_causal, scale=scale
        ).flatten(-4, -3)
    if key.sizes[-2] != value.sizes[-2] or key.sizes[-1] != query.sizes[-1]:
        raise RuntimeError("the queries, keys and values do not suit each other")
    widths, length = [int(query.sizes[-1]), int(value.sizes[-1])], key.sizes[-2]
    sizes = [*broadcast_sizes([t.sizes[:-2] for t in (query, key, value)]), query.sizes[-2]]
    result = allocate(query.dtype, [*sizes, widths[1]])

    def indirect(tensor: Tensor, has_rows: bool) -> Indirect:
        rows = tensor.as_strided(
            [*tensor.sizes[:-2], sizes[-1] if has_rows else 1], tensor.strides[:-1]
        )
        return Indirect(tensor, strides_over(rows, sizes))

    operands = [
        indirect(query, True),
        indirect(key, False),
        indirect(value, False),
        widths[0] ** -0.5 if scale is None else scale,
    ]
    k, v = (list(map(text_of, t.strides[-2:])) for t in (key, value))
    steps = fusion.AttentionSteps(text_of(query.strides[-1]), k, v)
    if attn_mask is not None:
        mask = attn_mask.expand(*sizes, length)
        operands.append(indirect(mask, True))
        steps.bias = text_of(mask.strides[-1])
    emit(
        "attention",
        sizes,
        operands,
        indirect(result, True),
        query.dtype,
        attributes=fusion.Attention(widths, text_of(length), steps, bool(is_causal)),
    )
    return result


COMPUTATIONS["outer"] = lambda a, b: a[:, None] * b
