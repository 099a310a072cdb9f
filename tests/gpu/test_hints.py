"""Calls that miss some hints, and constants that are passed at run time, against Triton's JIT."""

import pytest
import torch

from harness.gpu import assert_same_bits, kernels_in, misaligned, poisoned, prebuilt, randn

FP16 = torch.float16


@pytest.fixture
def hints():
    return prebuilt("hints")


@pytest.fixture(scope="module")
def kernels():
    return kernels_in("tests/kernels/hints")


@pytest.mark.parametrize(("width", "stride", "misses"), [(128, 64, 0), (100, 64, 0), (100, 65, 1)])
def test_a_table_of_any_width_and_address(hints, kernels, width, stride, misses):
    cache = randn(64, stride, dtype=FP16)
    table = misaligned(torch.randint(4, (3, width), dtype=torch.int32, device="cuda"))
    ours, theirs = poisoned(3, 32, 64, dtype=FP16), poisoned(3, 32, 64, dtype=FP16)
    before = hints.rt_hint_miss_count(None)
    hints.run("paged", cache, table, ours, width, stride, 21, 3)
    kernels.paged[(3,)](cache, table, theirs, width, stride, 21)
    assert_same_bits(ours, theirs)
    assert hints.rt_hint_miss_count(None) - before == misses


@pytest.mark.parametrize("sizes", [(64, 1, 64), (64, 1, 101), (65, 1, 64), (64, 2, 64)])
@pytest.mark.parametrize("is_aligned", [True, False])
def test_each_level(hints, kernels, sizes, is_aligned):
    x, bias = randn(4096, dtype=FP16), randn(2, sizes[2], dtype=FP16)
    x = x if is_aligned else misaligned(x)
    ours, theirs = poisoned(2, 32, 64, dtype=FP16), poisoned(2, 32, 64, dtype=FP16)
    hints.run("biased", x, bias, ours, *sizes)
    kernels.biased[(2,)](x, bias, theirs, *sizes)
    assert_same_bits(ours, theirs)


@pytest.mark.parametrize("pool", [8, 99, 500_000])
def test_a_run_time_constant_gives_what_a_compiled_one_does(hints, kernels, pool):
    ours, theirs = poisoned(3, dtype=torch.int64), poisoned(3, dtype=torch.int64)
    hints.run("locate", ours, 31, pool)
    kernels.locate[(1,)](theirs, 31, POOL=pool, WIDTH=4096)
    assert_same_bits(ours[1:], theirs[1:])
    assert ours[0] == 31 * pool * 4096
    # The JIT multiplies by this constant in 32 bits, and the library in 64.
    assert (ours[0] - theirs[0]) % 2**32 == 0
