"""What reaches the driver for each kind of argument. tests/gpu checks the same kernels' results."""

import struct

import pytest

from harness import ROOT
from harness.drivers import unpack
from harness.library import Library
from harness.project import Project, X, Y, Z

pytestmark = [pytest.mark.triton, pytest.mark.xdist_group("surface")]


@pytest.fixture(scope="module")
def surface(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("surface"), cache)
    folder = ROOT / "tests/kernels/surface"
    project.tool("-C", folder, "build", "--out", project.out, "--target", "sm_80,sm_90a")
    return Library(project.out, "surface")


def test_scalars_keep_their_values(surface, cuda):
    integers = [-128, True, -32768, -(2**31), 2**32 + 5, 255, 65535, 2**32 - 1, 2**64 - 1]
    launch = cuda.launch(surface, "scalars", X, Y, 0.375, 0.375, 0.375, 0.375, *integers)
    bf16 = struct.unpack("<I", struct.pack("<f", 0.375))[0] >> 16
    assert unpack(launch, "QQeHfdb?hiqBHIQ") == [X, Y, 0.375, bf16, 0.375, 0.375, *integers]
    assert launch.arguments[-2:] == ["00" * 8] * 2


def test_constants_and_none_in_the_middle_shift_nothing(surface, cuda):
    assert unpack(cuda.launch(surface, "constants", 1.5, X), "Qff") == [X, 1.5, 0.25]


def test_null_selects_the_variant_without_that_parameter(surface, cuda):
    assert unpack(cuda.launch(surface, "multiply_add", X, Y, Z, X, 9), "QQQQi") == [X, Y, Z, X, 9]
    assert unpack(cuda.launch(surface, "multiply_add", X, Y, None, Z, 9), "QQQi") == [X, Y, Z, 9]


def test_tuples_are_flattened_and_a_hint_of_one_is_folded(surface, cuda):
    folded = cuda.launch(surface, "tuples", X, Y - 4, Z, 0.5, 1, 9)
    assert unpack(folded, "QQfQi") == [X, Y, 0.5, Z, 9]
    general = cuda.launch(surface, "tuples", X, Y, Z, 0.5, 3, 9)
    assert unpack(general, "QQfQii") == [X, Y + 4, 0.5, Z, 3, 9]


def test_shared_memory_is_raised_on_each_device(surface, cuda):
    for device in (90, 80, 86):
        launch = cuda.launch(surface, "large_shared", X, Y, Z, 256, 256, 256, device=device)
        assert launch.shared_bytes > 48 * 1024


def test_the_grid_and_block_come_from_the_binary(surface, cuda):
    clusters = cuda.launch(surface, "clusters", X, Y, Z, 384, 256, 64)
    assert (clusters.grid, clusters.attributes) == ([6, 2, 1], {"cluster": [2, 1, 1]})
    assert cuda.launch(surface, "warp_specialized", X, Y, Z, 128, 128, 64).threads > 128
    assert cuda.launch(surface, "gluon_partitions", X, Y, 5).threads == 256


def test_launch_attributes(surface, cuda):
    cooperative = cuda.launch(surface, "grid_barrier", X, Y, 2, device=80)
    assert (cooperative.grid, cooperative.attributes) == ([216, 1, 1], {"cooperative": 1})
    assert cuda.launch(surface, "dependent_increment", X, 9).attributes == {"dependent": 1}


def test_scratch_is_sized_for_the_blocks_launched(surface, cuda):
    surface.run("inner_descriptors", X, Y, 96, 64, stream=cuda.stream())
    allocate, launch, free = cuda.events("allocate", "launch", "free")[-3:]
    assert (launch.grid, allocate.bytes) == ([3, 2, 1], 6 * 2 * 128)
    scratch = int.from_bytes(bytes.fromhex(launch.arguments[-2]), "little")
    assert scratch == allocate.address == free.address


def test_a_host_descriptor_becomes_a_tensor_map(surface, cuda):
    cuda.events()
    surface.run("host_descriptors", X, Y, Z, 208, 100, 136, stream=cuda.stream())
    *maps, launch = cuda.events("tensor_map", "launch")
    assert [(m.base, m.shape, m.strides, m.box) for m in maps] == [
        (X, [208, 100], [416], [64, 64]),
        (Y, [208, 136], [416], [64, 128]),
        (Z, [136, 100], [272], [64, 64]),
    ]
    assert unpack(launch, ["128s", *"iiqq"] * 3 + ["i"])[1:5] == [100, 208, 208, 1]


def test_without_tma_a_host_descriptor_is_taken_apart(surface, cuda):
    launch = cuda.launch(surface, "padded_block", X, Y, 5, 9, 12, device=80)
    flags = "?" * (len(launch.arguments) - 16)  # later releases add one
    values = unpack(launch, f"Qqqqqqq{flags}iiiqqqQ")
    assert values[:8] == [X, 2, 5, 9, 60, 12, 1, True]
    assert values[-7:] == [2, 5, 9, 60, 12, 1, Y]


@pytest.mark.parametrize("device", [90, 80])
@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((X + 4, Y, 5, 9, 12), "source's address (x) must be a multiple of 16"),
        ((X, Y, 4, 9, 9), "source's stride 1 in bytes (row_stride * 4) must be a multiple of 16"),
        ((X, Y, 0, 9, 12), "source's shape 1 (rows) is 0, and may be at least 1"),
        ((X, Y, 5, 2**31, 12), "source's shape 2 (cols) is 2147483648"),
    ],
)
def test_a_bad_descriptor_is_an_invalid_argument(surface, cuda, device, arguments, complaint):
    cuda.events()
    assert surface.padded_block(cuda.stream(device), *arguments) == 1003
    assert complaint in surface.error
    assert cuda.events() == []


def test_a_hook_zeroes_first(surface, cuda):
    cuda.events()
    surface.run("integer_sum", X, Y, 1000, stream=cuda.stream())
    fill, launch = cuda.events("fill", "launch")
    assert (fill.address, fill.bytes, fill.value, launch.grid) == (Y, 4, 0, [4, 1, 1])


def test_heuristics_become_guards(surface, cuda):
    threads = [cuda.launch(surface, "softmax", X, Y, n, 1).threads for n in (1, 128, 129, 512)]
    assert threads == [64, 64, 128, 128]
    assert surface.softmax(cuda.stream(), X, Y, 513, 1) == 1002


def test_a_kernel_with_targets_of_its_own_has_no_code_elsewhere(surface, cuda):
    assert surface.dependent_increment(cuda.stream(80), X, 9) == 1001
    assert "device 1 is sm_80, and there is code for sm_90a" in surface.error
