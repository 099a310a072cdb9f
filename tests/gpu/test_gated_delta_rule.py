"""examples/gated_delta_rule against fla-core's own Python."""

import gc
import itertools

import pytest
import torch
from triton.runtime.autotuner import Autotuner

from harness.gpu import assert_near, assert_same_bits, misaligned, poisoned, prebuilt, randn

BF16 = torch.bfloat16
DIM, CHUNK = 128, 64
SCALE = DIM**-0.5


@pytest.fixture(scope="module")
def gdn():
    import fla.ops.gated_delta_rule  # noqa: F401

    # The library has each kernel's first configuration, so the JIT is limited to it too.
    for tuner in (found for found in gc.get_objects() if issubclass(type(found), Autotuner)):
        tuner.configs = tuner.configs[:1]
    return prebuilt("gdn")


def make_inputs(batch, tokens, heads):
    q, k = (torch.nn.functional.normalize(randn(batch, tokens, heads, DIM), dim=-1) for _ in "qk")
    gate = torch.nn.functional.logsigmoid(randn(batch, tokens, heads) + 3)
    beta = randn(batch, tokens, heads).sigmoid().to(BF16)
    return q.to(BF16), k.to(BF16), randn(batch, tokens, heads, DIM, dtype=BF16), gate, beta


def integers(values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def chunked_forward(gdn, inputs, initial, lengths):
    q, k, v, gate, beta = inputs
    _, T, H = gate.shape
    counts = [-(-length // CHUNK) for length in lengths]
    starts = integers([0, *itertools.accumulate(lengths)])
    offsets = integers([0, *itertools.accumulate(counts)])
    indices = integers([(i, chunk) for i, count in enumerate(counts) for chunk in range(count)])
    chunks = len(indices)

    g = poisoned(1, T, H)
    A = torch.zeros(1, T, H, CHUNK, dtype=BF16, device="cuda")
    w, u, new_v, o = poisoned(4, 1, T, H, DIM, dtype=BF16)
    h, final = poisoned(chunks, H, DIM, DIM, dtype=BF16), poisoned(len(lengths), H, DIM, DIM)
    gdn.run("cumsum", gate, g, starts, indices, T, chunks, H)
    gdn.run("solve", k, g, beta, A, starts, indices, T, chunks, H)
    gdn.run("w_u", k, v, beta, w, u, A, g, starts, indices, T, chunks, H)
    gdn.run("states", k, u, w, new_v, g, h, initial, final, starts, offsets, T, len(lengths), H)
    gdn.run("output", q, k, new_v, h, g, o, starts, indices, SCALE, T, chunks, H)
    return g, o, A, final


@pytest.mark.parametrize(("heads", "has_state"), [(16, True), (32, False)])
def test_the_chunked_forward_pass(gdn, heads, has_state):
    from fla.ops.gated_delta_rule.chunk import chunk_gated_delta_rule_fwd

    lengths = [1, 63, 64, 1000, 129]
    inputs = make_inputs(1, sum(lengths), heads)
    initial = randn(len(lengths), heads, DIM, DIM) if has_state else None
    starts = integers([0, *itertools.accumulate(lengths)])
    theirs = chunk_gated_delta_rule_fwd(*inputs, SCALE, initial, True, cu_seqlens=starts)[:4]

    for actual, expected in zip(
        chunked_forward(gdn, inputs, initial, lengths), theirs, strict=True
    ):
        assert_same_bits(actual, expected)
    general = chunked_forward(gdn, [misaligned(tensor) for tensor in inputs], initial, lengths)
    for actual, expected in zip(general, theirs, strict=True):
        assert_near(actual, expected, 1e-2)


@pytest.mark.parametrize("heads", [16, 32])
def test_the_decode_step(gdn, heads):
    from fla.ops.gated_delta_rule.fused_recurrent import fused_recurrent_gated_delta_rule_fwd

    q, k, v, gate, beta = make_inputs(5, 1, heads)
    state, o = randn(5, heads, DIM, DIM), poisoned(5, 1, heads, DIM, dtype=BF16)
    expected, next_state = fused_recurrent_gated_delta_rule_fwd(
        q, k, v, g=gate, beta=beta, scale=SCALE, initial_state=state, output_final_state=True
    )
    gdn.run("decode", q, k, v, gate, beta, o, state, SCALE, 1, 5, heads)
    assert_same_bits(o, expected)
    assert_same_bits(state, next_state)
