"""Python state that a library must carry over: closures, globals, caches and assigned tensors."""

import json
import re
import shutil

import pytest
import tomllib

from harness import DEVICE, ROOT
from harness.project import Project
from harness.reports import passed_entry_points

FOLDER = ROOT / "tests/kernels/state"
FUNCTIONS = tomllib.loads((FOLDER / "precast.toml").read_text())["function"]
VECTOR = 'signature = "x: fp32[64]"\nreturns = "y: fp32[64]"\n'


def declare(project, **tables):
    shutil.copytree(FOLDER, project.folder, dirs_exist_ok=True)
    text = '[library]\nname = "state"\ntargets = ["sm_90a"]\n'
    for name, rest in tables.items():
        python = "" if "python =" in rest else f'python = "kernels.py:{name}"\n'
        text += f"[function.{name}]\n{python}{rest}\n"
    project.write("precast.toml", text)
    return project


def run_test(project, *options, status=0):
    command = ("test", "--device", DEVICE, "--quick", "--json", *options)
    return json.loads(project.tool(*command, status=status).stdout)


@pytest.fixture(scope="module")
def result(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("state"), cache)
    return project.tool("-C", FOLDER, "test", "--device", DEVICE, "--quick", "--json")


@pytest.mark.xdist_group("python_state")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_library_computes_what_the_reference_does(result, name):
    report = json.loads(result.stdout)
    [entry] = [each for each in report["entry_points"] if each["symbol"] == f"state_{name}"]
    assert entry["cases"]
    assert [case for case in entry["cases"] if not case["ok"] or case.get("skipped")] == []
    assert all(variant["reached"] for variant in entry["variants"])


@pytest.mark.xdist_group("python_state")
def test_none_of_them_gives_a_warning(result):
    assert "warning" not in result.stderr


def test_a_captured_size_is_a_guard_and_is_vendored(project):
    sizes = 'signature = "x: fp32[3, width]"\nreturns = "y: fp32[3]"\ndims = { width = [64, 128] }'
    declare(project, closure=sizes).tool("vendor")
    binaries = {}
    for width in (64, 128):
        [target] = project.json("explain", "state_closure", f"width={width}")["targets"]
        [variant] = [each for each in project.variants() if each["name"] == target["chosen"]]
        binaries[width] = variant["steps"][0]["sha256"]
    assert binaries[64] != binaries[128]
    [entry] = run_test(project, "--locked", "--strict")["entry_points"]
    assert {case["call"].split(",")[0] for case in entry["cases"]} == {"width=64", "width=128"}


@pytest.mark.skipif(DEVICE == "gpu", reason="a GPU runs the binary itself")
def test_the_cpu_runs_the_kernel_that_was_compiled(project):
    """The library is built with one gain, and Python has another when it is tested."""
    declare(project, f=VECTOR + 'python = "other.py:f"')
    project.write(
        "other.py",
        """
        from kernels import gain_kernel, launched

        def f(x):
            is_tested = hasattr(x, "_precast_view") is False
            return launched(gain_kernel(3.0 if is_tested else 2.0), x)
        """,
    )
    assert (
        "0.6667 times what they should be"
        in project.tool("test", "--device", "cpu", status=1).stderr
    )


def test_a_function_is_its_own_reference_with_its_state(project):
    weights = 'python = "kernels.py:Stateful.assign"\nweights = "state: mut fp32[64]"\n'
    bound = VECTOR.replace('[64]"', '[64], total: mut fp32[64]"', 1)
    bound += 'state = { "kernels.py:TOTALS" = "total" }'
    declare(project, one_factory=VECTOR, assign=VECTOR + weights, total_in_a_dict=bound)
    passed = passed_entry_points(run_test(project, "--strict"))
    assert passed == ["state_assign", "state_one_factory", "state_total_in_a_dict"]


def test_a_tensor_that_outlives_the_call_warns_and_fails_its_test(project):
    declare(project, total_in_a_dict=VECTOR, total_in_a_cache=VECTOR, cached_buffer=VECTOR)
    lines = (project.folder / "kernels.py").read_text().splitlines()
    warnings = project.tool("build").stderr
    for function, variable, line in (
        ("total_in_a_dict", "TOTALS", "TOTALS[x.device] = torch.zeros_like(x)"),
        ("total_in_a_cache", "running_total", "return torch.zeros(64, device=device)"),
        ("cached_buffer", "scratch", "return torch.empty(size, device=device)"),
    ):
        number = [text.strip() for text in lines].index(line) + 1
        assert re.search(rf"kernels.py:{number}:\d+: warning: function `{function}`", warnings)
        assert f'state = {{ "kernels.py:{variable}" = ' in warnings
        assert f'scratch = ["kernels.py:{variable}"]' in warnings
    result = project.tool("test", "--device", DEVICE, "--quick", status=1)
    failed = re.findall(r"(state_\w+).*: in the second of two calls in a row", result.stderr)
    assert set(failed) == {"state_total_in_a_dict", "state_total_in_a_cache"}
    assert [line.split()[0] for line in result.stdout.splitlines() if "cached_buffer" in line] == [
        "ok"
    ]


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ('state = { "TOTALS" = "x" }', "does not name a Python variable"),
        ('state = { "kernels.py:TOTALS" = "x" }', "`x` cannot hold state"),
        ('state = { "kernels.py:TOTALS" = "totl" }', "did you mean `total`?"),
        ('state = { "self.a" = "total", "self.b" = "total" }', "`total` is bound twice"),
        ('state = { "self.total" = "total" }', "the function is no nn.Module"),
        ('state = { "kernels.py:TOTAL" = "total" }', "did you mean `TOTALS`?"),
        ('state = { "kernels.py:GAIN" = "total" }', "cannot put a tensor in `kernels.py:GAIN`"),
        ('scratch = ["kernel.py:TOTALS"]', "kernels.py"),
    ],
)
def test_mistakes_in_state_and_scratch(project, rest, words):
    table = 'signature = "x: fp32[64], total: mut fp32[64]"\nreturns = "y: fp32[64]"\n'
    message = declare(project, total_in_a_dict=table + rest).error(2)
    assert words in message
    assert "precast.toml:8:" in message
