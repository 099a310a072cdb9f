"""Checks that compiled random operators have PyTorch's distributions. See `harness.shards`."""

import functools
import random

import torch
import torch.nn.functional as F

from harness.comparing import Wrong, outcome_of
from harness.compiled import DEVICE, compile_function

COUNT = 20_000
# Two samples of one distribution differ by more than this once in a million (Kolmogorov-Smirnov).
MOST_DISTANCE = 2.7 * (2 / COUNT) ** 0.5

# Each takes a vector of ones.
DRAWS = {
    "rand": torch.rand_like,
    "rand in bf16": lambda x: torch.rand_like(x.bfloat16()),
    "randn in fp64": lambda x: torch.randn(x.shape, dtype=torch.float64, device=x.device),
    "two independent draws": lambda x: torch.rand_like(x) - torch.rand_like(x),
    "independent neighbours": lambda x: torch.randn(len(x) + 1, device=x.device).diff(),
    "uniform": lambda x: x.clone().uniform_(-2, 5),
    "normal": lambda x: torch.normal(x * 3, 0.5),
    "randint": lambda x: torch.randint_like(x, -3, 7),
    "bernoulli": lambda x: torch.bernoulli(x * 0.3),
    "exponential": lambda x: x.clone().exponential_(2),
    "log_normal": lambda x: x.clone().log_normal_(),
    "cauchy": lambda x: x.clone().cauchy_(1, 2),
    "geometric": lambda x: x.clone().geometric_(0.2),
    "dropout": lambda x: F.dropout(x, 0.2),
    "multinomial": lambda x: torch.multinomial(x[:5].cumsum(0), len(x), replacement=True),
    "a shuffle": lambda x: torch.rand_like(x).view(-1, 1000).argsort(1).diff(),
}


def _distance(first, second):
    first, second = (each.flatten().double().cpu().sort().values for each in (first, second))
    points = torch.cat([first, second])
    below = [torch.searchsorted(each, points, right=True) / len(each) for each in (first, second)]
    return (below[0] - below[1]).abs().max().item()


def _check(draw):
    ones = torch.ones(COUNT, device=DEVICE)
    compiled = compile_function(draw, [ones])
    samples = []
    for seed in (1, 1, 2):
        random.seed(seed)  # a solution takes its seed from Python
        samples.append(compiled(ones))
    if not torch.equal(samples[0], samples[1]) or torch.equal(samples[0], samples[2]):
        raise Wrong("the seed does not decide the numbers")
    torch.manual_seed(0)
    if (distance := _distance(samples[0], draw(ones))) > MOST_DISTANCE:
        raise Wrong(f"the distributions differ by {distance}")


def checks():
    return [({"name": n}, functools.partial(outcome_of, _check, draw)) for n, draw in DRAWS.items()]
