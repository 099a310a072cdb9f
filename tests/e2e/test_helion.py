"""Helion kernels on the fake driver and in the interpreter. tests/gpu runs their binaries."""

import json
from importlib.util import find_spec

import pytest

from harness import FAKES
from harness.drivers import unpack
from harness.examples import with_example
from harness.library import Library
from harness.project import Project, X, Y, Z

pytestmark = [
    pytest.mark.skipif(not find_spec("helion"), reason="Helion is not installed"),
    pytest.mark.extended,
    pytest.mark.xdist_group("helion"),
]
UNSUPPORTED = 1002
NO_WORKSPACE = (None, 0)


@pytest.fixture(scope="module")
def vendored(tmp_path_factory, cache):
    """It has a daemon, because importing Helion takes longer than the rest of a build."""
    project = Project(tmp_path_factory.mktemp("helion"), cache)
    project.env |= {"XDG_RUNTIME_DIR": tmp_path_factory.mktemp("daemon"), "PRECAST_JOBS": 1}
    with_example(project, "helion", ["helion_matmul", "helion_softmax"])
    project.tool("daemon", "start")
    try:
        project.warnings = project.tool("vendor").stderr
        yield project
    finally:
        project.tool("daemon", "stop")


@pytest.fixture
def edited(vendored):
    """The same project, whose workers are warm. Its files are put back afterwards."""
    kept = {path: path.read_text() for path in vendored.folder.glob("*.*")}
    yield vendored
    for path in set(vendored.folder.glob("*.*")) - kept.keys():
        path.unlink()
    for path, text in kept.items():
        path.write_text(text)


@pytest.fixture(scope="module")
def library(vendored):
    vendored.tool("build", "--locked", env={"PRECAST_PYTHON": "/no/python"})
    return Library(vendored.out, "helion")


def test_one_binary_serves_every_size_of_the_matmul(library, cuda):
    prototype = "(void* stream, const void* a, const void* b, void* c, int64_t M, int64_t K,"
    assert "helion_matmul" + prototype in library.header
    small = cuda.launch(library, "helion_matmul", X, Y, Z, 1, 1, 1, *NO_WORKSPACE)
    large = cuda.launch(library, "helion_matmul", X, Y, Z, 1000, 77, 130, *NO_WORKSPACE)
    assert small.sha256 == large.sha256
    # The blocks are the first configuration's, although the trace had sizes of 1.
    assert (large.grid, large.threads) == ([16 * 3, 1, 1], 128)
    assert unpack(large, "QQQiiiiii") == [X, Y, Z, 77, 130, 130, 1000, 130, 77]


def test_descriptors_are_used_only_where_they_are_valid(vendored, library, cuda):
    def has_descriptor(rows, cols):
        """A kernel that makes a TMA descriptor needs memory to put it in."""
        cuda.events()
        library.run("double", X, Y, rows, cols, Z, 1 << 20, stream=cuda.stream())
        (launch,) = cuda.events("launch")
        return launch.arguments[-2] != "00" * 8

    assert [has_descriptor(16, 32), has_descriptor(1000, 36)] == [True, True]
    assert [has_descriptor(15, 32), has_descriptor(16, 28), has_descriptor(16, 33)] == [False] * 3
    assert library.double(cuda.stream(), X + 4, Y, 16, 32, Z, 1 << 20) == UNSUPPORTED
    assert "indexing unless `cols % 4 == 0 and rows >= 16 and cols >= 32`" in vendored.warnings
    assert "in place of `tensor_descriptor` indexing for `y` in `double`" in vendored.warnings


def test_each_specialised_size_has_its_own_binary(vendored, library, cuda):
    def binaries(cols):
        cuda.events()
        library.run("shifted_mean", X, Y, 2.0, Z, 40, cols, None, 0, stream=cuda.stream())
        return [launch.sha256 for launch in cuda.events("launch")]

    (mean_of_5, shift), (mean_of_7, same_shift) = binaries(5), binaries(7)
    assert mean_of_5 != mean_of_7
    assert shift == same_shift
    assert "`mean` has no configuration, and a build never autotunes" in vendored.warnings


