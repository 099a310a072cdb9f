"""`precast test`: the examples pass, and planted errors do not."""

import json
import shutil
from xml.etree import ElementTree as ET

import pytest

from harness import DEVICE, PREBUILT, ROOT
from harness.project import IMPORTS, SCALE, VECTOR_TABLE
from harness.reports import passed_entry_points

KEYS = 'inputs = "cases.py:scale_inputs"\nreference = "cases.py:scale"\n'
RARE = """
[[kernel.scale.variant]]
name = "rare"
when = "n % 1000 == 777 and n > 3000"
bind = { alpha = "ALPHA" }

[[kernel.scale.variant]]
name = "usual"
"""


def run_test(project, *options, status=0, env=None):
    command = ("test", "--device", DEVICE, "--json", *options)
    return json.loads(project.tool(*command, status=status, env=env).stdout)


def declare(project, table=VECTOR_TABLE + KEYS, kernels=SCALE, **more):
    shutil.copy(ROOT / "examples/starter/cases.py", project.folder)
    return project.declare(table, kernels, **more)


def missed(report):
    variants = ((e["symbol"], v) for e in report["entry_points"] for v in e["variants"])
    return {(symbol, v["reason"]) for symbol, v in variants if not v["reached"]}


# On the CPU, a variant that only thousands of blocks take is left out.
TOO_LARGE = "every call that takes it is too large for this test"
EXAMPLES = {
    "fla_functions": set(),
    "gated_delta_rule": set(),
    "liger_functions": {("liger_rms_norm", TOO_LARGE)},
    "decoder_layer": set(),
    "llm": set(),
    "starter": set(),
    "transformer": set(),
    "tuned": set(),
}
LONG = [pytest.mark.extended, pytest.mark.long]
SLOW = ("fla_functions", "gated_delta_rule", "liger_functions", "transformer")
MARKS = {"starter": []} | dict.fromkeys(SLOW, LONG)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=MARKS.get(name, pytest.mark.extended)) for name in EXAMPLES],
)
def test_each_triton_example(project, name):
    options = ["--quick"] if DEVICE == "cpu" else []
    folder = ROOT / "examples" / name
    report = run_test(project, "-C", folder, "--target", "sm_90a", *options)
    assert report["binaries_ran"] == (DEVICE == "gpu")
    assert missed(report) == (EXAMPLES[name] if DEVICE == "cpu" else set())
    assert report["entry_points"]
    for entry in report["entry_points"]:
        assert any(case["ok"] and not case["skipped"] for case in entry["cases"]), entry


@pytest.mark.skipif(DEVICE == "cpu", reason="test_tilelang.py has this example on the CPU")
def test_the_mixed_example_without_its_compilers(project):
    folder = PREBUILT / "mixed-vendored"
    report = run_test(project, "-C", folder, "--locked", "--strict", env={"PRECAST_NVCC": "/no"})
    assert len(passed_entry_points(report)) == 7


def test_a_wrong_grid(project):
    declare(project, VECTOR_TABLE.replace("cdiv(n, BLOCK)", "max(n // BLOCK, 1)") + KEYS)
    result = project.tool("test", "--device", DEVICE, "--junit", "report.xml", status=1)
    assert "they were never written" in result.stderr
    assert "the last tile" in result.stderr
    assert "FAILED" in result.stdout
    assert ("binaries themselves did not run" in result.stdout) == (DEVICE == "cpu")
    [failure] = ET.parse(project.folder / "report.xml").iter("failure")
    assert "`y` is wrong" in failure.get("message")


def test_an_error_in_a_rare_variant(project):
    declare(project, VECTOR_TABLE + KEYS + RARE.replace("ALPHA", "alpha * 1.001"))
    [entry] = run_test(project, status=1)["entry_points"]
    assert {case["variant"].split("/")[0] for case in entry["cases"] if not case["ok"]} == {"rare"}
    # No multiple of 16 ends in 777.
    assert [v["name"] for v in entry["variants"] if not v["reached"]] == ["rare"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("n), mask=offsets < n)", "n))", "writes out of bounds: element"),
        ("    tl.store(y", "    tl.store(x + n - 1, 0.0)\n    tl.store(y", "`x`"),
    ],
)
def test_memory_that_is_not_the_kernels_to_write(project, old, new, words):
    table = VECTOR_TABLE.replace("*const", "*") + KEYS
    declare(project, table, SCALE.replace(old, new))
    assert words in project.tool("test", "--device", DEVICE, "--quick", status=1).stderr


