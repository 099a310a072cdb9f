"""Each kind of launch, through a built library, against the JIT and against PyTorch.

The tests run on three builds: for sm_90a, as PTX for sm_80, and by the newest Triton. Only the
first is the code that this machine's JIT makes, so only it must match bit for bit.
"""

import collections
import math

import pytest
import torch
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from harness.gpu import (
    assert_near,
    assert_same_bits,
    give_the_jit_scratch,
    kernels_in,
    misaligned,
    poisoned,
    prebuilt,
    randn,
)

HALF = torch.float16
BUILDS = ["surface", "surface-ptx", "surface-newest"]
on_hopper_builds = pytest.mark.parametrize("lib", ["surface", "surface-newest"], indirect=True)


@pytest.fixture(scope="module", params=BUILDS)
def lib(request):
    return prebuilt("surface", request.param)


@pytest.fixture(scope="module")
def jit():
    give_the_jit_scratch()
    return kernels_in("tests/kernels/surface")


def assert_matches_jit(lib, actual, expected, tolerance=1e-3):
    if lib.folder.name == "surface":
        assert_same_bits(actual, expected)
    else:
        assert_near(actual, expected, tolerance)


def test_scalars_of_every_type(lib, jit):
    reals = [0.375, -0.375, 0.1, 0.1]
    integers = [-128, True, -32768, -(2**31), 2**32 + 5, 255, 65535, 2**32 - 1, 2**64 - 1]
    ours = poisoned(4, dtype=torch.float64), poisoned(9, dtype=torch.int64)
    lib.run("scalars", *ours, *reals, *integers)
    assert ours[0].tolist() == [0.375, -0.375, torch.tensor(0.1).item(), 0.1]
    assert ours[1].tolist() == [*integers[:-1], -1]

    integers[0] = 127  # the JIT's launcher takes no negative int8
    theirs = poisoned(4, dtype=torch.float64), poisoned(9, dtype=torch.int64)
    lib.run("scalars", *ours, *reals, *integers)
    jit.scalars[(1,)](*theirs, *reals, *integers)
    for actual, expected in zip(ours, theirs, strict=True):
        assert_same_bits(actual, expected)


def test_constants_of_every_kind(lib, jit):
    ours, theirs = poisoned(6), poisoned(6)
    lib.run("constants", 1.001, ours)
    values = (3, theirs, 0.5, None, -math.inf, 1.001, True, "fast", tl.bfloat16, (4, 2), jit.double)
    jit.constants[(1,)](*values)
    assert_same_bits(ours, theirs)
    assert ours.tolist() == pytest.approx([1.5, -math.inf, 1, 1, 42, 2.252])


def test_pointers_of_every_type(lib):
    types = {"i1": torch.bool, "fp16": HALF, "bf16": torch.bfloat16}
    types |= {"fp32": torch.float32, "fp64": torch.float64}
    for bits in (8, 16, 32, 64):
        types[f"i{bits}"] = getattr(torch, f"int{bits}")
        types[f"u{bits}"] = getattr(torch, f"uint{bits}")
    for name, dtype in types.items():
        x = torch.randint(0, 2 if name == "i1" else 100, (301,)).to(dtype)
        y = poisoned(301, dtype=torch.float64)
        lib.run(f"widen_{name}", x.cuda(), y, 301)
        assert torch.equal(y.cpu(), x.double()), name


@on_hopper_builds
def test_fp8_outputs(lib, jit):
    x = randn(1000)
    for name, dtype in (("fp8e4nv", torch.float8_e4m3fn), ("fp8e5", torch.float8_e5m2)):
        ours, theirs = poisoned(1000, dtype=dtype), poisoned(1000, dtype=dtype)
        lib.run(f"narrow_{name}", x, ours, 1000)
        jit.convert[(8,)](x, theirs, 1000, 128)
        assert_same_bits(ours, theirs)
        assert_same_bits(ours, x.to(dtype))


def test_an_offset_past_32_bits(lib):
    offset = 2**32 + 5
    memory = torch.zeros(offset + 1, dtype=torch.uint8, device="cuda")
    lib.run("far_store", memory, offset, 9)
    assert (memory[5].item(), memory[offset].item()) == (0, 9)


