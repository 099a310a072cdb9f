"""Calls a group of exported functions and nothing else, for compute-sanitizer to watch."""

import random
import sys

import torch

from harness import function_cases
from harness.functions import Function
from harness.gpu import prebuilt

rng, count = random.Random(0), 0
for case in getattr(function_cases, sys.argv[1]):
    function = Function(prebuilt(case.library), case.name)
    calls = [case.draw(rng) for _ in range(6)]
    if case is function_cases.CHUNKED:
        calls = [
            {"B": batch, "T": tokens} for batch in (1, 2) for tokens in (1, 63, 64, 1000, 8192)
        ]
    if case is function_cases.PACKED:
        calls.append(function_cases.packing([1, 63, 64, 1000, 8192]))
    for values in calls:
        arguments = function.arguments(values, "cuda")
        case.condition(arguments)
        workspace = function.poisoned_workspace(arguments)
        function.run(arguments, workspace)
        torch.cuda.synchronize()
        count += 1
print(count, "calls made")
