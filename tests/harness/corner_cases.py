"""Small PyTorch functions in which a compiler easily differs from PyTorch.

The defaults of a function's parameters are its inputs, and it is its own reference.
"""

import functools
import math

import torch
import torch.nn.functional as F

CASES = {}
torch.manual_seed(0)


def case(launches=None, tolerance=None):
    """`launches` is the number of kernels that it must become. A tolerance of 0 means exact."""

    def register(function):
        CASES[function.__name__] = (function, launches, tolerance)
        return function

    return register


def randn(*sizes, dtype=torch.float32):
    return torch.randn(sizes).to(dtype)


X, W, B = randn(16, 64), randn(64, 32), randn(32)
HALF = X.half()
HEADS = randn(1, 2, 16, 16)
IMAGE = randn(2, 4, 8, 8)
EDGES = torch.tensor([0.0, -0.0, 2.0, -3.5, 1e30, 1e-40, math.inf, -math.inf, math.nan])
PADDING = torch.zeros(1, 1, 16, 16).index_fill(2, torch.arange(3), torch.finfo(torch.float32).min)


@case(launches=1)
def fusion_through_a_view(x=X, b=B):
    return x.exp().view(32, 32) + b


@case(launches=1, tolerance=0)
def fusion_through_views_of_other_types(x=X, half=HALF):
    negated = ((x * 4).view(torch.int32) ^ -(2**31)).view(torch.float32)
    return negated + ((half * 3).view(torch.int16) & 0x7C00).view(torch.bfloat16)


@case(tolerance=0)
def views_of_a_bool_and_of_another_width(x=X):
    return (x > 0).view(torch.uint8) + 1, (x * 2).view(torch.int16) + 1


@case(launches=1, tolerance=0)
def rounding_through_fp8(x=X):
    return (x * 3).to(torch.float8_e4m3fn).float() + 1


NIBBLES = torch.randint(256, (24, 2, 32)).to(torch.uint8)


@case(launches=1)
def weights_with_a_scale_for_each_group(
    x=X, packed=NIBBLES, span=randn(24, 2, 1), start=randn(24, 2, 1)
):
    return F.linear(x, ((packed & 15) * span + start).flatten(1))


@case(launches=1)
def weights_in_groups_shorter_than_a_step(x=X, packed=NIBBLES.view(24, 8, 8), span=randn(24, 8, 1)):
    return F.linear(x, ((packed >> 4) * span).flatten(1))


BYTES = torch.randint(-127, 128, (96, 256)).to(torch.int8)


@case(launches=1)
def weights_in_int8_for_few_rows(x=randn(40, 256, dtype=torch.float16) / 256, weight=BYTES):
    return F.linear(x, weight.half())


@case(launches=2)
def weights_in_int8_are_unpacked_once_for_many_rows(
    x=randn(300, 16, dtype=torch.float16) / 64, weight=BYTES[:24, :16].clone()
):
    return F.linear(x, weight.half())


def _gelus(x, half=0.5, cubic=0.044715):
    root = math.sqrt(2 / math.pi)
    return (
        half * x * (1.0 + torch.tanh(root * (x + cubic * torch.pow(x, 3.0)))),
        x * half * (1 + torch.tanh(x * 0.7978845608 * (1 + cubic * x * x))),
        x * half * (1.0 + torch.erf(x / math.sqrt(2))),
    )


@case(tolerance=2e-6)
def gelu_written_out_and_what_only_looks_like_it(x=X * 2):
    return _gelus(x), _gelus(x, half=0.5001), _gelus(x, cubic=0.045), x * 0.5 * (1 + x.T.T.erf())


@case(tolerance=1e-3)
def activations_of_halves_are_exact_to_their_last_bit(
    x=torch.linspace(-3.5, 8, 500).half(), edges=EDGES.half()[:6].clamp(max=6e4)
):
    """The quotients show the relative error, which matters most where the results are small."""
    functions = (F.gelu, functools.partial(F.gelu, approximate="tanh"), F.silu)
    return [(each(x).float() / each(x.float()), each(edges), each(-edges)) for each in functions]


