"""Causal attention over a paged cache.

A layer has [KEY_HEADS, PAGE_TOKENS, WIDTH + VALUE_WIDTH] elements in each page. The rows of a tile
are some tokens of one sequence, each with all the query heads that share one key head.
"""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def find_queries(
    tile: tl.tensor,
    ends_ptr: tl.tensor,
    sequences: tl.tensor,
    tokens: tl.tensor,
    TILE_TOKENS: tl.constexpr,
    MOST: tl.constexpr,
) -> tl.tuple:
    # It returns the tile's sequence, where that starts and ends, and where the tile starts. The
    # first tile of sequence `s` is `start // TILE_TOKENS + s`, so no two sequences share one.
    each = tl.arange(0, MOST)
    starts = tl.load(ends_ptr + each - 1, (each > 0) & (each < sequences), 0)
    has_begun = (each < sequences) & (starts // TILE_TOKENS + each <= tile)
    sequence = tl.sum(has_begun.to(tl.int32)) - 1
    start = tl.load(ends_ptr + sequence - 1, sequence > 0, 0)
    end = tl.minimum(tl.load(ends_ptr + sequence), tokens)
    top = start + (tile - start // TILE_TOKENS - sequence) * TILE_TOKENS
    return sequence, start, end, top


@triton.jit  # type: ignore[untyped-decorator]
def load_rows(starts_ptr: tl.tensor, WIDTH: tl.constexpr, BLOCK: tl.constexpr) -> tl.tensor:
    lane = tl.arange(0, BLOCK)[None, :]
    if WIDTH == BLOCK:
        return tl.load(starts_ptr + lane)
    return tl.load(starts_ptr + lane, lane < WIDTH, 0)


@triton.jit(do_not_specialize=["sequences", "tokens", "table_width", "pages", "splits"])  # type: ignore[untyped-decorator]
def paged_attention(
    q_ptr: tl.tensor,
    layer_ptr: tl.tensor,
    table_ptr: tl.tensor,
    positions_ptr: tl.tensor,
    ends_ptr: tl.tensor,
    out_ptr: tl.tensor,
    sequences: tl.tensor,
    tokens: tl.tensor,
    table_width: tl.tensor,
    pages: tl.tensor,
    splits: tl.tensor,
    SCALE: tl.constexpr,
    SOFT_CAP: tl.constexpr,
    WINDOW: tl.constexpr,
    HEADS: tl.constexpr,
    KEY_HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
    PAGE_TOKENS: tl.constexpr,
    PAGE_ELEMENTS: tl.constexpr,
    MOST_SEQUENCES: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_GROUP: tl.constexpr,
    BLOCK_KEYS: tl.constexpr,
    BLOCK_WIDTH: tl.constexpr,
    BLOCK_VALUE_WIDTH: tl.constexpr,
    PRECISION: tl.constexpr,
    STARTS_EARLY: tl.constexpr,
) -> None:
    """With no `ends_ptr`, each sequence has one token, and its keys are split among programs.

    Each row of the result is then followed by the base 2 logarithm of its highest weight, and by
    the sum of its weights.
    """
    if STARTS_EARLY:
        tl.extra.cuda.gdc_launch_dependents()
        tl.extra.cuda.gdc_wait()
    GROUP: tl.constexpr = HEADS // KEY_HEADS
    TILE_TOKENS: tl.constexpr = BLOCK_ROWS // BLOCK_GROUP
    # The last tiles of a prompt take longest, so they start first.
    tile = (tl.num_programs(0) - 1 - tl.program_id(0)) // KEY_HEADS
    key_head = tl.program_id(0) % KEY_HEADS
    if ends_ptr is None:
        sequence = tile
        start, end, top = sequence, sequence + 1, sequence
    else:
        sequence, start, end, top = find_queries(
            tile, ends_ptr, sequences, tokens, TILE_TOKENS, MOST_SEQUENCES
        )
    row = tl.arange(0, BLOCK_ROWS)[:, None]
    token = top + row // BLOCK_GROUP
    head = key_head * GROUP + row % BLOCK_GROUP
    is_row = (token < end) & (row % BLOCK_GROUP < GROUP)
    lane = tl.arange(0, BLOCK_WIDTH)[None, :]
    column = tl.arange(0, BLOCK_VALUE_WIDTH)[None, :]
    place = token.to(tl.int64) * HEADS + head
    query = tl.load(q_ptr + place * WIDTH + lane, is_row & (lane < WIDTH), 0)

    room = table_width * PAGE_TOKENS
    known = tl.minimum(tl.load(positions_ptr + sequence), room)
    position = known + token - start
    last_key = tl.minimum(known + tl.minimum(top + TILE_TOKENS, end) - start, room)
    last_key = tl.where((known >= 0) & (top < end), last_key, 0)
    first_key = tl.maximum(known + top - start - WINDOW + 1, 0) if WINDOW else last_key * 0
    share = tl.cdiv(tl.maximum(last_key - first_key, 0), splits * BLOCK_KEYS) * BLOCK_KEYS
    first_key += tl.program_id(1) * share
    last_key = tl.minimum(first_key + share, last_key)

    table_ptr += sequence * table_width
    layer_ptr += key_head * (PAGE_TOKENS * (WIDTH + VALUE_WIDTH))
    # A position or a page that is out of range makes the result NaN.
    lost = tl.zeros((128,), tl.int1)
    for first in range(first_key // PAGE_TOKENS, tl.cdiv(last_key, PAGE_TOKENS), 128):
        entry = first + tl.arange(0, 128)
        listed = tl.load(table_ptr + entry, entry * PAGE_TOKENS < last_key, 0)
        lost |= (listed < 0) | (listed >= pages)
    is_lost = (first_key < last_key) & (tl.max(lost.to(tl.int32)) > 0)
    last_page = (pages - 1).to(tl.uint32)
    peak = tl.full((BLOCK_ROWS, 1), float("-inf"), tl.float32)
    mass = tl.zeros((BLOCK_ROWS, 1), tl.float32)
    total = tl.zeros((BLOCK_ROWS, BLOCK_VALUE_WIDTH), tl.float32)
    FACTOR: tl.constexpr = (SOFT_CAP if SOFT_CAP > 0 else SCALE) * 1.4426950408889634  # for `exp2`
    # In a prompt with no window, every query of the tile sees every key before `edge`.
    PARTS: tl.constexpr = 1 if ends_ptr is None or WINDOW > 0 else 2
    edge = first_key
    if PARTS == 2:
        edge = tl.minimum(known + top - start, last_key) // BLOCK_KEYS * BLOCK_KEYS
    for is_masked in tl.static_range(2 - PARTS, 2):
        for block in range(edge if is_masked else 0, last_key if is_masked else edge, BLOCK_KEYS):
            # A key past the end reads the last one again, so that no load needs a mask.
            key = block + tl.arange(0, BLOCK_KEYS)
            read = tl.minimum(key, last_key - 1) if is_masked else key
            page = tl.minimum(tl.load(table_ptr + read // PAGE_TOKENS).to(tl.uint32), last_page)
            slot = page.to(tl.int64) * PAGE_ELEMENTS + read % PAGE_TOKENS * (WIDTH + VALUE_WIDTH)
            slot_ptr = layer_ptr + slot[:, None]
            keys = load_rows(slot_ptr, WIDTH, BLOCK_WIDTH)
            values = load_rows(slot_ptr + WIDTH, VALUE_WIDTH, BLOCK_VALUE_WIDTH)
            scores = tl.dot(query, tl.trans(keys), input_precision=PRECISION)
            if SOFT_CAP > 0:
                scores = 2 * tl.sigmoid(2 * SCALE / SOFT_CAP * scores) - 1
            if is_masked:
                is_seen = key[None, :] <= tl.minimum(position, last_key - 1)
                if WINDOW:
                    is_seen &= key[None, :] > position - WINDOW
                scores = tl.where(is_seen, scores, float("-inf"))
            higher = tl.maximum(peak, tl.max(scores, 1, keep_dims=True))
            shift = tl.where(higher == float("-inf"), 0, higher)
            weights, decay = tl.exp2((scores - shift) * FACTOR), tl.exp2((peak - shift) * FACTOR)
            mass = mass * decay + tl.sum(weights, 1, keep_dims=True)
            total = tl.dot(
                weights.to(values.dtype), values, total * decay, input_precision=PRECISION
            )
            peak = higher
    mass = tl.where((position >= room) | is_lost, float("nan"), mass)
    is_stored = is_row & (column < VALUE_WIDTH)
    if ends_ptr is None:
        out_ptr += (place * splits + tl.program_id(1)) * (VALUE_WIDTH + 4)
        tl.store(out_ptr + column, total, is_stored)
        tl.store(out_ptr + VALUE_WIDTH, peak * FACTOR, is_row)
        tl.store(out_ptr + VALUE_WIDTH + 1, mass, is_row)
    else:
        result = total * (1 / tl.where(mass == 0, 1, mass))
        tl.store(out_ptr + place * VALUE_WIDTH + column, result, is_stored)
