"""Measures how the time from a traced graph to its kernels' source grows with the graph."""

import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from harness import compiled
from precast.messages.generate import TracedTask

NODES = (1_000, 10_000)


def chain(x: Tensor, w: Tensor) -> Tensor:
    return (x * 1.5).sin() + w[0]


def residual_blocks(x: Tensor, w: Tensor) -> Tensor:
    return x + F.gelu(F.layer_norm(x, x.shape[-1:], w[0], w[1]) @ w)


def through_views(x: Tensor, w: Tensor) -> Tensor:
    return (x.T.flip(0).reshape(x.shape) + 1).roll(3, 1)


def in_place(x: Tensor, w: Tensor) -> Tensor:
    x[1:] += x[:-1].exp()
    return x


def repeated(layer: Callable[[Tensor, Tensor], Tensor], count: int) -> TracedTask:
    def function(x: Tensor, w: Tensor) -> Tensor:
        x = x.clone()
        for _ in range(count):
            x = layer(x, w)
        return x

    return compiled.trace_function(function, [torch.empty(48, 64), torch.empty(64, 64)])


def main() -> None:
    print(f"{'':16}", *(f"{count:>8} nodes" for count in NODES), "  growth")
    for layer in (chain, residual_blocks, through_views, in_place):
        nodes_in_layer = len(repeated(layer, 1).forward.steps) - 1
        seconds = []
        for nodes in NODES:
            task, times = repeated(layer, nodes // nodes_in_layer), []
            for _ in range(3):
                start = time.perf_counter()
                compiled.compile_task(task)
                times.append(time.perf_counter() - start)
            seconds.append(min(times))
        print(
            f"{layer.__name__:16}",
            *(f"{s:12.3f} s" for s in seconds),
            f"{seconds[1] / seconds[0]:8.1f}",
        )


main()
