"""Runs the samples of one operator of PyTorch's database through the compiler."""

import random
import re

import torch
from torch.utils import _pytree as tree

from harness.comparing import TOLERANCES, Unsupported, Wrong, outcome_of
from harness.compiled import DEVICE, compile_function
from harness.operator_database import name_of

# Only the sizes and types of their results are defined. random_checks.py has the rest.
UNDEFINED_VALUES = re.compile(r"(new_)?empty.*|resize_(as_)?")
# PyTorch does not say which of several equal elements these pick, so any position of one is right.
ANY_POSITION = ("sort", "topk", "kthvalue", "median", "nanmedian", "mode")
# For a half type, PyTorch computes these in fp32 on a GPU, and in the half type on the CPU.
WIDER_ON_A_GPU = re.compile(
    r"native_layer_norm|.*native_batch_norm.*|_batch_norm.*|.*fractional_max.*"
)
# An operator is unsupported if PyTorch itself rejects all of its samples.
_SEVERITY = ("unsupported", "passed", "refused", "failed", "wrong")


def _copies(tensors, dtype=None):
    return [
        each.detach()
        .to(dtype if dtype and each.is_floating_point() else None, copy=True)
        .contiguous()
        for each in tensors
    ]


def _is_float_type(value):
    return isinstance(value, torch.dtype) and value.is_floating_point