def test_an_optional_pointer_and_a_compile_option(lib, jit):
    n = 10_001
    x, y, z = randn(n), randn(n), randn(n)
    results = {}
    for entry, addend in (("multiply_add", z), ("multiply_add", None), ("unfused", z)):
        ours, theirs = poisoned(n), poisoned(n)
        lib.run(entry, x, y, addend, ours, n)
        fuses = entry != "unfused"
        jit.multiply_add[(40,)](x, y, addend, theirs, n, 256, enable_fp_fusion=fuses)
        assert_same_bits(ours, theirs)
        results[entry, addend is None] = ours
    assert_same_bits(results["multiply_add", True], x * y)
    assert_same_bits(results["unfused", False], x * y + z)
    assert not torch.equal(results["unfused", False], results["multiply_add", False])

    shifted = misaligned(poisoned(n))
    lib.run("multiply_add", misaligned(x), y, z, shifted, n)
    assert_same_bits(shifted, results["multiply_add", False])


@pytest.mark.parametrize("stride", [1, 3])
def test_tuples(lib, jit, stride):
    n = 1000
    x, y, ours, theirs = randn(3 * n), randn(n + 1), poisoned(n), poisoned(n)
    lib.run("tuples", x, y, ours, 0.5, stride, n)
    layout = collections.namedtuple("Layout", "stride shift")(stride, tl.constexpr(7))
    jit.tuples[(4,)]((x, (y[1:], 0.5), None), theirs, layout, n, 256)
    assert_matches_jit(lib, ours, theirs)
    assert_near(ours, x[::stride][:n] + y[1:] * 0.5 + 7, 1e-6)


