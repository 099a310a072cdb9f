"""TileLang and CUDA C++ kernels against PyTorch. `mixed` was built from its vendored tree."""

import json

import pytest
import torch

from harness import PREBUILT
from harness.gpu import assert_near, assert_same_bits, misaligned, poisoned, prebuilt, randn
from harness.project import run

BF16, FP16 = torch.bfloat16, torch.float16
UNSUPPORTED = 1002


@pytest.fixture(params=["mixed", "mixed-sm80"])
def mixed(request):
    """The second is the code for sm_80 as PTX, so that it runs on a Hopper GPU."""
    return prebuilt("mixed", request.param)


@pytest.fixture
def languages():
    return prebuilt("languages")


def guarded(rows, *rest, dtype=torch.float32):
    """Returns a poisoned output, and the row after it, which must stay poisoned."""
    whole = poisoned(rows + 1, *rest, dtype=dtype)
    return whole[:rows], whole[rows]


@pytest.mark.parametrize("rows", [1, 77, 128, 1001, 4096])
def test_gemm(mixed, rows):
    a, b = randn(rows, 4096, dtype=BF16), randn(4096, 4096, dtype=BF16)
    c, past = guarded(rows, 4096, dtype=BF16)
    mixed.run("gemm", a, b, c, rows)
    assert_near(c, a.double() @ b.double().T, 3e-3)
    assert past.isnan().all()


def test_a_misaligned_gemm_takes_the_cuda_variant(mixed):
    a, b = misaligned(randn(5, 4096, dtype=BF16)), randn(4096, 4096, dtype=BF16)
    c = poisoned(5, 4096, dtype=BF16)
    mixed.run("gemm", a, b, c, 5)
    assert_near(c, a.double() @ b.double().T, 3e-3)


def test_the_gemm_uses_tma_and_wgmma():
    report = json.loads((PREBUILT / "mixed/inspect.json").read_text())
    digest = report["entry_points"][0]["variants"][0]["steps"][0]["sha256"]
    images = PREBUILT / "mixed-vendored/vendor/src/mixed/images/sm_90a"
    (cubin,) = images.glob(f"*.{digest[:16]}*")
    code = run("cuobjdump", "-sass", cubin).stdout
    for instruction in ("UTMALDG", "UTMASTG", "HGMMA"):
        assert instruction in code


@pytest.mark.parametrize(("heads", "length"), [(1, 1), (3, 63), (2, 64), (5, 1001)])
def test_attention(mixed, heads, length):
    q, k, v = (randn(heads, length, 64, dtype=FP16) for _ in range(3))
    out, past = guarded(heads, length, 64, dtype=FP16)
    mixed.run("attention", q, k, v, out, heads, length)
    attend = torch.nn.functional.scaled_dot_product_attention
    assert_near(out, attend(q.double(), k.double(), v.double(), is_causal=True), 1e-3)
    assert past.isnan().all()


@pytest.mark.parametrize("rows", [1, 333])
def test_two_kernels(mixed, rows):
    x, means, (y, past) = randn(rows, 1000) + 3, poisoned(rows), guarded(rows, 1000)
    mixed.run("center", x, means, y, rows)
    assert_near(means, x.mean(1), 1e-6)
    assert_near(y, x - x.mean(1, keepdim=True), 1e-6)
    assert past.isnan().all()


@pytest.mark.parametrize(("name", "dtype"), [("fp32", torch.float32), ("bf16", BF16)])
def test_a_cuda_template(mixed, name, dtype):
    x, bias = misaligned(randn(7, 333, dtype=dtype)), randn(333, dtype=dtype)
    expected = x + bias
    mixed.run(f"add_bias_{name}", x, bias, 7, 333)
    assert_same_bits(x, expected)


@pytest.mark.parametrize("rows", [1, 130, 1024])
def test_tilelang_and_triton_in_one_function(mixed, rows):
    x, w = randn(rows, 200, dtype=BF16), randn(328, 200, dtype=BF16)
    y = poisoned(rows, 328, dtype=BF16)
    assert mixed.project(None, x, w, y, rows, None, 0) == 0, mixed.error
    assert_near(y, (x.double() @ w.double().T).relu(), 3e-3)


def test_from_a_c_program_under_the_sanitizer():
    said = run("compute-sanitizer", "--error-exitcode=9", PREBUILT / "bin/mixed").stdout
    assert "0 wrong values" in said.splitlines()


