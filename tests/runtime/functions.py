import torch

from kernels import suite_scale


def power(x, factor, times):
    """Computes x * factor**times, using temporaries."""
    for _ in range(times):
        x, before = torch.empty_like(x), x
        suite_scale[((len(x) + 255) // 256,)](before, x, factor, len(x))
    return x
