import helion
import helion.language as hl
import torch


# With `static_shapes=False`, one binary serves every size. `precast tune` chooses among `configs`.
@helion.kernel(
    static_shapes=False,
    configs=[
        helion.Config(block_sizes=[64, 64, 32], num_warps=4, num_stages=3),
        helion.Config(block_sizes=[128, 128, 64], num_warps=8, num_stages=3, l2_groupings=[8]),
    ],
)
def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    rows, inner = a.size()
    cols = b.size(1)
    c = torch.empty([rows, cols], dtype=a.dtype, device=a.device)
    for tile_rows, tile_cols in hl.tile([rows, cols]):
        total = hl.zeros([tile_rows, tile_cols], dtype=torch.float32)
        for tile_inner in hl.tile(inner):
            total = torch.addmm(total, a[tile_rows, tile_inner], b[tile_inner, tile_cols])
        c[tile_rows, tile_cols] = total.to(c.dtype)
    return c


@helion.kernel(static_shapes=False, config=helion.Config(block_sizes=[1], reduction_loops=[1024]))
def softmax(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    for tile in hl.tile(x.size(0)):
        row = x[tile, :].to(torch.float32)
        powers = torch.exp(row - row.amax(dim=1, keepdim=True))
        y[tile, :] = (powers / powers.sum(dim=1, keepdim=True)).to(y.dtype)
    return y
