"""Checks the compiler against PyTorch on random programs. See `harness.shards`."""

import functools
import random

import torch

from harness.comparing import TOLERANCES, Wrong, outcome_of
from harness.compiled import DEVICE, GuardFailed, compile_function
from harness.random_programs import make_input, make_program


def _compare(name, actual, expected, is_inexact=False):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise Wrong(
            f"{name} is {actual.dtype} {actual.shape} for {expected.dtype} {expected.shape}"
        )
    tolerance = TOLERANCES[actual.dtype] if is_inexact else 0
    is_right = torch.isclose(actual.cpu(), expected, tolerance, tolerance / 10, equal_nan=True)
    if not is_right.all():
        ours, theirs = (each.cpu()[~is_right][:3].tolist() for each in (actual, expected))
        raise Wrong(f"{name} has {ours} for {theirs}")


def _run(function, groups, inputs, paths, flags):
    """Uses the first code path whose guards hold, as a library does, or else traces a new one."""
    for compiled in paths:
        try:
            return compiled(*inputs)
        except GuardFailed:
            continue
    paths.append(compile_function(function, inputs, *groups, flags=flags))
    return paths[-1](*inputs)


def _check(program, seed):
    rng, function, paths = random.Random(seed), program.function(), []
    groups = [[make_input(rng, *each, sizes) for each in program.inputs] for sizes in program.sizes]
    for group in groups:
        theirs = [each.clone() for each in group]
        try:
            expected = function(*theirs)
        except (RuntimeError, IndexError, ValueError):
            continue  # PyTorch itself rejects these sizes
        ours = [each.to(DEVICE, copy=True) for each in group]
        actual = _run(function, groups, ours, paths, ["tiny"] * (seed % 2))
        shapes = [tuple(each.shape) for each in group]
        for index, result in enumerate(zip(actual, expected, program.inexact, strict=True)):
            _compare(f"for {shapes}, result {index}", *result)
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            _compare(f"for {shapes}, x{index}", *pair)


def check_program(seed):
    program = make_program(seed)
    row = outcome_of(_check, program, seed)
    if "why" in row:
        row["why"] += f"\n{program.inputs} {program.sizes}\n{program.source}"
    return row


def checks(first, count):
    seeds = range(first, first + count)
    return [({"name": f"program {s}"}, functools.partial(check_program, s)) for s in seeds]
