"""Code for Triton-Ascend: generated, verified on the CPU, and linted against its rules."""

import json

import pytest

from harness import ROOT

TASKS = "elementwise_activations matmul_linear_gelu reduce_wide_rows attention_plain select_topk"
EXAMPLE = (ROOT / "guides/ascend-example.md").read_text().split("```")[1].removeprefix("python\n")
COMPILER = ROOT / ".venv-ascend/bin/python"
HAS_COMPILER = (ROOT / ".venv-ascend/ready").exists()
WITH_COMPILER = {"PRECAST_ASCEND_PYTHON": COMPILER} if HAS_COMPILER else {}
GRID = '(CORES["num_vectorcore"],)'
BREACHES = {
    "ascend-grid": (GRID, "(256, triton.cdiv(1025, 4))"),
    "ascend-buffer": ("BLOCK=4096", "BLOCK=65536"),
    "ascend-row": ("BLOCK=4096", "BLOCK=4"),
    "ascend-cores": (GRID, "(132,)"),
}


def test_templates_generate_code_for_ascend(project):
    tasks = [ROOT / f"tests/tasks/{name}.py" for name in TASKS.split()]
    command = ("generate", *tasks, "-o", "out", "--target", "ascend910b")
    said = project.tool(*command, env=WITH_COMPILER).stdout
    assert said.count("lowered the kernels") == len(tasks) * HAS_COMPILER
    text = (project.folder / "out/matmul_linear_gelu.py").read_text()
    assert "_CORES['num_aicore']" in text
    assert "num_warps" not in text


@pytest.mark.extended
@pytest.mark.skipif(not HAS_COMPILER, reason="triton-ascend has no wheel for this Python")
def test_verify_reports_an_error_that_only_the_ascend_compiler_finds(project):
    task = ROOT / "tests/tasks/elementwise_add.py"
    project.tool("generate", task, "-o", "add.py", "--target", "ascend910b")
    text = (project.folder / "add.py").read_text()
    broken = text.replace("add = ", "add = tl.full((1,), 0, tl.float32).item() + ")
    project.write("add.py", broken)
    command = ("verify", task, "add.py", "--target", "ascend910b")
    assert project.json(*command)["launches"] == 1
    assert (
        "does not compile `add_kernel`"
        in project.tool(*command, env=WITH_COMPILER, status=1).stderr
    )


@pytest.mark.parametrize("rule", BREACHES)
def test_lint_reports_each_broken_rule(project, rule):
    project.write("right.py", EXAMPLE)
    project.write("wrong.py", EXAMPLE.replace(*BREACHES[rule]))
    project.tool("lint", "wrong.py")
    command = ("lint", "right.py", "wrong.py", "--target", "ascend910b", "--json")
    right, wrong = json.loads(project.tool(*command, status=1).stdout)
    assert right["ok"]
    assert {finding["rule"] for finding in wrong["findings"]} == {rule}
