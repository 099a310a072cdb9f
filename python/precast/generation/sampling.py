"""Picks the next token of each sequence, on the GPU.

The first kernel finds the highest logit and the mass of each group of tokens. That tells the second
which few groups can hold the result, so that it seldom reads a whole row.
"""

import torch
import triton
import triton.language as tl

_GROUP = 64


@triton.jit  # type: ignore[untyped-decorator]
def load_logits(
    row_ptr: tl.tensor, token: tl.tensor, is_wanted: tl.tensor, VOCABULARY: tl.constexpr
) -> tl.tensor:
    return tl.load(row_ptr + token, is_wanted & (token < VOCABULARY), float("-inf"))


@triton.jit  # type: ignore[untyped-decorator]
def inverse_of(temperature: tl.tensor) -> tl.tensor:
    return tl.where(temperature > 0, 1 / tl.maximum(temperature, 1e-30), 1.0)


@triton.jit  # type: ignore[untyped-decorator]
def summarize_groups(
    logits_ptr: tl.tensor,
    temperature_ptr: tl.tensor,
    summary_ptr: tl.tensor,
    VOCABULARY: tl.constexpr,
    GROUP: tl.constexpr,
    GROUPS: tl.constexpr,
    STARTS_EARLY: tl.constexpr,
) -> None:
    if STARTS_EARLY:
        tl.extra.cuda.gdc_launch_dependents()
        tl.extra.cuda.gdc_wait()
    row = tl.program_id(1).to(tl.int64)
    group = tl.program_id(0) * 16 + tl.arange(0, 16)
    token = group[:, None] * GROUP + tl.arange(0, GROUP)[None, :]
    inverse = inverse_of(tl.load(temperature_ptr + row))
    logits = load_logits(logits_ptr + row * VOCABULARY, token, token >= 0, VOCABULARY)
    peak = tl.max(logits, 1)
    shift = tl.where(peak == float("-inf"), 0, peak)[:, None]
    mass = tl.sum(tl.exp((logits - shift) * inverse), 1)
    tl.store(summary_ptr + row * 2 * GROUPS + group, peak)
    tl.store(summary_ptr + (row * 2 + 1) * GROUPS + group, mass)


@triton.jit  # type: ignore[untyped-decorator]
def gumbel(seed: tl.tensor, position: tl.tensor, number: tl.tensor, kind: tl.tensor) -> tl.tensor:
    zero = tl.zeros_like(number).to(tl.uint32)
    bits, _, _, _ = tl.philox(
        seed, number.to(tl.uint32), zero + position.to(tl.uint32), zero + kind, zero
    )
    uniform = ((bits >> 9).to(tl.float32) + 0.5) / (1 << 23)
    return -tl.log(-tl.log(uniform))


@triton.jit  # type: ignore[untyped-decorator]
def listed_logits(listed: tl.tuple, first: tl.tensor, SIZES: tl.constexpr) -> tl.tuple:
    # It returns the numbers of 128 listed groups, and their logits.
    VOCABULARY: tl.constexpr = SIZES[0]
    GROUP: tl.constexpr = SIZES[1]
    row_ptr, list_ptr, count = listed[0], listed[1], listed[2]
    entry = first + tl.arange(0, 128)[:, None]
    group = tl.load(list_ptr + entry, entry < count, 0)
    token = group * GROUP + tl.arange(0, GROUP)[None, :]
    return group, load_logits(row_ptr, token, entry < count, VOCABULARY)


@triton.jit  # type: ignore[untyped-decorator]
def join_sides(
    weight: tl.tensor,
    above: tl.tensor,
    below: tl.tensor,
    other_weight: tl.tensor,
    other_above: tl.tensor,
    other_below: tl.tensor,
) -> tl.tuple:
    return weight + other_weight, tl.minimum(above, other_above), tl.maximum(below, other_below)