def test_indices_are_wide_where_a_tensor_needs_it(library, cuda):
    largest_narrow = cuda.launch(library, "accumulate", X, Y, 2**31 - 1, *NO_WORKSPACE)
    wide = cuda.launch(library, "accumulate", X, Y, 2**31, *NO_WORKSPACE)
    assert unpack(largest_narrow, "QQi")[2] == 2**31 - 1
    assert (unpack(wide, "QQq")[2], wide.grid) == (2**31, [2**24, 1, 1])


def test_an_assertion_of_the_host_code_keeps_its_line(vendored, library, cuda):
    lines = (vendored.folder / "kernels.py").read_text().splitlines()
    line = 1 + lines.index("    assert total.size(0) > 0")
    assert library.accumulate(cuda.stream(), X, Y, 0, *NO_WORKSPACE) == UNSUPPORTED
    assert f"kernels.py:{line} raises AssertionError" in library.error


def test_the_numbers_are_right_on_the_cpu(vendored):
    """The example has references. For the others, Helion runs the source with PyTorch."""
    report = vendored.tool(
        "test", "--device", "cpu", "--target", "sm_90a", "--locked", "--quick"
    ).stdout
    passed = {line.split()[2] for line in report.splitlines() if line.startswith("ok")}
    entries = ["helion_matmul", "helion_softmax", "double", "shifted_mean", "accumulate"]
    assert passed == {f"helion_{entry}" for entry in entries}


def test_tuning_chooses_among_the_decorators_configurations(edited, cuda):
    manifest = (edited.folder / "precast.toml").read_text()
    manifest = manifest[: manifest.index("[function.")].replace('"1..4096"', "64")
    edited.write(
        "precast.toml", manifest.replace("48", "64") + "search.double = { num_warps = [4] }"
    )
    edited.tool("tune", "--prepare", "bundle")
    edited.tool("tune", "--measure", "bundle", env={"LD_LIBRARY_PATH": FAKES})
    (site,) = json.loads((edited.folder / "precast-tuning.json").read_text())["results"]
    assert len(site["candidates"]) == 3
    # The fake driver's clock favours few warps.
    assert cuda.launch(edited.library(), "double", X, Y, 64, 64, *NO_WORKSPACE).threads == 32


BROKEN = """
import helion
import helion.language as hl
import torch

@helion.kernel(config=helion.Config(block_sizes=[32]))
def static(x):
    for tile in hl.tile(x.size(0)):
        x[tile] = 1

@helion.kernel(static_shapes=False, config=helion.Config(block_sizes=[32]))
def untiled(x):
    for tile in hl.tile(x.size(0)):
        x[tile] = x[tile, tile]

def tuned(x):
    static.autotune((x,))
"""


def test_errors_name_the_line_and_the_fix(edited):
    signature = 'signature = "x: mut fp32[n]"\ndims = { n = "1..4096" }\n'
    tables = [f'[kernel.{name}]\nhelion = "kernels.py:{name}"\n' for name in ("static", "untiled")]
    tables.append('[function.tuned]\npython = "kernels.py:tuned"\n')
    errors = edited.declare(signature.join([*tables, ""]), BROKEN).error(2)
    assert "kernels.py:8:1: error: function `static` needs more than 256 variants" in errors
    assert "kernels.py:16:19: error: function `untiled`: Helion rejects `untiled`" in errors
    assert "kernels.py:19:5: error: function `tuned`: binds or autotunes a Helion kernel" in errors


def test_a_helion_kernel_cannot_be_a_variant(project):
    table = '[kernel.k]\nsignature = "n: i32"\n[[kernel.k.variant]]\nhelion = "kernels.py:k"'
    assert "a `helion` kernel cannot be a variant" in project.declare(table).error(2)