def test_vendored_binaries_need_no_compiler(project):
    declare(project, targets=["sm_90a", "compute_80"]).tool("vendor")
    project.env["PRECAST_CACHE_DIR"] = project.folder / "empty"
    report = run_test(project, "--locked", "--strict", "--quick")
    assert passed_entry_points(report) == ["ops_scale"] * (2 if DEVICE == "cpu" else 1)
    assert not list((project.folder / "empty").rglob("*.json"))


@pytest.mark.skipif(DEVICE == "gpu", reason="it needs an AMD GPU")
def test_an_amd_library_on_the_cpu(project):
    report = run_test(declare(project, targets=["gfx942"]), "--strict", "--quick")
    assert passed_entry_points(report) == ["ops_scale"]
    assert report["entry_points"][0]["target"] == "gfx942"


@pytest.mark.parametrize(
    ("cases", "words"),
    [
        ("def scale_inputs(m): ...", "takes `m`, and is given only"),
        ("def scale_inputs(): return {}", "`inputs` gives no `x`"),
        ("def scale_inputs(): return {'x': [1]}\ndef scale(): return {'z': 1}", "no output"),
    ],
)
def test_mistakes_in_the_references(project, cases, words):
    declare(project).write("cases.py", cases)
    assert words in project.tool("test", "--device", DEVICE, "--quick", status=2).stderr


def test_what_is_skipped_is_named(project):
    declare(project, VECTOR_TABLE)
    assert "it has no `reference`" in project.tool("test", "--device", DEVICE).stdout
    strict = project.tool("test", "--device", DEVICE, "--strict", status=1)
    assert "it has no `reference`" in strict.stdout + strict.stderr


ROWS = """
import torch

@triton.jit
def shifted(x, y, shift, error):
    i = tl.arange(0, 64)
    value = tl.load(x + i).to(tl.float32)
    tl.store(y + i, (value + shift - shift) * (1 + error * (i % 7 == 3)))

def f(x, shift, error):
    y = torch.empty_like(x)
    shifted[(1,)](x, y, shift, error)
    return y

def reference(x, shift):
    return x + shift - shift
"""


def declare_rows(project, tensor, shift, error):
    table = f"""
        [function.f]
        python = "kernels.py:f"
        signature = "x: {tensor}"
        returns = "y: {tensor}"
        constants = {{ shift = {shift}, error = {error} }}
        reference = "kernels.py:reference"
    """
    return project.declare(table, ROWS)


def test_a_single_row_is_not_called_transposed(project):
    declare_rows(project, "fp32[1, 1, 64]", 0.0, 0.0)
    project.write(
        "kernels.py", IMPORTS + ROWS.replace("error * (i % 7 == 3)", "0.015 * (i % 2 * 2 - 1)")
    )
    message = project.tool("test", "--device", DEVICE, "--quick", status=1).stderr
    assert "`y` is wrong" in message
    assert "transposed" not in message


def test_a_result_may_be_more_exact_than_its_reference(project):
    """In bf16, adding 64 rounds the reference's values to halves."""
    report = run_test(declare_rows(project, "bf16[64]", 64.0, 0.0), "--strict")
    assert passed_entry_points(report) == ["ops_f"]
    wrong = declare_rows(project, "bf16[64]", 64.0, 4.0)
    assert "`y` is wrong" in wrong.tool("test", "--device", DEVICE, "--quick", status=1).stderr


def test_two_launches_of_one_binary_with_different_hints(project):
    source = """
        import torch

        @triton.jit
        def copy(x, y, first, second):
            tl.store(y, tl.load(x) + first - second)

        def f(x):
            y = torch.empty_like(x)
            copy[(1,)](x, y, 32, 5)
            copy[(1,)](x[4:], y[4:], 5, 32)
            y[1:4].zero_()
            return y
    """
    table = (
        '[function.f]\npython = "kernels.py:f"\nsignature = "x: fp32[5]"\nreturns = "y: fp32[5]"'
    )
    project.declare(table, source)
    launches = [s for s in project.variants()[0]["steps"] if s["kind"] == "launch"]
    assert launches[0]["sha256"] == launches[1]["sha256"]
    assert passed_entry_points(run_test(project, "--strict", "--quick")) == ["ops_f"]
