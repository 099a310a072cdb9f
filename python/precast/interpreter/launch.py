"""Runs a kernel over its grid, one program after another."""

import itertools
from collections.abc import Sequence

import numpy as np
import triton.language as tl
from triton.runtime.jit import JITFunction

from precast.base import constants
from precast.base.failures import Failure
from precast.interpreter import language
from precast.interpreter.limits import Memory


def value_of(type_name: str, number: float) -> tl.tensor:
    """A scalar or a pointer, with its type as signatures spell it."""
    if type_name.startswith("*"):
        element = constants.dtype_named(type_name.removeprefix("*").removeprefix("k"))
        return language.scalar(number, tl.pointer_type(element))
    return language.scalar(number, constants.dtype_named("i1" if type_name == "u1" else type_name))


def descriptor_of(
    base: tl.tensor,
    shape: Sequence[int],
    strides: Sequence[int],
    block: Sequence[int],
    padding: str,
) -> tl.tensor_descriptor:
    outer = tuple(value_of("i64", stride) for stride in strides[:-1])
    sizes = tuple(value_of("i32", size) for size in shape)
    return language.call(
        tl.make_tensor_descriptor, base, sizes, (*outer, strides[-1]), tuple(block), padding
    )


def run_grid(
    function: JITFunction, arguments: list[object], grid: Sequence[int], memory: Memory
) -> None:
    language.begin_launch()
    builder = language.semantic.arrays
    builder.memory = memory
    builder.set_grid_dim(*grid)
    arguments = list(map(language.plain, arguments))
    with np.errstate(all="ignore"):
        for z, y, x in itertools.product(*map(range, reversed(grid))):
            builder.set_grid_idx(x, y, z)
            try:
                language.call(function, *arguments)
            except Failure as failure:
                if failure.problem.kind == "out_of_bounds":
                    program = f"program ({x}, {y}, {z}) of `{function.__name__}`"
                    failure.problem.message = failure.problem.message.replace("it", program, 1)
                raise