def check_matmul(lib, entry, kernel, tile, sizes=(256, 384, 512), dtype=HALF, **options):
    M, N, K = sizes
    a, b = randn(M, K, dtype=dtype), randn(N, K, dtype=dtype)
    ours, theirs = poisoned(M, N, dtype=HALF), poisoned(M, N, dtype=HALF)
    lib.run(entry, a, b, ours, M, N, K)
    grid = (-(-M // tile[0]), -(-N // tile[1]))
    compiled = kernel[grid](a, b, theirs, M, N, K, *tile, **options)
    assert_matches_jit(lib, ours, theirs)
    assert_near(ours, a.double() @ b.double().T, 3e-3)
    return compiled


def test_shared_memory_above_48_kb(lib, jit):
    compiled = check_matmul(lib, "large_shared", jit.tile_matmul, (128, 128, 64), num_warps=8)
    assert compiled.metadata.shared > 90_000


def test_maxnreg(lib, jit):
    compiled = check_matmul(lib, "few_registers", jit.tile_matmul, (64, 64, 32), maxnreg=64)
    assert compiled.n_regs <= 64


@on_hopper_builds
def test_clusters(lib, jit):
    check_matmul(lib, "clusters", jit.tile_matmul, (128, 128, 32), num_ctas=2)


@on_hopper_builds
def test_fp8_matmul(lib, jit):
    check_matmul(lib, "fp8_matmul", jit.tile_matmul, (64, 64, 64), dtype=torch.float8_e4m3fn)


@on_hopper_builds
def test_warp_specialisation(lib, jit):
    kernel, tile = jit.specialized_matmul, (128, 128, 64)
    compiled = check_matmul(lib, "warp_specialized", kernel, tile, num_stages=2)
    assert compiled.metadata.num_warps > 4


@pytest.mark.parametrize("sizes", [(100, 136, 208), (512, 512, 1024)])
def test_host_descriptors_with_a_hook(lib, jit, sizes):
    M, N, K = sizes
    a, b = randn(M, K, dtype=HALF), randn(N, K, dtype=HALF)
    ours, theirs = poisoned(M, N, dtype=HALF), poisoned(M, N, dtype=HALF)
    lib.run("host_descriptors", a, b, ours, K, M, N)
    descriptors = [TensorDescriptor.from_tensor(tensor, [1, 1]) for tensor in (a, b, theirs)]
    jit.tuned_descriptor_matmul[(-(-M // 64), -(-N // 128))](*descriptors, K)
    assert_matches_jit(lib, ours, theirs)
    assert_near(ours, a.double() @ b.double().T, 1e-3)


def test_a_strided_descriptor_pads_with_nan(lib, jit):
    x = randn(2, 5, 12)[:, :, :9]
    ours, theirs = torch.zeros(2, 8, 16, device="cuda"), torch.zeros(2, 8, 16, device="cuda")
    lib.run("padded_block", x, ours, 5, 9, 12)
    jit.padded_block[(1,)](TensorDescriptor.from_tensor(x, [2, 8, 16], padding="nan"), theirs)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(ours[:, :5, :9], x)
    assert ours.isnan().sum() == 2 * (8 * 16 - 5 * 9)


def test_descriptors_made_in_the_kernel(lib, jit):
    M, N = 3001, 400
    x, ours, theirs = randn(M, N), poisoned(M, N), poisoned(M, N)
    lib.run("inner_descriptors", x, ours, M, N)
    jit.inner_descriptors[(94, 13)](x, theirs, M, N, 32)
    assert_same_bits(ours, theirs)
    assert_same_bits(ours, x + 1)


def test_a_cooperative_grid(lib, jit):
    blocks = 2 * torch.cuda.get_device_properties(0).multi_processor_count
    counters = torch.zeros(2, 4, dtype=torch.int32, device="cuda")
    ours, theirs = poisoned(blocks, dtype=torch.int32), poisoned(blocks, dtype=torch.int32)
    lib.run("grid_barrier", counters[0], ours, 2)
    jit.grid_barrier[(blocks,)](counters[1], theirs, launch_cooperative_grid=True)
    assert ours.tolist() == theirs.tolist() == [blocks] * blocks
    # Only a cooperative launch is refused for not fitting. The counter is full, so none would wait.
    counters.fill_(2**30)
    assert lib.grid_barrier(None, counters[0], poisoned(50 * blocks), 100) == 720


@on_hopper_builds
def test_programmatic_dependent_launch(lib, jit):
    n = 1 << 20
    ours, theirs = torch.zeros(2, n, dtype=torch.int32, device="cuda")
    for _ in range(100):
        lib.run("dependent_increment", ours, n)
    for _ in range(100):
        jit.dependent_increment[(n // 1024,)](theirs, n, 1024, launch_pdl=True)
    assert_same_bits(ours, theirs)
    assert (ours == 100).all()


@pytest.mark.parametrize("n", [1024, 1000])
def test_stacked_decorators_with_a_zeroing_hook(lib, jit, n):
    x = torch.randint(1, 100, (2048,), dtype=torch.int32, device="cuda")
    ours, theirs = poisoned(1, dtype=torch.int32), poisoned(1, dtype=torch.int32)
    lib.run("integer_sum", x, ours, n)
    jit.integer_sum[(4,)](x, theirs, n)
    assert ours.item() == theirs.item() == x[:n].sum().item()


@pytest.mark.parametrize("n", [3, 64, 100, 256, 500])
def test_heuristics_on_a_run_time_size(lib, jit, n):
    x, ours, theirs = randn(7, n), poisoned(7, n), poisoned(7, n)
    lib.run("softmax", x, ours, n, 7)
    jit.softmax[(7,)](x, theirs, n)
    assert_near(ours, theirs, 1e-6)
    if n % 16 == 0:  # otherwise the JIT still counts on aligned pointers, and sums in another order
        assert_matches_jit(lib, ours, theirs)
    assert_near(ours, x.softmax(1), 1e-6)


def test_gluon(lib, jit):
    x, ours, theirs = randn(5000), poisoned(5000), poisoned(5000)
    lib.run("gluon_scale", x, ours, 2.5, 5000)
    jit.gluon_scale[(10,)](x, theirs, 2.5, 5000, 512)
    assert_same_bits(ours, theirs)
    assert_same_bits(ours, x * 2.5)


@on_hopper_builds
def test_gluon_descriptors(lib, jit):
    from triton.experimental.gluon.nvidia.hopper import TensorDescriptor as GluonDescriptor

    x = randn(100, 64, dtype=HALF)
    ours, theirs = poisoned(100, 64, dtype=HALF), poisoned(100, 64, dtype=HALF)
    lib.run("gluon_copy", x, ours, 100)
    layout = jit.gl.NVMMASharedLayout.get_default_for([32, 64], tl.float16)
    jit.gluon_copy[(4,)](*(GluonDescriptor.from_tensor(t, [32, 64], layout) for t in (x, theirs)))
    assert_same_bits(ours, theirs)
    assert_same_bits(ours, x)


@on_hopper_builds
def test_gluon_warp_partitions(lib, jit):
    ours, theirs = poisoned(2, 2, 4, dtype=torch.int32)
    lib.run("gluon_partitions", ours[0], ours[1], 5)
    jit.gluon_partitions[(1,)](theirs[0], theirs[1], 5)
    assert_same_bits(ours, theirs)
    assert ours[:, 0].tolist() == [5, 6]
