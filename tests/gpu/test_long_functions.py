"""Functions whose steps are tables, against the same functions under Triton's JIT."""

import pytest
import torch

from harness import long_functions
from harness.functions import Function
from harness.gpu import assert_near, give_the_jit_scratch, kernels_in

LAUNCHES = 600  # several windows of steps, and fewer weights than ctypes can pass


@pytest.mark.parametrize("shape", long_functions.SHAPES)
def test_plain_bound_and_rebound_calls_match_python(project, shape):
    function = Function(long_functions.declare(project, LAUNCHES, [shape]).library(), shape)
    kernels = kernels_in(long_functions.FOLDER)
    give_the_jit_scratch()

    def check(arguments):
        if shape == "weights":
            expected = arguments["x"]
            for step in range(LAUNCHES):
                expected = kernels.mix(expected, arguments[f"w_{step}"], step)
        else:
            expected = getattr(kernels, shape)(arguments["x"], LAUNCHES)
        assert_near(arguments["y"], expected, 1e-5)
        arguments["y"].fill_(torch.nan)

    large, small = (function.arguments({"n": n}, "cuda") for n in (1000, 37))
    workspace = function.poisoned_workspace(large)
    for given in (workspace, None):
        function.run(large, given)
        check(large)
    handle = function.bind(large, workspace.fill_(255))
    assert function.library.rt_run(handle, None) == 0
    check(large)
    rebind = getattr(function.library, f"{shape}_rebind")
    assert rebind(handle, *function.in_c_order(small, workspace)) == 0
    assert function.library.rt_run(handle, None) == 0
    check(small)
    function.library.rt_destroy(handle)
