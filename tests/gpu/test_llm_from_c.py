"""examples/llm, called from a C program, against the JIT."""

import pytest
import torch

from harness import PREBUILT
from harness.gpu import assert_near, assert_same_bits, kernels_in, poisoned, randn
from harness.project import run

BF16 = torch.bfloat16
SANITIZER = ("compute-sanitizer", "--tool=memcheck", "--leak-check=full", "--error-exitcode=9")


@pytest.fixture
def call(tmp_path):
    def call_from_c(entry, sizes, tensors, shift=0, misses=0, checked=False):
        paths = [
            tmp_path / f"{i}.{'fp32' if tensor.dtype == torch.float32 else 'half'}"
            for i, tensor in enumerate(tensors)
        ]
        for path, tensor in zip(paths, tensors, strict=True):
            tensor.view(torch.uint8).cpu().numpy().tofile(path)
        command = (PREBUILT / "bin/call_llm", entry, shift, *(*sizes, 0)[:3], *paths)
        output = run(*(SANITIZER if checked else ()), *command).stdout
        assert f"{misses} hints missed" in output.splitlines()
        assert not checked or "ERROR SUMMARY: 0 errors" in output
        return [
            torch.frombuffer(bytearray(path.read_bytes()), dtype=t.dtype).view(t.shape).cuda()
            for path, t in zip(paths, tensors, strict=True)
        ]

    return call_from_c


def rms_norm_from_c_and_jit(call, rows, cols, **how):
    from liger_kernel.ops.rms_norm import rms_norm_forward

    x, w = randn(rows, cols, dtype=BF16), randn(cols, dtype=BF16)
    outputs = [poisoned(rows, cols, dtype=BF16), poisoned(rows)]
    y, _, rstd, *_ = rms_norm_forward(x, w, 1e-6, 0.0, "llama", None)
    assert_near(y, torch.nn.functional.rms_norm(x.double(), [cols], w.double(), 1e-6), 1e-2)
    return call("rms_norm", (rows, cols), [x, w, *outputs], **how)[2:], (y, rstd)


@pytest.mark.parametrize(("cols", "checked"), [(1024, False), (4096, True)])
def test_rms_norm_has_the_jits_bits(call, cols, checked):
    ours, theirs = rms_norm_from_c_and_jit(call, 33, cols, checked=checked)
    for actual, expected in zip(ours, theirs, strict=True):
        assert_same_bits(actual, expected)


@pytest.mark.parametrize(("cols", "shift"), [(4096, 1), (777, 0)])
def test_rms_norm_off_its_hints(call, cols, shift):
    ours, theirs = rms_norm_from_c_and_jit(
        call, 33, cols, shift=shift, misses=1, checked=shift == 0
    )
    assert_near(ours[0], theirs[0], 1e-3)
    assert_near(ours[1], theirs[1], 1e-6)


@pytest.mark.parametrize(("cols", "shift"), [(11008, 0), (1001, 0), (1001, 1)])
def test_swiglu_has_the_jits_bits(call, cols, shift):
    from liger_kernel.ops.swiglu import swiglu_forward

    a, b = randn(9, cols, dtype=BF16), randn(9, cols, dtype=BF16)
    tensors = [a, b, poisoned(9, cols, dtype=BF16)]
    checked = (cols, shift) != (1001, 0)
    c = call("swiglu", (9, cols), tensors, shift=shift, misses=shift, checked=checked)[2]
    assert_same_bits(c, swiglu_forward(a, b)[2])
    assert_near(c, torch.nn.functional.silu(a.double()) * b.double(), 1e-2)


@pytest.mark.parametrize(
    ("name", "dtype", "rows", "tile", "warps"),
    [
        ("matmul_bf16", BF16, 300, (128, 128, 64), 8),
        ("matmul_fp16", torch.float16, 5, (16, 32, 256), 4),
    ],
)
def test_matmul_has_the_jits_bits(call, name, dtype, rows, tile, warps):
    N, K = 512, 1024
    a, b = randn(rows, K, dtype=dtype), randn(K, N, dtype=dtype)
    expected = poisoned(rows, N, dtype=dtype)
    c = call(name, (rows, N, K), [a, b, expected], checked=True)[2]
    grid = (-(-rows // tile[0]) * (N // tile[1]),)
    kernels_in("examples/llm").matmul[grid](a, b, expected, rows, N, K, *tile, num_warps=warps)
    assert_same_bits(c, expected)
    assert_near(c, a.double() @ b.double(), 4e-3)


@pytest.mark.parametrize(("sizes", "shift"), [((129, 255, 131), 0), ((7, 64, 64), 1)])
def test_matmul_off_its_hints(call, sizes, shift):
    M, N, K = sizes
    a, b = randn(M, K, dtype=BF16), randn(K, N, dtype=BF16)
    tensors = [a, b, poisoned(M, N, dtype=BF16)]
    c = call("matmul_bf16", sizes, tensors, shift=shift, misses=1, checked=True)[2]
    assert_near(c, a.double() @ b.double(), 4e-3)


def test_the_starter_program():
    assert "all 5000 values are right" in run(PREBUILT / "bin/starter").stdout