@case(launches=1)
def a_scaled_operand_of_a_product(x=X, w=W):
    return (x * 2) @ w


@case(launches=1)
def a_residual_with_rms_norm(x=HALF, residual=HALF * 2, weight=HALF[0]):
    total = x + residual
    return total, F.rms_norm(total, (64,), weight)


@case(launches=1)
def the_epilogue_of_a_product(x=X, w=W, b=B):
    return F.gelu(F.linear(input=x, weight=w.T, bias=b)).T.contiguous()


@case(launches=1)
def a_convolution_with_its_norm(x=IMAGE, w=randn(32, 3, 3, 4), b=B):
    x, w = x.view(2, 8, 8, 4).permute(0, 3, 1, 2), w.permute(0, 3, 1, 2)
    return F.batch_norm(F.conv2d(x, w, b, padding=1), b, b.abs(), b, b).relu_()


@case(launches=2)  # the first computes the cosines and sines once, for all heads
def a_rotary_embedding(x=HEADS, angle=randn(16, 16)):
    first, second = x.chunk(2, -1)
    return x * angle.cos() + torch.cat([-second, first], -1) * angle.sin()


@case(launches=1)
def rope_after_a_product_with_a_vector(x=X[:1], w=randn(48, 64), b=randn(48), tables=randn(2, 16)):
    heads = F.linear(x, w, b).view(3, 16)
    first, second = heads.chunk(2, -1)
    return heads * tables[0] + torch.cat([-second, first], -1) * tables[1]


@case(launches=1)
def a_gate_of_the_halves_of_a_product_with_a_vector(x=X[:1], w=W):
    gate, up = (x @ w).chunk(2, -1)
    return F.silu(gate) * up


@case(launches=2)
def a_vector_that_its_products_reader_overwrites(x=X[:1], w=randn(128, 64)):
    gate, up = F.linear(x, w).chunk(2, -1)
    return x.add_(gate * up)


@case(launches=1)
def two_products_that_write_parts_of_each_row(x=X[:1], k=randn(24, 64), v=randn(12, 64)):
    cache = x.new_empty(3, 12)
    cache[:, :8], cache[:, 8:] = F.linear(x, k).view(3, 8), F.linear(x, v).view(3, 4)
    return cache


@case(launches=2)
def two_products_that_write_over_each_other(x=X[:1], k=randn(24, 64), v=randn(15, 64)):
    cache = x.new_empty(3, 12)
    cache[:, :8], cache[:, 7:] = F.linear(x, k).view(3, 8), F.linear(x, v).view(3, 5)
    return cache


@case(launches=0)
def only_a_view(x=X):
    return x.T[1:, ::2].unfold(0, 3, 2)


@case(launches=2)
def one_row_of_a_decoder(x=randn(1, 256, dtype=torch.bfloat16), w=randn(256, 256).bfloat16() / 16):
    y = x + F.linear(x, w)
    return y, F.rms_norm(y, (256,), w[0], 1e-5)


@case()
def attention_over_rows_of_padding(q=HEADS, k=HEADS * 2, v=HEADS.flip(2), mask=PADDING):
    return F.scaled_dot_product_attention(q, k, v, attn_mask=mask)


@case()
def attention_with_unusual_heads(q=randn(1, 4, 5, 24), k=randn(1, 2, 7, 24), v=randn(1, 2, 7, 300)):
    attend = functools.partial(F.scaled_dot_product_attention, enable_gqa=True)
    return attend(q, k, v), attend(q, k, v[..., :3], is_causal=True)


@case()
def a_deviation_whose_variance_overflows(x=HALF * 500):
    return x.std(-1), x.norm(dim=-1) / 64


@case(tolerance=0)
def a_compared_scalar_is_rounded(x=torch.full((8,), 0.1).half()):
    return x == 0.1, x.bfloat16() >= 0.1, x.clamp(max=0.1), x.float() > 0.1


