"""A call has to meet only the hints that make a difference to the code."""

import functools
import json
import re
import shutil
import textwrap

import pytest

from harness import DEVICE, ROOT
from harness.library import Library
from harness.project import SCALE, VECTOR_TABLE, Project, X, Y, Z

pytestmark = pytest.mark.xdist_group("tests/kernels/hints")


def copy_of_project(folder, cache):
    project = Project(folder, cache)
    shutil.copytree(ROOT / "tests/kernels/hints", project.folder, dirs_exist_ok=True)
    return project


class Built:
    def __init__(self, project, cuda):
        self.project, self.cuda = project, cuda
        project.tool("vendor")
        project.tool("build")
        self.library = Library(project.out, "hints")

    @functools.cached_property
    def variants(self):
        entries = self.project.json("inspect")["entry_points"]
        return {entry["symbol"].removeprefix("hints_"): entry["variants"] for entry in entries}

    def names(self, entry):
        return [variant["name"] for variant in self.variants[entry]]

    def call(self, entry, *values):
        """Returns the 16-byte and the 2-byte accesses of the code that runs, and any miss."""
        before = self.library.rt_hint_miss_count(None)
        launch = self.cuda.launch(self.library, entry, *values)
        (image,) = (self.project.folder / "vendor").rglob(f"*.{launch.sha256[:16]}*")
        accesses = re.findall(r"\b(?:ld|st)\.global\.(\S+)", image.read_text())
        missed = None
        if self.library.rt_hint_miss_count(None) > before:
            missed = self.library.rt_last_missed_hint(f"hints_{entry}".encode()).decode()
        return accesses.count("v4.b32"), accesses.count("b16"), missed


@pytest.fixture(scope="module")
def kernels(tmp_path_factory, cache, cuda):
    """The tables that need no PyTorch."""
    project = copy_of_project(tmp_path_factory.mktemp("hints"), cache)
    manifest = (project.folder / "precast.toml").read_text()
    project.write("precast.toml", manifest[: manifest.index("[function.")])
    return Built(project, cuda)


@pytest.fixture(scope="module")
def whole(tmp_path_factory, cache, cuda):
    return Built(copy_of_project(tmp_path_factory.mktemp("hints"), cache), cuda)


@pytest.mark.triton
def test_a_hint_that_does_not_matter_is_not_required(kernels):
    assert kernels.call("paged", X, Y, Z, 128, 64, 32, 1) == (4, 0, None)
    assert kernels.call("paged", X, Y + 4, Z, 100, 64, 21, 1) == (4, 0, None)
    assert kernels.names("paged") == ["default", "default/pointers", "default/general"]


@pytest.mark.triton
def test_aligned_pointers_still_count_when_an_integer_misses(kernels):
    assert kernels.call("paged", X, Y, Z, 128, 65, 32, 1) == (2, 16, "stride % 16 == 0")
    # Without its stride, the alignment of `cache` is of no use.
    assert kernels.call("paged", X + 2, Y, Z, 128, 64, 32, 1) == (2, 16, "aligned(cache, 16)")
    assert kernels.call("paged", X, Y, Z + 2, 128, 64, 32, 1) == (0, 32, "aligned(out, 16)")


@pytest.mark.triton
def test_a_hint_is_dropped_if_the_binary_is_the_same_without_it(kernels):
    assert kernels.call("indexed", X, Y, Z, 100, 64, 1) == (4, 0, None)
    assert kernels.names("indexed") == ["default", "default/pointers", "default/general"]


@pytest.mark.triton
def test_hints_fail_one_at_a_time(kernels):
    levels = ["", "/large", "/ones", "/pointers", "/general"]
    assert kernels.names("biased") == [f"default{level}" for level in levels]
    calls = [(64, 1, 64), (64, 1, 100), (65, 1, 64), (64, 2, 64)]
    wide, narrow, missed = zip(*(kernels.call("biased", X, Y, Z, *c) for c in calls), strict=True)
    assert missed == (None, "width % 16 == 0", "stride % 16 == 0", "step == 1")
    assert narrow[0] == 0
    assert wide[0] > wide[1] > wide[2] > 0
    assert wide[3] > 0


def test_a_failed_analysis_is_reported_and_keeps_every_hint(project):
    sabotage = """
        from triton._C.libtriton import ir
        ir.module.str_nodebug = lambda module: "no IR"
    """
    project.declare(VECTOR_TABLE, SCALE + textwrap.dedent(sabotage))
    said = project.tool("build", "--sources-only").stderr
    assert "analysing scale for sm_90a failed, so a call must meet all of its hints" in said
    hinted, general = project.variants()
    assert "n % 16 == 0" in str(hinted["guard"])
    assert general["name"] == "default/general"


def test_a_function_requires_only_the_hints_that_matter(whole, cuda):
    def call(cache, table, stride, width):
        return whole.call("read_pages", cache, table, Z, stride, 2, width, None, 0)

    assert call(X, Y, 64, 128) == call(X, Y + 4, 64, 100) == (4, 0, None)
    assert call(X, Y, 72, 100) == (2, 16, "stride % 16 == 0")
    assert whole.names("read_pages") == ["path1/example1", "path1/pointers", "path1/general"]


def test_every_level_gives_the_right_numbers(whole):
    """On the CPU, each launch is also checked against the hints that its binary relies on."""
    report = json.loads(whole.project.tool("test", "--device", DEVICE, "--json").stdout)
    variants = [variant for entry in report["entry_points"] for variant in entry["variants"]]
    assert len(variants) == sum(map(len, whole.variants.values()))
    assert all(variant["reached"] for variant in variants)


@pytest.mark.parametrize("entry", ["locate", "locate_in"])
def test_a_run_time_constant_is_passed_in_64_bits_to_one_binary(whole, entry):
    """WIDTH is a fixed number in both, so it is still compiled in."""
    launches = [variant["steps"][0] for variant in whole.variants[entry]]
    assert len({launch["sha256"] for launch in launches}) == 1
    passed = [(argument["name"], argument["type"]) for argument in launches[0]["arguments"]]
    assert passed[:-2] == [("out", "*i64"), ("layer", "i32"), ("POOL", "i64")]


def test_a_call_is_refused_if_a_division_of_constants_would_round_differently(whole, cuda):
    assert whole.library.locate(cuda.stream(), X, 0, 7) == 1002
    assert "POOL - 8" in whole.library.error
    assert whole.library.locate(cuda.stream(), X, 0, -8) == 0