@triton.jit  # type: ignore[untyped-decorator]
def sides_of(pivot: tl.tensor, logits: tl.tensor, weights: tl.tensor) -> tl.tuple:
    # It returns the weight of the logits from the pivot up, their lowest, and the highest below.
    is_above = logits >= pivot
    weight = tl.where(is_above, weights, 0.0).ravel()
    above = tl.where(is_above, logits, float("inf")).ravel()
    below = tl.where(logits < pivot, logits, float("-inf")).ravel()
    return tl.reduce((weight, above, below), 0, join_sides)


@triton.jit  # type: ignore[untyped-decorator]
def listed_sides(
    pivot: tl.tensor,
    held: tl.tensor,
    weights: tl.tensor,
    listed: tl.tuple,
    BY_MASS: tl.constexpr,
    SIZES: tl.constexpr,
) -> tl.tuple:
    # `held` are the first of the listed logits, and `weights` are their masses or 1.
    weight, above, below = sides_of(pivot, held, weights)
    for first in range(128, listed[2], 128):
        logits = listed_logits(listed, first, SIZES)[1]
        more = sides_of(pivot, logits, tl.exp((logits - listed[4]) * listed[3]) if BY_MASS else 1.0)
        weight, above, below = join_sides(weight, above, below, more[0], more[1], more[2])
    return weight, above, below


@triton.jit  # type: ignore[untyped-decorator]
def threshold(
    wanted: tl.tensor,
    enough: tl.tensor,
    low: tl.tensor,
    held: tl.tensor,
    weights: tl.tensor,
    listed: tl.tuple,
    BY_MASS: tl.constexpr,
    SIZES: tl.constexpr,
) -> tl.tensor:
    # It returns the highest logit from which on there is the wanted weight, by bisection. It stops
    # early at one with no more than `enough`. Both ends of the range are always logits.
    low = listed_sides(tl.maximum(low, -3.4e38), held, weights, listed, BY_MASS, SIZES)[1]
    high = listed[4]
    while low < high:
        middle = low * 0.5 + high * 0.5
        pivot = tl.where(middle > low, middle, high)
        weight, above, below = listed_sides(pivot, held, weights, listed, BY_MASS, SIZES)
        low = tl.where(weight >= wanted, above, low)
        high = tl.where(weight >= wanted, tl.where(weight <= enough, above, high), below)
    return low