@case(tolerance=0)
def the_ends_of_an_integer_type(x=torch.tensor([-128, -127, -1, 0, 5, 127], dtype=torch.int8)):
    return x // 3, x // -7, x % 5, x.abs(), -x, x >> 9, x.to(torch.uint8) // 3, x.sum(), x * x


@case()
def a_zoom_that_keeps_the_size(x=IMAGE):
    return [F.interpolate(x, scale_factor=1.05, mode=mode) for mode in ("bilinear", "nearest")]


@case(tolerance=1e-14)
def fp64_stays_fp64(x=randn(1, 2, 9, dtype=torch.float64) / 3):
    steps = torch.arange(0.1, 1, 0.1, dtype=torch.float64, device=x.device)
    return F.avg_pool1d(x, 3), x * 0.1 + steps, x @ x.mT, x.softmax(-1), F.gelu(x), x.sqrt()


@case(tolerance=0)
def a_copy_is_no_view(x=X):
    y = x * 2
    for copy in (y.repeat_interleave(1, dim=0), y.repeat(1, 1), torch.cat([y]), F.pad(y, (0, 0))):
        copy.add_(1)
    y.roll(0).add_(1)
    y.flatten().view_as(y)[3].neg_()
    return y


@case(tolerance=0)
def powers_of_integers(bits=torch.randint(0, 2, (8, 60))):
    return (bits * 2 ** torch.arange(60, device=bits.device)).sum(-1), (bits + 2) ** 39


@case(tolerance=0)
def the_sign_of_zero(x=EDGES):
    sums = 1 / x[None].sum(0), 1 / x.expand(4, -1).sum(0), 1 / x[:2, None].expand(-1, 32).mean(1)
    return sums, 1 / -x, 1 / (x * 0), 1 / x.abs(), 1 / torch.full_like(x, -0.0), x.signbit()


@case(tolerance=0)
def division_is_exact(x=X * 1e6, y=X.flip(0), edges=EDGES):
    return x / y, x % y, x.fmod(y), x // y, edges % 3, edges.fmod(edges[:, None])


@case(tolerance=0)
def a_uint8_index_is_a_mask(x=X, mask=(X[:, 0] > 0).to(torch.uint8)):
    y = x.clone()
    y[mask] = x[0]
    return y, x[:3][torch.tensor([1, 0, 1], dtype=torch.uint8)]


@case(tolerance=0)
def tensors_from_python(x=X):
    table = torch.tensor([[0.5, -1.0], [3.0, math.inf]], device=x.device)
    zero = torch.tensor(0.0, device=x.device)
    return (
        x[:2, :2] * table,
        torch.maximum(x, zero),
        x[[3, 1], [0, 2]],
        x.new_tensor([x.shape[0], 2]),
    )


@case(tolerance=0)
def fp8_as_storage(x=torch.cat([X[0] * 200, X[1] / 300, EDGES])):
    packed = [x.to(dtype) for dtype in (torch.float8_e4m3fn, torch.float8_e5m2)]
    return [torch.cat([each, each[::2]]).T.float() for each in packed]


@case()
def operators_that_decompose(x=X, w=W, b=B):
    return (
        x.diff(),
        x[:, :6].cumprod(1),
        torch.einsum("ij,jk,k->i", x, w, b),
        x.unfold(1, 4, 3).sum(-1),
    )


@case()
def under_vmap(x=X, w=W):
    picked = torch.vmap(lambda row, index: row[index])(x, x.argmax(1))
    return torch.vmap(lambda row: (row @ w).softmax(0))(x), picked


