"""What engines' launchers do: structured arguments, host arrays, addresses and launch caches."""

import ctypes
import json
import math
import shutil

import pytest
import tomllib

from harness import DEVICE, ROOT
from harness.drivers import unpack
from harness.project import Project, X, Y, Z

FOLDER = ROOT / "tests/kernels/engines"
FUNCTIONS = tomllib.loads((FOLDER / "precast.toml").read_text())["function"]
pytestmark = pytest.mark.xdist_group("engine_habits")


@pytest.fixture(scope="module")
def built(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("engines"), cache)
    shutil.copytree(FOLDER, project.folder, dirs_exist_ok=True)
    return project


@pytest.fixture(scope="module")
def result(built):
    return built.tool("test", "--device", DEVICE, "--quick", "--json")


@pytest.fixture(scope="module")
def library(built, cuda):
    return built.library()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_library_computes_what_python_does(result, name):
    report = json.loads(result.stdout)
    [entry] = [each for each in report["entry_points"] if each["symbol"] == f"engines_{name}"]
    assert entry["cases"]
    assert [case for case in entry["cases"] if not case["ok"] or case.get("skipped")] == []
    assert "warning" not in result.stderr


def test_a_table_and_the_fill_before_it_are_one_launch(library, cuda):
    cuda.events()
    library.run("table_after_fill", X, Y, Z, Z << 4, 5, 3000, None, 0, stream=cuda.stream())
    assert [each.function for each in cuda.events("launch")] == [
        "precast_fill_and_table",
        "subtract",
    ]


def test_a_table_of_numbers_still_needs_each_size(library, cuda):
    """Its line also reaches a launch cache."""
    launches = [cuda.launch(library, "table_by_size", X, Y, n, None, 0) for n in (4, 5, 6)]
    assert [unpack(launch, "QQfi")[2] for launch in launches] == [1.0, 7.0, 1.0]


def test_a_rounded_root_has_one_variant_for_each_of_its_values(library, cuda):
    for n in range(1, 301):
        block = 1 << (math.ceil(math.sqrt(n)) - 1).bit_length()
        factor = unpack(cuda.launch(library, "rounded_roots", X, Y, n, None, 0), "QQfi")[2]
        assert factor == 100 * block + (int(math.log2(n)) if n > 200 else 0), n


def test_a_launch_cache_serves_every_size(library, cuda):
    library.run("cached_launches", X, Y, 100_003, None, 0, stream=cuda.stream())
    launches = cuda.events("launch")[-2:]
    assert [unpack(each, "QQfi") for each in launches] == [[s, Y, 3.0, 100_003] for s in (X, Y)]
    assert [each.grid[0] for each in launches] == [1563, 1563]


def test_inputs_whose_addresses_were_compared_must_differ(library, cuda):
    assert unpack(cuda.launch(library, "same_or_not", X, Z, Y, 32, None, 0), "QQfi")[2] == 2.0
    assert library.same_or_not(cuda.stream(), X, X, Y, 32, None, 0) == 1002
    assert "a != b is false" in library.error


def test_a_host_array_is_read_at_the_call_and_when_it_is_bound(library, cuda):
    assert "const int64_t* starts, const bool* skip, const float* x, float* y, int64_t B," in (
        library.header
    )
    starts, skip = (ctypes.c_int64 * 4)(0, 2, 9, 10), (ctypes.c_bool * 1)(False)
    launch = cuda.launch(library, "offsets", starts, skip, X, Y, 3, None, 0)
    assert unpack(launch, "QQfi")[2] == 7 + 100 * 10 - 7 * 2

    handle, stream = ctypes.c_void_p(), cuda.stream()
    library.run("offsets_bind", starts, skip, X, Y, 2, None, 0, ctypes.byref(handle), stream=stream)
    assert [unpack(each, "QQfi")[2] for each in cuda.events("launch")] == [7 + 100 * 9 - 7 * 2]
    starts[2], skip[0] = 99, True
    assert library.rt_run(handle, stream) == 0
    assert [event.kind for event in cuda.events("launch", "replay")] == ["replay"]
    library.rt_destroy(handle)

    library.run("offsets", starts, skip, X, Y, 3, None, 0, stream=stream)
    assert cuda.events("launch") == []


def test_a_bad_host_array_is_refused_before_it_is_read(library, cuda):
    lens, stream = (ctypes.c_int32 * 2)(3, 65), cuda.stream()
    assert library.offsets(stream, None, lens, X, Y, 3, None, 0) == 1003
    assert "starts is NULL" in library.error
    assert library.lengths(stream, X, lens, Y, 2, None, 0) == 1002
    assert "lens_max <= 64 is false" in library.error
    assert library.lengths(stream, X, lens, Y, 2**40, None, 0) == 1002
    assert library.lengths(stream, X, lens, Y, -1, None, 0) == 1003


REFUSED = {
    "a.x = b": ("a.x: fp32[4], b: fp32[4]", "it changes `a.x`, which its caller would not see"),
    "a.append(b)": ("a.0: fp32[4], b: fp32[4]", "it changes `a.1`"),
    "a[1]": ("a.1: fp32[4], b: fp32[4]", "the items of `a` must be numbered from 0"),
    "a.y": ("a.x: fp32[4], b: fp32[4]", "has no `y` in `signature`, `constants` or `none`"),
    "a.x": ("a: fp32[4], a.x: fp32[4], b: fp32[4]", "both as a whole and by its members"),
    "a.cuda()": ("a: host i32[B], b: fp32[4]", "`a` is a host array, and its `cuda` cannot be"),
    "list(a)": ("a: host i32[B], b: fp32[4]", "a loop over it, unless `dims` limits its length"),
    "a[20]": ("a: host i32[32], b: fp32[4]", "its element 20 cannot be exported"),
    "a[1:].max()": ("a: host i32[32], b: fp32[4]", "this `max` cannot be exported"),
    "torch.cuda.default_generators[0]": ("a: i32, b: i32", "or a generator of PyTorch's"),
    "a.data_ptr() * 2": ("a: fp32[4], b: fp32[4]", "uses the address of a tensor"),
}


def test_what_cannot_be_exported_is_refused_by_name(project):
    source = "import torch\n" + "".join(
        f"def f{index}(a, b):\n    {line}\n" for index, line in enumerate(REFUSED)
    )
    tables = "".join(
        f'[function.f{index}]\npython = "kernels.py:f{index}"\nsignature = "{signature}"\n'
        for index, (signature, _) in enumerate(REFUSED.values())
    )
    said = project.declare(tables, source).error(2)
    assert [message for _, message in REFUSED.values() if message not in said] == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('signature = "a: host fp32[B]"', "`a` cannot be on the host"),
        ('signature = "a: mut host i32[B]"', "`a` cannot be on the host"),
        ('signature = "a: host i32[B, 2]"', "`a` cannot be on the host"),
        ('signature = "a: host i32[B], a_max: i32"', "`a_max` is declared twice"),
        ('signature = "a.x: i32"\nconstants = { a.x = 1 }', "`a.x` is given twice"),
        ('signature = "a.x: i32"\nclasses = { b = "dict" }', "there is no argument `b`"),
        ('signature = "a.x: i32"\nclasses = { a = "set" }', '"dict", "list", "tuple" or a class'),
    ],
)
def test_a_wrong_declaration_is_refused(project, line, message):
    table = '[function.f]\npython = "kernels.py:f"\n' + line
    assert message in project.declare(table).error(2)