@triton.jit  # type: ignore[untyped-decorator]
def pick_token(
    logits_ptr: tl.tensor,
    temperature_ptr: tl.tensor,
    top_k_ptr: tl.tensor,
    top_p_ptr: tl.tensor,
    seeds_ptr: tl.tensor,
    positions_ptr: tl.tensor,
    summary_ptr: tl.tensor,
    list_ptr: tl.tensor,
    tokens_ptr: tl.tensor,
    VOCABULARY: tl.constexpr,
    GROUP: tl.constexpr,
    GROUPS: tl.constexpr,
    STARTS_EARLY: tl.constexpr,
) -> None:
    if STARTS_EARLY:
        tl.extra.cuda.gdc_wait()
    row = tl.program_id(0).to(tl.int64)
    temperature, top_k = tl.load(temperature_ptr + row), tl.load(top_k_ptr + row)
    top_p = tl.maximum(tl.load(top_p_ptr + row), 1e-30)
    seed, position = tl.load(seeds_ptr + row), tl.load(positions_ptr + row)
    is_random, inverse = temperature > 0, inverse_of(temperature)
    has_k, has_p = is_random & (top_k > 0) & (top_k < VOCABULARY), is_random & (top_p < 1)
    group = tl.arange(0, GROUPS)
    peaks = tl.load(summary_ptr + row * 2 * GROUPS + group)
    peak = tl.max(peaks)
    peak_masses = tl.exp((peaks - peak) * inverse)
    masses = tl.load(summary_ptr + (row * 2 + 1) * GROUPS + group) * peak_masses
    mass = tl.sum(masses)

    # List the groups that can hold the result. The groups' peaks alone give a threshold that is
    # no higher than the true one.
    row_ptr, list_ptr = logits_ptr + row * VOCABULARY, list_ptr + row * GROUPS
    SIZES: tl.constexpr = (VOCABULARY, GROUP)
    count, least = top_k.to(tl.float32), float("-inf")
    if has_k | has_p:
        weights = tl.where(has_k, 1.0, peak_masses)
        wanted, enough = tl.where(has_k, count, top_p * mass), tl.where(has_k, 128.0, 0.0)
        nothing = (row_ptr, list_ptr, top_k * 0, inverse, peak)
        is_listed = peaks >= threshold(wanted, enough, least, peaks, weights, nothing, True, SIZES)
        # If even all the peaks together are too little, no group can be left out.
        is_listed |= tl.sum(tl.where(is_listed, weights, 0.0)) < wanted
    else:
        noisy = tl.log(masses) + gumbel(seed, position, group, 0)
        is_listed = group == tl.argmax(tl.where(is_random, noisy, peaks), 0)
    is_listed &= peaks > float("-inf")
    tl.store(list_ptr + tl.cumsum(is_listed.to(tl.int32), 0) - 1, group, is_listed)
    tl.debug_barrier()
    listed = (row_ptr, list_ptr, tl.sum(is_listed.to(tl.int32)), inverse, peak)

    held = listed_logits(listed, 0, SIZES)[1]
    held_masses = tl.exp((held - peak) * inverse)
    kept = mass
    if has_k:
        least = threshold(count, count, least, held, 1.0, listed, False, SIZES)
        kept = listed_sides(least, held, held_masses, listed, True, SIZES)[0]
    if has_p:
        least = threshold(top_p * kept, 0.0, least, held, held_masses, listed, True, SIZES)

    # Draw one of the groups, and then one of its tokens, so that few random numbers are needed.
    best, chosen = float("-inf"), tl.load(list_ptr, listed[2] > 0, 0)
    for first in range(0, tl.where(listed[2] > 1, listed[2], 0), 128):
        number, logits = listed_logits(listed, first, SIZES)
        chances = tl.where(logits >= least, tl.exp((logits - peak) * inverse), 0.0)
        drawn = tl.log(tl.sum(chances, 1, keep_dims=True)) + gumbel(seed, position, number, 2)
        highest = tl.max(drawn)
        winner = tl.min(tl.where(drawn == highest, number, GROUPS))
        chosen = tl.where(highest > best, winner, chosen)
        best = tl.maximum(best, highest)
    token = chosen * GROUP + tl.arange(0, GROUP)
    own = load_logits(row_ptr, token, token >= 0, VOCABULARY)
    scores = tl.where(own >= least, (own - peak) * inverse, float("-inf"))
    if is_random:
        scores += gumbel(seed, position, token, 1)
    picked = chosen * GROUP + tl.argmax(scores, 0)
    tl.store(tokens_ptr + row, tl.where(mass == mass, picked, -1))


def sample(logits: torch.Tensor, settings: list[torch.Tensor], starts_early: bool) -> torch.Tensor:
    """The settings are each sequence's temperature, top-k, top-p, seed and position."""
    rows, vocabulary = logits.shape
    groups = max(triton.next_power_of_2(triton.cdiv(vocabulary, _GROUP)), 16)
    summary = logits.new_empty(rows, 2, groups)
    listed, tokens = (
        logits.new_empty(sizes, dtype=torch.int32) for sizes in ((rows, groups), rows)
    )
    constants = (vocabulary, _GROUP, groups, starts_early)
    options = {"launch_pdl": True} if starts_early else {}
    summarize_groups[(groups // 16, rows)](logits, settings[0], summary, *constants, **options)
    pick_token[(rows,)](
        logits, *settings, summary, listed, tokens, *constants, num_warps=16, **options
    )
    return tokens