def _recurrent(kind, x, flat):
    """Two layers in both directions, whose weights are cut from one tensor."""
    gates = {"lstm": 4, "gru": 3, "rnn_tanh": 1}[kind] * 4
    shapes = [s for width in (8, 8, 8, 8) for s in ((gates, width), (gates, 4), (gates,), (gates,))]
    weights = [flat[7 * i :][: math.prod(shape)].view(shape) for i, shape in enumerate(shapes)]
    state = x.new_zeros(4, x.shape[1], 4)
    state = (state, state + 1) if kind == "lstm" else state
    return getattr(torch, kind)(x, state, weights, True, 2, 0.0, False, True, False)


@case()
def recurrent_layers(x=randn(3, 2, 8), flat=randn(400) / 3):
    state, weights = x[0, :, :4], [flat[:128].view(16, 8), flat[:64].view(16, 4)]
    one_step = torch.lstm_cell(x[0], (state, state), *weights)
    return one_step, [_recurrent(kind, x, flat) for kind in ("lstm", "gru", "rnn_tanh")]


@case()
def recurrent_layers_that_run_together(x=randn(40, 2, 4), w=randn(4, 4, 16, 4) / 2):
    """Each layer is some steps behind the one before it. The LSTM projects its output."""
    gru = [each for layer in w for each in (layer[0, :12], layer[1, :12])]
    lstm = [w[0, 0], w[0, 1, :, :3], w[0, 2, :3], w[1, 0, :, :3], w[1, 1, :, :3], w[1, 2, :3]]
    state = x[:4] / 2
    return (
        torch.gru(x, state, gru, False, 4, 0.0, False, False, False),
        torch.lstm(x[:3], (state[:2, :, :3], state[2:]), lstm, False, 2, 0.0, False, False, False),
    )


@case(launches=1)
def gates_fuse_with_their_product(x=X, w=randn(2, 96, 64) / 8):
    gate, up = F.linear(x, w[0]).chunk(2, -1)
    first, second, third = F.linear(x.half(), w[1].half()).chunk(3, -1)
    return F.silu(gate) * up, torch.where(first > 0, second, third)


@case(launches=3)
def products_write_into_a_concatenation(x=randn(2, 9, 64), w=W):
    return torch.cat([x @ w, x[:, :, :32], (x @ w.flip(0)).relu()], 1)


@case()
def transposed_convolutions_skip_their_unused_taps(x=randn(2, 16, 5, 6), w=randn(16, 5, 3, 3)):
    x = x.clone()
    x[0, 0, 2, 2] = math.inf  # it must reach only the outputs that use it
    options = ({"stride": 2, "padding": 1}, {"stride": 2, "dilation": 2}, {"stride": (5, 3)})
    return [F.conv_transpose2d(x, w, w[0, :, 0, 0], **each) for each in options]


@case(tolerance=0)
def positions_in_long_columns(x=randn(1100, 3, 5).round()):
    x = x.clone()
    x[:, 0, 0], x[:, 0, 1], x[700:, 0, 2] = -math.inf, math.inf, math.nan
    return x.argmax(0), x.argmin(0)


@case()
def a_wide_window_over_many_loads(x=randn(6, 4, 40, 5)):
    return F.avg_pool2d(torch.cat(list(x), 2), 9, 1)


@case()
def convolutions_of_every_rank(x=randn(2, 4, 5, 5, 5), w=randn(4, 2, 2, 3, 2)):
    return [
        function(x[index], w[index], stride=2, padding=1, groups=2)
        for rank in (1, 2, 3)
        for index in [(..., *[0] * (3 - rank))]
        for function in (getattr(F, f"conv{rank}d"), getattr(F, f"conv_transpose{rank}d"))
    ]


@case(launches=5)
def a_long_softmax_with_a_masked_part(x=randn(2, 40_003) * 9):
    masked = x.masked_fill(torch.arange(x.shape[1], device=x.device) < 20_000, -math.inf)
    return masked.softmax(1) * 1000, x[:, 1:].sum(1)


@case()
def a_long_variance_far_from_zero(x=randn(3, 8, 9001) + 100, rows=randn(4099, 72) + 100):
    return x.var((0, 2)), F.group_norm(x, 2), rows.std(0), x.half().var()


