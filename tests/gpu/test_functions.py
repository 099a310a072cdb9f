"""Exported functions against the same functions under PyTorch and Triton's JIT."""

import json
import random
import re
import sys

import pytest
import torch

from harness import PREBUILT, ROOT
from harness.function_cases import (
    CHUNKED,
    DECODER,
    FLA,
    LIGER,
    MORE,
    OWN,
    PACKED,
    RMS_NORM,
    packing,
)
from harness.functions import Function
from harness.gpu import assert_near, assert_same_bits, give_the_jit_scratch, prebuilt
from harness.launches import check_launches
from harness.project import run

EVERY_CASE = [*OWN, DECODER, *FLA, *LIGER, *MORE]


def check_call(case, values, shift=0, is_bound=False, wants_same_bits=False):
    function = Function(prebuilt(case.library), case.name)
    ours = function.arguments(values, "cuda", shift)
    case.condition(ours)
    theirs = function.copy_of(ours)
    give_the_jit_scratch()
    with torch.no_grad():
        results = case.python(**function.inputs(theirs))
    results = [results] if isinstance(results, torch.Tensor) else list(results)
    outputs = [name for name, tensor in function.tensors.items() if tensor.role == "output"]
    theirs.update(zip([*outputs, *case.updates], results, strict=True))

    workspace = function.poisoned_workspace(ours)
    if is_bound:
        handle = function.bind(ours, workspace)
        assert function.library.rt_run(handle, None) == 0
        function.library.rt_destroy(handle)
    else:
        function.run(ours, workspace)
    for name, tensor in function.tensors.items():
        if ours[name] is None or ours[name].numel() == 0:
            continue
        assert ours[name].shape == theirs[name].shape
        if case.tolerance == 0 or wants_same_bits or tensor.role == "input":
            assert_same_bits(ours[name], theirs[name])
        else:
            assert_near(ours[name], theirs[name], case.tolerance)


@pytest.mark.parametrize("case", EVERY_CASE, ids=str)
def test_random_calls_match_python(case):
    rng = random.Random(str(case))
    for turn in range(6):
        is_misaligned = turn == 5 and case.name != "doubled"
        check_call(case, case.draw(rng), shift=int(is_misaligned), is_bound=turn == 4)


@pytest.mark.parametrize("batch", [1, 2])
def test_the_chunked_delta_rule_gives_pythons_bits(batch):
    for tokens in (1, 63, 64, 1000, 8192):
        check_call(CHUNKED, {"B": batch, "T": tokens}, wants_same_bits=True)


def test_the_packed_delta_rule_gives_pythons_bits():
    for lengths in ([1], [63, 64], [1, 63, 64, 1000, 8192]):
        check_call(PACKED, packing(lengths), wants_same_bits=True)


@pytest.mark.parametrize("start", range(4))
def test_rms_norm_at_the_edge_of_every_block_size(start):
    for exponent in range(start, 15, 4):
        for cols in {2**exponent, min(2**exponent + 1, 16384)}:
            for rows in (3, 32769) if cols <= 256 else (3,):
                check_call(RMS_NORM, {"rows": rows, "cols": cols, "eps": 2**-20})


def test_a_size_past_32_bits():
    check_call(OWN[1], {"n": 2**31 + 5, "scale": 2.0})


@pytest.mark.parametrize("case", EVERY_CASE, ids=str)
def test_launches_are_pythons_at_random_sizes(case):
    report = json.loads((PREBUILT / case.library / "inspect.json").read_text())
    assert check_launches(case, prebuilt(case.library), report, "cuda", 40)


@pytest.mark.parametrize(
    ("group", "cases"), [("OWN", OWN), ("FLA", FLA), ("LIGER", LIGER)], ids=["own", "fla", "liger"]
)
def test_the_sanitizer_finds_nothing(group, cases):
    env = {"PYTORCH_NO_CUDA_MEMORY_CACHING": 1}  # so that each tensor is an allocation of its own
    program = [sys.executable, ROOT / "tests/gpu/call_functions.py", group]
    output = run("compute-sanitizer", "--error-exitcode=1", *program, env=env).stdout
    assert int(re.search(r"^(\d+) calls made$", output, re.MULTILINE)[1]) >= 6 * len(cases) > 0
    assert "ERROR SUMMARY: 0 errors" in output


def test_the_decoder_layer_from_cpp():
    output = run("compute-sanitizer", "--error-exitcode=1", PREBUILT / "bin/decoder_layer").stdout
    assert "153600 of 153600 values agree" in output
