import cuda.tile as ct
import torch

Size = ct.Constant[int]


@ct.kernel
def matmul(a, b, c, TILE_M: Size, TILE_N: Size, TILE_K: Size):
    row, col = ct.bid(0), ct.bid(1)
    total = ct.zeros((TILE_M, TILE_N), dtype=ct.float32)
    for step in range(ct.cdiv(a.shape[1], TILE_K)):
        left = ct.load(a, (row, step), (TILE_M, TILE_K), padding_mode=ct.PaddingMode.ZERO)
        right = ct.load(b, (step, col), (TILE_K, TILE_N), padding_mode=ct.PaddingMode.ZERO)
        total = ct.mma(left, right, total)
    ct.store(c, (row, col), total.astype(c.dtype))


@ct.kernel
def softmax_rows(x, y, TILE: Size):
    row = ct.load(x, (ct.bid(0), 0), (1, TILE), padding_mode=ct.PaddingMode.NEG_INF)
    row = row.astype(ct.float32)
    powers = ct.exp(row - ct.max(row, axis=1, keepdims=True))
    ct.store(y, (ct.bid(0), 0), (powers / ct.sum(powers, axis=1, keepdims=True)).astype(y.dtype))


def softmax(x):
    rows, cols = x.shape
    y = torch.empty_like(x)
    tile = 1024 if cols <= 1024 else 4096
    ct.launch(torch.cuda.current_stream(), (rows,), softmax_rows, (x, y, tile))
    return y
