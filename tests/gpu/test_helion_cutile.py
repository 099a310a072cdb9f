"""Helion and cuTile kernels against PyTorch. The libraries are prebuilt, so neither is imported."""

import pytest
import torch

from harness import PREBUILT
from harness.functions import Function
from harness.gpu import assert_near, assert_same_bits, misaligned, poisoned, prebuilt, randn
from harness.project import run

FP16 = torch.float16
NO_WORKSPACE = (None, 0)
LANGUAGES = ["helion", "cutile"]


def as_is(tensor):
    return tensor


def test_all_four_from_a_c_program():
    lines = run(PREBUILT / "bin/linalg").stdout.splitlines()
    assert [line.endswith(": 0 wrong values") for line in lines] == [True] * 4


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("place", [as_is, misaligned])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(1, 1, 1), (5, 16, 16), (77, 81, 130), (1000, 512, 2064)]
)
def test_matmul(language, place, m, k, n):
    a, b = place(randn(m, k, dtype=FP16)), randn(k, n, dtype=FP16)
    c = poisoned(m + 1, n, dtype=FP16)
    sizes = (m, k, n, *NO_WORKSPACE) if language == "helion" else (m, n, k)
    prebuilt("linalg").run(f"{language}_matmul", a, b, c, *sizes)
    assert_near(c[:m], a.double() @ b.double(), 1e-3)
    assert c[m].isnan().all()


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("place", [as_is, misaligned])
@pytest.mark.parametrize(("rows", "cols"), [(1, 1), (7, 16), (33, 1000), (300, 1025), (64, 4096)])
def test_softmax(language, place, rows, cols):
    x, y = place(randn(rows, cols, dtype=FP16)), poisoned(rows + 1, cols, dtype=FP16)
    prebuilt("linalg").run(f"{language}_softmax", x, y, rows, cols, *NO_WORKSPACE)
    assert_near(y[:rows], x.double().softmax(1), 2e-3)
    assert y[rows].isnan().all()


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_bound_softmax(language):
    function = Function(prebuilt("linalg"), f"{language}_softmax")
    arguments = function.arguments({"rows": 9, "cols": 2048}, "cuda")
    handle = function.bind(arguments)
    assert function.library.rt_run(handle, None) == 0
    function.library.rt_destroy(handle)
    assert_near(arguments["y"], arguments["x"].double().softmax(1), 2e-3)


@pytest.mark.parametrize(("rows", "cols"), [(16, 32), (1000, 36), (15, 32), (40, 33)])
def test_helion_with_descriptors_and_without(rows, cols):
    x, y = randn(rows, cols), poisoned(rows, cols)
    prebuilt("helion").run("double", x, y, rows, cols, *NO_WORKSPACE)
    assert_same_bits(y, 2 * x)


@pytest.mark.parametrize("cols", [5, 7])
def test_helion_with_a_specialised_size_and_a_closure(cols):
    x, bias, y = randn(40, 16), randn(40), poisoned(40)
    prebuilt("helion").run("shifted_mean", x, bias, 2.0, y, 40, cols, *NO_WORKSPACE)
    assert_near(y, 2 * x[:, :cols].double().mean(1) + bias, 1e-6)


def test_helion_with_64_bit_indices():
    count = 2**31 + 5
    total, x = (torch.full([count], value, device="cuda") for value in (1.0, 2.0))
    prebuilt("helion").run("accumulate", total, x, count, *NO_WORKSPACE)
    assert [bound.item() for bound in total.aminmax()] == [3, 3]


@pytest.mark.parametrize("has_bias", [False, True])
def test_cutile_in_clusters_with_scalars_and_strides(has_bias):
    x, y, bias = randn(600, 3), poisoned(601), randn(600) if has_bias else None
    prebuilt("cutile").run("scale", x, y, 2.0, has_bias, bias, 600, 3)
    assert_same_bits(y[:600], bias - 2 * x[:, 0] if has_bias else 2 * x[:, 0])
    assert y[600].isnan()


@pytest.mark.parametrize("count", [20, 30])
def test_cutile_with_a_tuple_a_closure_and_64_bit_sizes(count):
    x, total = randn(count), randn(count)
    expected = total.double() + (count + 1) * x.double() + count + 3
    prebuilt("cutile").run("chain", x, total, 3, count, *NO_WORKSPACE)
    assert_near(total, expected, 1e-6)
