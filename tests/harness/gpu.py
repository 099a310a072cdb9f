"""Helpers for the tests and benchmarks that run on a real GPU."""

import importlib.util
import sys

import torch
import triton

from harness import PREBUILT, ROOT
from harness.library import Library


def prebuilt(name, folder=None):
    return Library(PREBUILT / (folder or name), name)


def kernels_in(folder):
    name = folder.replace("/", "_")
    spec = importlib.util.spec_from_file_location(name, ROOT / folder / "kernels.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def randn(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda").to(dtype)


def poisoned(*shape, dtype=torch.float32):
    """Returns a tensor with every bit set: NaN for a float type, and -1 for an integer type."""
    tensor = torch.empty(*shape, dtype=dtype, device="cuda")
    tensor.view(torch.uint8).fill_(255)
    return tensor


def misaligned(tensor):
    """An equal tensor that starts one element past an aligned address."""
    storage = torch.empty(tensor.numel() + 1, dtype=tensor.dtype, device="cuda")
    return storage[1:].view(tensor.shape).copy_(tensor)


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    dense = [t.flatten().clone(memory_format=torch.contiguous_format) for t in (actual, expected)]
    assert torch.equal(*(tensor.view(torch.uint8) for tensor in dense))


def assert_near(actual, expected, tolerance):
    """Checks the norm of the error, relative to the norm of `expected`. NaN never passes."""
    error = (actual.double() - expected.double()).norm() / expected.double().norm()
    assert error <= tolerance, error


def give_the_jit_scratch():
    triton.set_allocator(lambda size, _align, _stream: poisoned(size, dtype=torch.int8))
