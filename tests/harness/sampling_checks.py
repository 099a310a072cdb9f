"""Checks the sampling kernels against the filters of transformers. See `harness.shards`."""

import functools
import math

import torch

from harness.comparing import Wrong, outcome_of
from harness.compiled import DEVICE
from precast.generation.sampling import sample

DRAWS = 60 if DEVICE == "cpu" else 20_000


def _draw(logits, temperature, top_k, top_p, draws=DRAWS):
    """Half of the draws differ by their seed, and half by their position."""
    settings = [torch.full((draws,), each) for each in (float(temperature), top_k, float(top_p))]
    settings[1] = settings[1].int()
    settings += [torch.arange(draws) // 2, torch.arange(draws).int() % 2]
    rows = logits.expand(draws, -1).contiguous().to(DEVICE)
    return sample(rows, [each.to(DEVICE) for each in settings], False).cpu().long()


def _wanted(logits, temperature, top_k, top_p):
    scaled = logits.double() / temperature
    if top_k:
        scaled = scaled.where(scaled >= scaled.topk(top_k).values[-1], -math.inf)
    chances = scaled.softmax(0)
    ordered = chances.sort(descending=True).values
    least = ordered[ordered.cumsum(0) - ordered < top_p][-1]
    chances = chances.where(chances >= least, 0)
    return chances / chances.sum()


def _distribution(vocabulary, spread, *settings):
    logits = torch.randn(vocabulary, generator=torch.manual_seed(vocabulary)) * spread
    logits[::7] = -math.inf
    draws = DRAWS if vocabulary < 5000 or DEVICE != "cpu" else 4
    tokens, chances = _draw(logits, *settings, draws), _wanted(logits, *settings)
    if not (chances[tokens] > 0).all():
        raise Wrong("it picks a token that the filters remove")
    # The Kolmogorov-Smirnov distance, with the tokens ordered by their chance.
    order = chances.argsort()
    seen = torch.bincount(tokens, minlength=vocabulary)[order].cumsum(0) / draws
    if (distance := (seen - chances[order].cumsum(0)).abs().max()) > 1.8 / math.sqrt(draws):
        raise Wrong(f"its distribution is {distance:.3f} away")


def _greedy():
    logits = torch.zeros(300).index_fill(0, torch.tensor([170, 171, 290]), 2)
    broken = logits.index_fill(0, torch.tensor(5), math.nan), torch.full((300,), -math.inf)
    picked = [_draw(each, 0, 3, 0.5, 1).item() for each in (logits, *broken)]
    if picked != [170, -1, -1]:
        raise Wrong(f"it picks {picked}")


def checks():
    settings = [(300, 3, 0.8, 0, 1), (300, 1, 1.5, 3, 1), (300, 2, 1, 0, 0.6), (300, 1, 1, 20, 0.3)]
    settings += [(20_011, 1, 1, 200, 0.9), (20_011, 0.1, 1, 0, 0.5)]  # more than 128 groups
    cases = [(_greedy,), *((_distribution, *each) for each in settings)]
    return [({"name": str(case[1:])}, functools.partial(outcome_of, *case)) for case in cases]