@case(tolerance=0)
def long_extremes(
    x=torch.randint(-9, 9, (2, 70_001)),
    y=randn(50_000).index_fill(0, torch.tensor(44_444), math.nan),
):
    return (
        x.max(1),
        x.to(torch.int8).argmin(1),
        x.cumsum(1),
        y.argmax(),
        y.amin(),
        y[:40_000].argmax(),
    )


@case(launches=4)
def products_with_few_results(a=randn(24, 4096) / 8, b=randn(4096, 40) / 8):
    return (a @ b).relu(), a[0].half() @ b.half() + 1, a @ a[1]


@case()
def products_of_odd_sizes(a=randn(257, 67), b=randn(67, 259)):
    return a @ b, (a.half() @ b.half()).T + 1, a[:, 1:65] @ b[:64]


@case()
def one_query_against_many_keys(
    q=randn(1, 4, 1, 16), k=randn(1, 2, 2050, 16), mask=randn(4, 1, 2050) > 0
):
    mask = mask & (torch.arange(4, device=q.device) != 2)[:, None, None]
    attend = functools.partial(F.scaled_dot_product_attention, enable_gqa=True)
    return attend(q, k, k * 2, mask), attend(q[:, :2].half(), k.half(), k.half())


@case()
def causal_attention_over_several_blocks(q=randn(2, 150, 16), k=randn(2, 140, 16)):
    attend = functools.partial(F.scaled_dot_product_attention, is_causal=True)
    return attend(q, k, k), attend(k, q, q, scale=-0.3)


@case()
def transposed_convolutions_by_phase(x=randn(2, 6, 5, 4), w=randn(6, 5, 4, 3), b=randn(5, 1, 1)):
    settings = [(2, 1, 0, 1), (2, 0, 1, 1), ((3, 2), 2, 0, 2), (5, 1, 0, (1, 3)), (1, 2, 0, 2)]
    results = [F.conv_transpose2d(x, w, None, s, p, extra, 1, d) for s, p, extra, d in settings]
    return [(each + b).tanh() + torch.arange(each.shape[-1], device=x.device) for each in results]


@case()
def an_infinity_reaches_only_its_own_window(
    x=IMAGE.index_fill(3, torch.tensor(4), math.inf), w=randn(4, 4, 3, 3).abs()
):
    return F.conv_transpose2d(x[:, :3], w[:3], stride=2).isfinite(), F.conv2d(
        x[:, :3], w[:, :3], padding=1
    ).isfinite()


@case()
def a_chain_of_convolutions(x=randn(2, 3, 13, 12), w=randn(32, 32, 3, 3) / 12):
    y = F.max_pool2d(F.conv2d(x, w[:, :3], padding=1).relu(), 3, 2, 1)
    y = F.batch_norm(F.conv2d(y, w, padding=1), None, None, training=True) + y
    y = torch.cat([F.conv2d(y, w[:, :1], padding=1, groups=32), F.group_norm(y, 4)], 1)
    return F.conv2d(y[:, 16:48], w[:, :16, :1, :1], groups=2).flatten(1)


@case(launches=1)
def a_transposition_of_odd_sizes(x=randn(3, 37, 5, 7)):
    return x.permute(0, 2, 3, 1).contiguous()


def _by_hand(q, k, v, change=lambda scores: scores):
    return F.softmax(change(q @ k.mT), -1, dtype=torch.float32).to(v.dtype) @ v


@case(launches=2)
def attention_written_as_two_products(
    q=randn(2, 2, 20, 8), k=randn(2, 2, 23, 8), bias=randn(20, 23)
):
    plain = _by_hand(q.half(), k.half(), k.half(), lambda s: s / 3)
    return plain, _by_hand(q, k, k, lambda s: s * 0.5 + bias)


