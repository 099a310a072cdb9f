"""Checks the compiler against PyTorch on the corner cases. See `harness.shards`."""

import functools

import torch
from torch.utils import _pytree as tree

from harness.comparing import TOLERANCES, Wrong, outcome_of
from harness.compiled import DEVICE, compile_function
from harness.corner_cases import CASES


def _check(flags, function, launches, tolerance):
    inputs = function.__defaults__
    expected = tree.tree_leaves(function(*(each.clone() for each in inputs)))
    compiled = compile_function(function, inputs, flags=flags)
    actual = tree.tree_leaves(compiled(*(each.to(DEVICE, copy=True) for each in inputs)))
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        limit = TOLERANCES.get(theirs.dtype, 0) if tolerance is None else tolerance
        try:
            torch.testing.assert_close(ours.cpu(), theirs, rtol=limit, atol=limit, equal_nan=True)
        except AssertionError as error:
            raise Wrong(f"result {index}: {error}") from None
    if not flags and launches not in (None, len(compiled.launches)):
        raise Wrong(f"it is not {launches} kernels:\n{compiled.text}")


def _is_large(function):
    return any(each.numel() > 10_000 for each in function.__defaults__)


def checks(flags=()):
    check = functools.partial(outcome_of, _check, flags)
    # Large inputs reach every rewrite on a real chip, and would make too many blocks on a tiny one.
    chosen = {
        name: case for name, case in CASES.items() if not ("tiny" in flags and _is_large(case[0]))
    }
    return [({"name": name}, functools.partial(check, *case)) for name, case in chosen.items()]
