"""Compares a result with an fp64 run, by the rule of `precast verify`, a part at a time."""

import math
from collections.abc import Iterator
from typing import Any

from precast.base.failures import Failure
from precast.check.comparison import Comparison, Errors, default_tolerance, noise_of

_ELEMENTS_AT_ONCE = 1 << 26


def _parts(*tensors: Any) -> Iterator[tuple[Any, ...]]:
    """Each part has whole rows, because the rule looks at each element's row."""
    first = tensors[0]
    width = first.shape[-1] if first.ndim > 1 and 0 < first.shape[-1] <= _ELEMENTS_AT_ONCE else 1
    rows = [tensor.reshape(-1, width) for tensor in tensors]
    yield from zip(*(each.split(_ELEMENTS_AT_ONCE // width) for each in rows), strict=True)


def errors(outputs: list[Any], exact: list[Any]) -> list[Errors]:
    found = [Errors() for _ in outputs]
    for total, output, wanted in zip(found, outputs, exact, strict=True):
        for ours, theirs in _parts(output, wanted):
            total.add(ours, theirs)
    return found


def relative_error(found: list[Errors], exact: list[Any]) -> float:
    """Returns the largest relative error of any output, measured by norms."""
    worst = 0.0
    for total, wanted in zip(found, exact, strict=True):
        size = sum(
            float(part.double().nan_to_num(0, 0, 0).norm()) ** 2 for [part] in _parts(wanted)
        )
        worst = max(worst, math.sqrt(total.squares / (size or 1)))
    return worst


def noises(eager: list[Any], exact: list[Any]) -> list[float]:
    """PyTorch's own error at the same precision, which no solution can be blamed for."""
    return [noise_of(*next(_parts(*pair))) for pair in zip(eager, exact, strict=True)]


def mismatch(outputs: list[Any], exact: list[Any], allowed: list[float], uses_tf32: bool) -> str:
    """Says what is wrong with the outputs, or returns "" if they are right."""
    tolerance = default_tolerance(outputs, uses_tf32)
    for output, wanted, noise in zip(outputs, exact, allowed, strict=True):
        for ours, theirs in _parts(output, wanted):
            try:
                Comparison("the output", theirs.to(ours.dtype), tolerance, noise).check(ours)
            except Failure as failure:
                return failure.problem.details.partition("\n")[0] or "it differs"
    return ""