@case(launches=2)
def a_mask_hides_nan_and_may_hide_every_key(
    q=randn(2, 20, 8),
    k=randn(2, 23, 8).index_fill(1, torch.tensor(22), math.nan),
    v=randn(2, 23, 4),
    mask=torch.ones(20, 23).tril(-1) > 0,
):
    hidden = _by_hand(q, k, v, lambda s: s.masked_fill(~mask, -math.inf))
    return hidden, _by_hand(q, k[:, :22], v[:, :22], lambda s: torch.where(mask[:, :22], s, -1e9))


@case()
def products_and_softmaxes_that_are_no_attention(q=randn(20, 8), k=randn(20, 8)):
    weights, changed = (q @ k.T).softmax(-1), q.clone()
    late = (changed @ q.T).softmax(-1)
    changed.zero_()
    return (
        weights @ k,
        weights,
        (k @ q.T).softmax(0) @ k,
        (k @ k.T).softmax(1).T @ k,
        late @ changed.add_(k),
    )


def _channels_last(x):
    return x.permute(0, 3, 1, 2)


@case(launches=1)
def pooling_inside_a_convolution(x=randn(2, 11, 12, 4), w=randn(3, 20, 3, 3, 4)):
    first, second, third = (F.conv2d(_channels_last(x), _channels_last(each)) for each in w)
    return F.max_pool2d(first.relu(), 2) + 1, F.avg_pool2d(second, (4, 2)), third[:, :10].softmax(1)


@case(launches=1)
def reductions_inside_a_product(x=X[:, :24], w=randn(3, 24, 40), b=randn(40)):
    pooled = (x @ w[0]).view(4, 4, 40).amin(1) + b
    return pooled, F.group_norm(x @ w[1], 5, b, b), (x @ w[2, :, :5]).logsumexp(1)


@case(launches=3)
def a_softmax_over_a_whole_tile(x=randn(11_000, 16), w=randn(16, 100)):
    return (x @ w).softmax(1), (x.half() @ w.half()).amax(1)


@case()
def reductions_that_stay_outside_a_product(x=X, w=W):
    operand = x.clone()
    early = operand @ w
    operand.neg_()
    overlapping = F.max_pool1d((x + 1) @ w, 4, 2)
    return early.view(16, 8, 4).sum(2), operand, overlapping, (x * 3 @ w)[:, :8].argmax(1)


@case(tolerance=0)
def where_pytorchs_decompositions_differ_from_its_kernels(x=X[:, :1]):
    integers = {"dtype": torch.int64, "device": x.device}
    steps = torch.linspace(4.3, -3, 29, **integers), torch.arange(0.0, -8.000001, -4.0, **integers)
    return torch.linalg.vector_norm(x, 1, -1), x.norm(dim=-1), steps


@case(tolerance=0)
def one_value_is_added_to_many_elements(x=torch.arange(66).view(33, 2)):
    one = torch.ones(1, dtype=torch.int64, device=x.device)
    return x.clone().index_add_(1, one, one.expand(33, 1))


@case()
def a_convolution_of_no_channels(x=IMAGE):
    return F.conv2d(x[:, :0], x[:, :0, :3, :3])


@case(tolerance=0)
def a_long_chain_of_views_compiles_quickly(x=X[:6, :10]):
    for _ in range(30):
        x = (x.T.flip(0).reshape(x.shape) + 1).roll(3, 1)
    return x


@case(launches=2)
def attention_in_gluon(packed=randn(5, 300, 3, 7, 40, dtype=torch.float16)):
    """The last tile and the last block of keys are not full, and neither are the heads."""
    q, k, v = packed.permute(2, 0, 3, 1, 4)
    attend = functools.partial(F.scaled_dot_product_attention, enable_gqa=True)
    return attend(q, k, v, is_causal=True), attend(q, k[:, :1, :200], v[:, :1, :200], scale=0.3)


@case(launches=1)
def sibling_products_share_a_launch(x=X, w=randn(3, 64, 40) / 8, b=randn(40)):
    return (x @ w[0] + b).relu(), x @ w[1, :, :24], (x @ w[2]).half()