def _as_function(operator, sample):
    """Returns the sample's tensors, and a function of those and of a device."""
    leaves, structure = tree.tree_flatten((sample.input, tuple(sample.args), sample.kwargs))
    places = [index for index, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def function(device, *tensors, is_exact=False):
        given = dict(zip(places, tensors, strict=True))
        filled = [given.get(index, leaf) for index, leaf in enumerate(leaves)]
        filled = [
            device if isinstance(x, str | torch.device) and str(x).startswith(DEVICE) else x
            for x in filled
        ]
        if is_exact:
            filled = [torch.float64 if _is_float_type(x) else x for x in filled]
        first, rest, keywords = tree.tree_unflatten(filled, structure)
        with torch.no_grad():
            return tree.tree_leaves(operator.op(first, *rest, **keywords))

    return [leaves[index] for index in places], function


def _is_close(actual, expected):
    tolerance = TOLERANCES[actual.dtype]
    expected = expected.double()
    finite = expected[expected.isfinite()]
    scale = finite.square().mean().sqrt().item() if finite.numel() else 0
    floor = tolerance * min(scale, 1) / 4 + torch.finfo(actual.dtype).tiny
    return torch.isclose(actual.double(), expected, tolerance, floor, equal_nan=True)


def _compare(actual, expected, in_fp64):
    """An element is right if it is close to PyTorch's, or as close to the fp64 result as that."""
    if not isinstance(expected, torch.Tensor):
        if actual != expected:
            raise Wrong(f"{actual} for {expected}")
        return
    actual = actual.to(expected.device)
    is_right = actual == expected
    if expected.is_floating_point():
        is_right = _is_close(actual, expected)
        if not is_right.all() and (exact := in_fp64()) is not None:
            error, own = ((each.double() - exact).abs() for each in (actual, expected))
            is_right |= _is_close(actual, exact) | (error <= 2 * own.nan_to_num(0, 0).max())
    if not is_right.all():
        raise Wrong(f"{actual[~is_right][:3].tolist()} for {expected[~is_right][:3].tolist()}")


def _check_positions(name, sample, values, positions):
    place = 1 if name in ("topk", "kthvalue") else 0
    dim = sample.args[place] if len(sample.args) > place else sample.kwargs.get("dim", -1)
    source = sample.input
    if source.ndim > positions.ndim:
        values, positions = values.unsqueeze(dim), positions.unsqueeze(dim)
    _compare(source.gather(dim, positions), values, lambda: None)
    if positions.ndim and (positions.sort(dim).values.diff(dim=dim) == 0).any():
        raise Wrong("a position appears twice")


def _frequency(sample, values):
    dim = sample.args[0] if sample.args else sample.kwargs.get("dim", -1)
    values = values.unsqueeze(dim) if sample.input.ndim > values.ndim else values
    return (sample.input == values).sum(dim)


def _integer_linspace_of_a_gpu(start, end, steps):
    """PyTorch steps in fp32 on a GPU and in fp64 on the CPU, and the two truncate differently."""
    start, end, positions = int(start), int(end), torch.arange(steps)
    step = torch.tensor(float(end - start)) / max(steps - 1, 1)
    is_early = positions < max(steps // 2, 1)
    return torch.where(is_early, start + step * positions, end - step * positions.flip(0))


def _check_sample(operator, sample):
    name = name_of(operator)
    if name == "__rmod__" and not sample.input.is_floating_point():
        # An integer remainder by zero raises on the CPU, and is undefined on a GPU.
        sample.input = sample.input.masked_fill(sample.input == 0, 1)
    tensors, function = _as_function(operator, sample)
    try:
        inputs_after = _copies(tensors)
        expected = function(DEVICE, *inputs_after)
        if DEVICE == "cpu" and WIDER_ON_A_GPU.fullmatch(name):
            first, *rest = function(DEVICE, *_copies(tensors, torch.float32))
            expected = [first.to(expected[0].dtype), *rest]
    except (torch.AcceleratorError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        raise Unsupported(str(error)) from None
    compiled = compile_function(lambda *given: function("cuda", *given), tensors)
    inputs = [each.to(DEVICE) for each in _copies(tensors)]  # some samples have indices on the CPU
    actual = list(compiled(*inputs))

    def in_fp64(index):
        wide = _copies(tensors, torch.float64)
        if not any(map(torch.is_floating_point, wide)):  # the operator makes floats of integers
            wide = [each.double() for each in wide]
        try:
            return function(DEVICE, *wide, is_exact=True)[index].double()
        except Exception:
            return None

    # In evaluation mode, PyTorch returns empty statistics on the CPU, and full ones on a GPU.
    if "batch_norm" in name and DEVICE == "cpu" and expected[1:] and expected[1].numel() == 0:
        actual, expected = actual[:1], expected[:1]
    for ours, theirs in zip(actual, expected, strict=True):
        forms = [
            (x.dtype, x.shape) if isinstance(x, torch.Tensor) else None for x in (ours, theirs)
        ]
        if forms[0] != forms[1]:
            raise Wrong(f"{forms[0]} for {forms[1]}")
    if compiled.is_random or UNDEFINED_VALUES.fullmatch(name):
        return
    if name.startswith("linspace") and DEVICE == "cpu" and not expected[0].is_floating_point():
        expected = [_integer_linspace_of_a_gpu(sample.input, *sample.args).to(expected[0].dtype)]
    if name == "argsort" and not sample.kwargs.get("stable"):
        values = sample.input.sort(*sample.args, **sample.kwargs).values
        _check_positions(name, sample, values, actual.pop())
    if name in ANY_POSITION and len(actual) == 2 and not sample.kwargs.get("stable"):
        _check_positions(name, sample, actual[0], actual.pop())
        if name == "mode":  # on a GPU, PyTorch picks any of the most frequent values
            actual, expected = ([_frequency(sample, each[0])] for each in (actual, expected))
        if name == "topk":  # it need not be sorted
            actual, expected = ([each[0].flatten().sort().values] for each in (actual, expected))
    for index, ours in enumerate(actual):
        _compare(ours, expected[index], lambda index=index: in_fp64(index))
    for ours, theirs in zip(inputs, inputs_after, strict=True):
        if ours.shape == theirs.shape:
            _compare(ours, theirs, lambda: None)


def check_operator(operator, type_name, most_samples, seed):
    dtype = getattr(torch, type_name)
    if dtype not in operator.supported_dtypes(DEVICE):
        return {"outcome": "unsupported"}
    samples = list(operator.sample_inputs(DEVICE, dtype))
    if 0 < most_samples < len(samples):
        samples = random.Random(seed).sample(samples, most_samples)
    worst = {"outcome": "unsupported"}
    for sample in samples:
        row = outcome_of(_check_sample, operator, sample)
        if _SEVERITY.index(row["outcome"]) > _SEVERITY.index(worst["outcome"]):
            worst = row | {"sample": sample.summary()[:300]}
    return worst | {"samples": len(samples)}
