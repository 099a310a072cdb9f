"""Errors: each has a source location, none hides another, and the old outputs are kept."""

import json
import sys

import pytest

from harness.project import IMPORTS, SCALE, SCALE_TABLE


def table(name, source=None, extra=""):
    source = source or f"kernels.py:{name}"
    return f'[kernel.{name}]\ntriton = "{source}"\nsignature = "x: *fp32"\ngrid = 1\n{extra}\n'


@pytest.mark.triton
def test_a_broken_kernel_is_located_and_the_last_library_stays(project):
    project.declare(targets=["sm_80", "sm_90a"]).tool("build")
    good = project.outputs()
    broken = """
from helpers import helper

@triton.autotune([triton.Config({})], key=[])
@triton.jit
def odd(x):
    offsets = tl.arange(0, 100)
    tl.store(x + offsets, 1.0)

@triton.jit
def indirect(x):
    helper(x)
"""
    project.write("helpers.py", IMPORTS + "\n@triton.jit\ndef helper(x):\n    tl.store(x, nope)\n")
    tables = table("odd") + SCALE_TABLE + table("indirect")
    report = project.declare(tables, broken + SCALE, ["sm_80", "sm_90a"]).error(1)

    assert report.count("kernels.py:9:15: error: kernel `odd`: ") == 1
    assert "arange's range must be a power of 2\n 9 |     offsets = tl.arange(0, 100)" in report
    assert "helpers.py:6:17: error: kernel `indirect`: " in report
    assert "nope is not defined" in report
    assert "called from kernels.py:14" in report
    assert "ops_scale: ok" in report
    assert "Traceback" not in report
    assert project.outputs() == good

    result = json.loads(project.tool("build", "--json", status=1).stdout)
    assert (result["ok"], result["diagnostics"][0]["line"]) == (False, 9)


def test_a_module_that_fails_crashes_or_exits_fails_only_its_own_kernels(project):
    modules = {
        "raises": "x = 1\nraise ValueError('no good')\n",
        "malformed": "def k(:\n",
        "crashes": "import os, signal\nos.kill(os.getpid(), signal.SIGSEGV)\n",
        "exits": "import sys\nsys.exit(0)\n",
        "launches": IMPORTS + "@triton.jit\ndef k():\n    pass\nk[(1,)]()\n",
    }
    for name, text in modules.items():
        project.write(f"{name}.py", text)
    tables = "".join(table(name, f"{name}.py:k") for name in modules) + SCALE_TABLE
    report = project.declare(tables, "print('noise')" + SCALE).tool("build", "-j1", status=1).stderr
    for complaint in [
        "raises.py:2:1: error: kernel `raises`: ValueError: no good",
        "malformed.py:1:7: error: kernel `malformed`: SyntaxError",
        "kernel `crashes`: Python was killed by SIGSEGV",
        "exits.py:2:1: error: kernel `exits`: SystemExit",
        "launches.py:6:1: error: kernel `launches`: RuntimeError: this needs a real GPU",
        "ops_scale: ok",
    ]:
        assert complaint in report
    assert not project.out.exists()


def test_names_that_only_python_can_check_get_a_caret_and_a_suggestion(project):
    mistakes = {
        ("kernels.py:scale", "kernels.py:scael"): "did you mean `scale`?",
        ("kernels.py:scale", "kernel.py:scale"): "did you mean `kernels.py`?",
        ("kernels.py:scale", "kernels.py:tl"): "`tl` is not a @triton.jit function",
        ("kernels.py:scale", "triton.langauge:k"): "did you mean `language`?",
        ("alpha: fp32", "alhpa: fp32"): "`scale` has no parameter `alhpa`",
        ("BLOCK = 128", "BLOCK = 128, BLOCKS = 1"): "`scale` has no parameter `BLOCKS`",
        ("BLOCK = 128", "BLOCK = 128, num_warps = 2"): "this is a compile option",
        ("alpha: fp32, ", ""): "parameter `alpha` of `scale` has no value",
        ("cdiv(n, BLOCK)", "cdiv(n, BLOK)"): "unknown name `BLOK`",
        ("cdiv(n, BLOCK)", "n / BLOCK"): "`/` gives a float",
        ("constants = { BLOCK = 128 }", 'derived = { BLOCK = "n" }'): "known only at run time",
        ("constants = { BLOCK = 128 }", 'bind = { BLOCK = "n" }'): "`BLOCK` is a tl.constexpr",
        ("grid =", "options = { num_stage = 2 }\ngrid ="): "did you mean `num_stages`?",
        ("grid =", 'requires = "n > 1 and n < 1"\ngrid ='): "can be accepted",
    }
    tables = "".join(
        SCALE_TABLE.replace("kernel.scale", f"kernel.k{index}").replace(*edit)
        for index, edit in enumerate(mistakes)
    )
    reports = project.declare(tables).error(2).split("precast.toml:")[1:]
    assert len(reports) == len(mistakes)
    for complaint in mistakes.values():
        assert any(complaint in report and "^" in report for report in reports), complaint


@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        ("v.hidden_slots = lambda metadata: []", "its parameters (bytes@offset)"),
        (
            "n.sm_arch_from_capability = lambda capability: 'sm_90'",
            "its architecture",
        ),
    ],
)
def test_a_compiler_that_calls_kernels_differently_stops_the_build(project, sabotage, complaint):
    imports = (
        "import precast.languages.triton.versions as v, triton.backends.nvidia.compiler as n\n"
    )
    report = project.declare(kernels=imports + sabotage + SCALE).error(1)
    assert f"does not match its launcher in {complaint}" in report


def test_a_missing_tool_or_package_is_status_3(project, tmp_path):
    project.declare()
    bare = tmp_path / "bare"
    project.run(sys.executable, "-m", "venv", "--without-pip", bare)
    for variables, complaint in [
        ({"PRECAST_PYTHON": "/no/python"}, "PRECAST_PYTHON is `/no/python`"),
        ({"PRECAST_PYTHON": "/bin/false"}, "could not start a worker"),
        ({"PRECAST_PYTHON": bare / "bin/python"}, "pip install triton"),
        ({"CXX": "no-such-compiler"}, "there is no C++ compiler `no-such-compiler`"),
    ]:
        assert complaint in project.tool("build", status=3, env=variables).stderr
        assert "MISSING" in project.tool("doctor", status=3, env=variables).stdout
    report = project.declare(table("k", "no_such_package.ops:k")).error(3)
    assert "has no package `no_such_package`" in report


def test_a_wrong_call_is_status_2(project):
    for words, complaint in [
        (["biuld"], "did you mean `build`?"),
        (["build"], "precast init"),
        (["build", "--fast"], "--fast"),
        (["build", "-j0"], "--jobs"),
        ([], "Subcommands"),
    ]:
        result = project.tool(*words, status=2)
        assert complaint in result.stderr
        assert result.stdout == ""