@case(launches=1)
def small_independent_operations_share_a_launch(x=X, w=W, count=torch.arange(3)):
    return x.T.exp().contiguous(), w.half() * 2, count + 1


@case(launches=2)
def the_norm_of_one_row_is_a_prologue(x=randn(1, 300), w=randn(4, 700, 300) / 16, gain=randn(300)):
    normed = F.rms_norm(x, (300,), gain)
    query, key = F.linear(normed, w[0]), F.linear(normed, w[1, :90])
    normed = F.layer_norm(query[:, :300].half(), (300,)).float()
    return key, F.silu(F.linear(normed, w[2])) * F.linear(normed, w[3])


@case()
def a_prologue_keeps_its_order(x=randn(1, 64), w=randn(3, 64, 64) / 8):
    """The norm's input changes before the product reads the norm."""
    y = F.linear(x, w[0])
    normed = y * y.square().sum().rsqrt()
    y[0, 3] = normed.max()
    return y, F.linear(normed, w[1])


@case(launches=1, tolerance=0)
def a_persistent_product(
    a=torch.randint(-2, 3, (1500, 512)).half(), b=randn(5600, 512).half().sign()
):
    return F.linear(a, b, b[:, 0]).relu()


@case(launches=2)
def long_rows_are_shared_among_blocks(x=randn(64, 16_500) * 5 + 100):
    hidden = x.masked_fill(torch.arange(x.shape[1], device=x.device) < 9000, -math.inf)
    return hidden.softmax(1) * 1000


@case()
def norms_of_rows_that_a_tiny_chip_shares(x=randn(3, 13) + 100, gain=randn(13)):
    return F.layer_norm(x, gain.shape, gain), x.logsumexp(1), F.normalize(x.half())


@case(tolerance=0)
def a_tensor_that_is_made_on_the_host_is_a_constant(x=X):
    return x + x.new_full((64,), 3, device="cpu").cumsum(0).to(x.device)


@case(tolerance=0)
def index_put_adds_halves_in_fp32(ones=torch.ones(600, dtype=torch.bfloat16)):
    """In bf16, a sum of ones would stop at 256. PyTorch's does so only on the CPU."""
    total = ones.new_zeros(2, dtype=torch.bfloat16 if ones.is_cuda else torch.float32)
    places = torch.zeros_like(ones, dtype=torch.int64)
    return total.index_put((places,), ones.to(total.dtype), accumulate=True).bfloat16()


@case(tolerance=0)
def chebyshev_polynomials_at_zero(x=torch.zeros(8), n=torch.arange(6)[:, None]):
    return torch.special.chebyshev_polynomial_t(x, n), torch.special.chebyshev_polynomial_u(x, n)


@case(tolerance=0)
def hashes(x=X):
    by_row, whole = torch.hash_tensor(x, 1), torch.hash_tensor((x * 9).int())
    return by_row.view(torch.int64), whole.view(torch.int64)


@case()
def long_rows_of_a_loss_and_of_a_group_norm(
    x=randn(64, 4, 4200), labels=torch.randint(16_800, (64,)), gain=randn(4)
):
    return F.cross_entropy(x.flatten(1), labels), F.group_norm(x, 1, gain)[:, :, ::50]


@case(launches=2)
def a_loss_stores_no_log_probabilities(x=X, labels=torch.tensor([3, 63, -100, 0] * 4)):
    return F.cross_entropy(x * 2, labels)


@case()
def a_few_elements_of_normalised_rows(x=X, places=torch.tensor([[5], [60]] * 8)):
    normed = F.layer_norm(x, (64,))
    return normed.gather(1, places), F.pad(normed[:2, :3], (1, 1, 1, 1)), normed.abs().amax(1)


@case(tolerance=0)
def one_step_between_two_tensors(x=X):
    first = torch.linspace(x[0, 0], x[0, 1], 1, device=x.device)
    return first, torch.ops.aten.copy(x.t().half(), x[:, 0]), x