def test_attention_and_two_kernels_from_a_c_program(tmp_path):
    def from_c(entry, sizes, tensors):
        paths = [tmp_path / str(index) for index in range(len(tensors))]
        for path, tensor in zip(paths, tensors, strict=True):
            tensor.cpu().numpy().tofile(path)
        program = PREBUILT / "bin/call_mixed"
        run("compute-sanitizer", "--error-exitcode=9", program, entry, *sizes, *paths)
        result = torch.frombuffer(bytearray(paths[-1].read_bytes()), dtype=tensors[-1].dtype)
        return result.view(tensors[-1].shape).cuda()

    inputs = [randn(3, 333, 64, dtype=FP16) for _ in range(3)]
    out = from_c("attention", (3, 333), [*inputs, poisoned(3, 333, 64, dtype=FP16)])
    attend = torch.nn.functional.scaled_dot_product_attention
    assert_near(out, attend(*(tensor.double() for tensor in inputs), is_causal=True), 1e-3)
    x = randn(77, 1000) + 3
    y = from_c("center", (77, 0), [x, poisoned(77), poisoned(77, 1000)])
    assert_near(y, x - x.mean(1, keepdim=True), 1e-6)


def test_reordered_and_dropped_parameters(languages):
    z, a = randn(77, 3), poisoned(77)
    languages.run("strided", z[:, 1], 99, 0.5, 5 << 32, a, 77, 3)
    assert_same_bits(a, z[:, 1] * 0.5 + 5)


def test_a_persistent_kernel(languages):
    count = 132 if torch.cuda.get_device_properties(0).multi_processor_count >= 132 else 7
    x = poisoned(10001, dtype=torch.int32)
    languages.run("persistent", x, 10001)
    assert x.tolist() == [index // 32 % count for index in range(10001)]


def test_clusters(languages):
    x, y = poisoned(2, 6, dtype=torch.int32)
    languages.run("clustered", 6, x)
    languages.run("ranks", y, 6)
    assert x.tolist() == y.tolist() == [0, 1] * 3
    assert languages.clustered(None, 1, x) == languages.ranks(None, y, 5) == UNSUPPORTED


@pytest.mark.parametrize(("size", "expected"), [(3, [0, 7, 14]), (6, [0, 7, 14, 21, -1, 35])])
def test_a_temporary_a_loop_and_a_branch(languages, size, expected):
    x = torch.arange(size, dtype=torch.float32, device="cuda")
    languages.run("staged", x, size)
    assert x.tolist() == expected


def test_the_eager_style(languages):
    x = randn(9, 256, dtype=FP16)
    once, twice = poisoned(2, 9, 256, dtype=FP16)
    languages.run("eager_fp16", x, once, 9, 256)
    assert languages.add_two(None, x, twice, 9, 256, None, 0) == 0, languages.error
    assert_same_bits(once, x + 1)
    assert_same_bits(twice, x + 1 + 1)


@pytest.mark.parametrize("shift", [None, 3.0])
def test_cuda_with_shared_memory_and_a_null_pointer(languages, shift):
    x = randn(3, 4096, 4)
    expected = x.flip(1).double()
    expected[..., 0] = 1.5 * expected[..., 0] + (shift or 0.25) + 6
    languages.run("reverse", 1.5, x, shift and torch.tensor([shift], device="cuda"), 3)
    assert_near(x, expected, 1e-7)


@pytest.mark.parametrize("length", [64, 333])
def test_flas_own_tilelang_attention(length):
    report = json.loads((PREBUILT / "outside/inspect.json").read_text())
    steps = report["entry_points"][0]["variants"][0]["steps"]
    assert any(a["type"] == "tensor map" for step in steps for a in step.get("arguments", []))
    outside = prebuilt("outside")
    q, k, v = (randn(1, length, 4, 64, dtype=BF16) for _ in range(3))
    out = poisoned(*q.shape, dtype=BF16)
    assert outside.attention(None, q, k, v, out, length, None, 0) == 0, outside.error
    by_head = (tensor.double().transpose(1, 2) for tensor in (q, k, v))
    expected = torch.nn.functional.scaled_dot_product_attention(*by_head, is_causal=True)
    assert_near(out, expected.transpose(1, 2), 5e-3)


def test_structs_by_value(languages):
    a, b, (out, past) = randn(7, 33), randn(7, 66), guarded(7, 33)
    languages.run("add_views", a, b, out, 7, 33, 1.5)
    assert_near(out, -4.5 * (a + b[:, 1:34]), 1e-6)
    assert past.isnan().all()


def test_a_dynamic_size_with_the_name_of_the_factorys_argument(languages):
    x, past = guarded(300, dtype=torch.int32)
    languages.run("replaced_size", x, 300)
    assert torch.equal(x, torch.arange(300, dtype=torch.int32, device="cuda"))
    assert (past == -1).all()
