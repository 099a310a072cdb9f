import torch
import triton
import triton.language as tl


def set_blocks(arguments):
    BM, BN, BK = (arguments[name] for name in ("BM", "BN", "BK"))
    arguments["x_tiles"].block_shape = [BM, BK]
    arguments["w_tiles"].block_shape = [BN, BK]
    arguments["y_tiles"].block_shape = [BM, BN // 2 if arguments["HALVES"] else BN]


def config(BM, BN, BK, warps, stages, halves=False):
    tile = {"BM": BM, "BN": BN, "BK": BK, "HALVES": halves}
    return triton.Config(tile, num_warps=warps, num_stages=stages, pre_hook=set_blocks)


CONFIGS = [
    config(128, 128, 64, 4, 5),
    config(128, 128, 64, 8, 5),
    config(128, 256, 64, 8, 3),
    config(128, 256, 64, 8, 4, halves=True),
    config(256, 128, 64, 8, 4, halves=True),
    config(128, 64, 64, 4, 8),
    config(128, 64, 128, 4, 4),
    config(64, 128, 64, 4, 8),
    config(64, 128, 128, 4, 4),
    config(64, 64, 128, 4, 6),
    config(64, 32, 128, 4, 8),
    config(64, 32, 256, 4, 4),
    config(16, 32, 256, 4, 4),
    config(16, 32, 256, 2, 8),
    config(16, 32, 512, 4, 4),
    config(16, 64, 256, 4, 5),
]


@triton.autotune(CONFIGS, key=["M", "N", "K"])
@triton.jit(do_not_specialize=["M"])
def linear(
    x_tiles, w_tiles, y_tiles, M, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, HALVES: tl.constexpr,
):  # fmt: skip
    """y = x @ w.T. A program takes one tile after another, down bands that share rows of x."""
    BAND: tl.constexpr = 8
    down, across = tl.cdiv(M, BM), tl.cdiv(N, BN)
    for tile in tl.range(tl.program_id(0), down * across, tl.num_programs(0), flatten=True):
        top = tile // (BAND * across) * BAND
        height = tl.minimum(down - top, BAND)
        within = tile - top * across
        row, column = (top + within % height) * BM, within // height * BN
        total = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(K, BK)):
            x, w = x_tiles.load([row, step * BK]), w_tiles.load([column, step * BK])
            total = tl.dot(x, w.T, total)
        if HALVES:  # which leaves shared memory for one more stage
            left, right = total.reshape(BM, 2, BN // 2).permute(0, 2, 1).split()
            y_tiles.store([row, column], left.to(tl.bfloat16))
            y_tiles.store([row, column + BN // 2], right.to(tl.bfloat16))
        else:
            y_tiles.store([row, column], total.to(tl.bfloat16))


@triton.jit
def dense_tanh(x, w, y, WIDTH: tl.constexpr):
    """16 rows and 64 columns of tanh(x @ w.T)."""
    rows = (tl.program_id(0) * 16 + tl.arange(0, 16))[:, None] * WIDTH
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)
    total = tl.zeros((16, 64), tl.float32)
    for start in range(0, WIDTH, 64):
        depth = start + tl.arange(0, 64)
        total += tl.dot(tl.load(x + rows + depth), tl.load(w + columns * WIDTH + depth[:, None]))
    tl.store(y + rows + columns, 2 * tl.sigmoid(2 * total) - 1)


def tower(x, layers):
    for w in layers.unbind(0):
        x, before = torch.empty_like(x), x
        dense_tanh[(len(x) // 16, len(w) // 64)](before, w, x, len(w))
    return x


def two_towers(query, document, query_layers, document_layers):
    """Neither tower needs the other, and neither fills the GPU."""
    return tower(query, query_layers), tower(document, document_layers)
