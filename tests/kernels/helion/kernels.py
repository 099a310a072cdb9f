import helion
import helion.language as hl
import torch


@helion.kernel(
    static_shapes=False,
    configs=[
        helion.Config(block_sizes=[16, 32], num_warps=8, indexing="tensor_descriptor"),
        helion.Config(block_sizes=[16, 32], num_warps=1),
    ],
)
def double(x):
    y = torch.empty([x.size(0), x.size(1)], dtype=x.dtype, device=x.device)
    for rows, cols in hl.tile(x.size()):
        y[rows, cols] = 2 * x[rows, cols]
    return y


@helion.kernel(static_shapes=False)
def mean(x, scale):
    count = hl.specialize(x.size(1))
    y = torch.empty([x.size(0)], dtype=x.dtype, device=x.device)
    for rows in hl.tile(x.size(0)):
        y[rows] = x[rows, :].sum(1) * scale / count
    return y


@helion.kernel(config=helion.Config(block_sizes=[32]))
def apply(x, change):
    y = torch.empty_like(x)
    for tile in hl.tile(x.size(0)):
        y[tile] = change(x[tile], tile)
    return y


def shifted_mean(x, bias, scale):
    return apply(mean(x, scale), lambda values, tile: values + bias[tile])


@helion.kernel(static_shapes=False, config=helion.Config(block_sizes=[128]))
def accumulate(total, x):
    assert total.size(0) > 0
    for tile in hl.tile(total.size(0)):
        total[tile] += x[tile]
