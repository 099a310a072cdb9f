"""[backend] tables, and `check --all` and `build --all` over a folder of projects."""

import json
from xml.etree import ElementTree as ET

import pytest

from harness.project import SCALE, Project, needs_nvcc

TABLE = """
[library]
name = "ops"
targets = ["sm_90a"]

[backend.scoring]
script = "build.sh"
output = "libscoring.so"
sources = ["src/*.cu"]
"""
SOURCE = """
    __global__ void score(float* x) { x[threadIdx.x] += 1; }
    extern "C" int scoring_abi_version() { return 3; }
    extern "C" void scoring_run(float* x) { score<<<1, 32>>>(x); }
"""


def declare(project, keys="", script="exit 0"):
    project.write("precast.toml", TABLE + keys)
    project.write("src/score.cu", SOURCE)
    project.write("build.sh", f"#!/bin/sh\n{script}\n").chmod(0o755)
    return project


@pytest.fixture(scope="module")
def compiled(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("backend"), cache)
    nvcc = 'nvcc -shared -Xcompiler -fPIC -arch=sm_$2 src/score.cu -o "$1/libscoring.so"'
    declare(project, 'symbols = ["scoring_run"]\nabi_version = 3\n', nvcc).tool("build")
    return project.out / "lib/libscoring.so"


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        (
            'targets = ["sm_80", "sm_90a"]\nmin_capability = 8.9',
            "sm_80 is below its `min_capability`",
        ),
        ('status = "validated"\ntolerance = 1e-3', "it is `validated`, but has no `test`"),
        ('status = "validated"\ntest = "build.sh"', "has no `tolerance`"),
        ('test = "test.sh"', "there is no file test.sh"),
        ('targets = ["sm_80"]\ndefault_target = "sm_89"', "not among its `targets`"),
    ],
)
def test_check_validates_a_back_ends_keys(project, keys, complaint):
    declare(project).tool("check")
    said = declare(project, keys).tool("check", status=1).stderr
    assert complaint in said
    assert "precast.toml:" in said


def test_check_validates_a_back_ends_files(project):
    declare(project)
    (project.folder / "build.sh").chmod(0o644)
    (project.folder / "src/score.cu").rename(project.folder / "stray.cu")
    said = project.tool("check", status=1).stderr
    for complaint in (
        "is not executable",
        "no file matches `src/*.cu`",
        "stray.cu is in no back end",
    ):
        assert complaint in said


@pytest.mark.parametrize(
    ("keys", "script", "complaint"),
    [
        ("", 'echo "given $2"; exit 7', "given 90"),
        ("timeout = 0.2", "sleep 60", "stopped after 0.2 seconds"),
        ("", 'touch "$1/other.so"', "it left other.so"),
        ("", 'echo text > "$1/libscoring.so"', "cannot read libscoring.so"),
        ("", 'cc -shared -x c /dev/null -o "$1/libscoring.so"', "no GPU code at all"),
    ],
)
def test_a_script_must_leave_its_library_in_time(project, keys, script, complaint):
    assert complaint in declare(project, keys, script).error(1)
    assert not (project.out / "lib").exists()


@needs_nvcc
@pytest.mark.xdist_group("nvcc back end")
def test_the_librarys_targets_symbols_and_version_are_checked(project, compiled):
    keys = 'targets = ["sm_90a", "sm_80"]\nsymbols = ["scoring_run", "score"]\nabi_version = 4\n'
    said = declare(project, keys, f'cp {compiled} "$1"').error(1)
    for complaint in ("no code for sm_80", "does not export `score`", "ABI version 3, not 4"):
        assert complaint in said
    assert "export `scoring_run`" not in said
    assert "code for sm_90a" not in said


def test_one_failure_hides_no_other(project, cache):
    def below(name):
        return Project(project.folder / name, cache)

    below("a/broken").declare(kernels=SCALE.replace("alpha *", "beta *"))
    below("b").write("precast.toml", "[libary]")
    declare(below("c"), script="echo '<&\x1b>'; exit 1")
    below("d/good").declare()
    below(".hidden").write("precast.toml", "not for --all")

    table = project.tool("build", "--all", "--junit", "report.xml", status=2).stdout
    assert [line.split()[:2] for line in table.splitlines()] == [
        ["FAILED", "a/broken/precast.toml"],
        ["FAILED", "b/precast.toml"],
        ["FAILED", "c/precast.toml"],
        ["ok", "d/good/precast.toml"],
    ]
    assert (project.folder / "d/good/build/lib/libops.so").exists()
    suite = ET.parse(project.folder / "report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "3")
    assert "<&?>" in suite.findall("testcase/failure")[2].text

    results = json.loads(project.tool("build", "--all", "--json", status=2).stdout)["results"]
    assert [result["ok"] for result in results] == [False, False, False, True]
    checked = project.tool(
        "check", "--all", "--json", status=2, env={"PRECAST_PYTHON": "/no/python"}
    )
    failed = [result for result in json.loads(checked.stdout)["results"] if not result["ok"]]
    assert [result["manifest"] for result in failed] == ["b/precast.toml"]


@pytest.mark.parametrize(
    ("ends_with", "status", "word"), [(0, 0, "ok"), (77, 0, "skipped"), (4, 1, "FAILED")]
)
@needs_nvcc
@pytest.mark.xdist_group("nvcc back end")
def test_a_backends_own_test_is_run(project, compiled, ends_with, status, word):
    keys = 'test = "test.sh"\ntolerance = 0.5\n'
    declare(project, keys, f'cp {compiled} "$1"')
    script = f'#!/bin/sh\nls "$1" >seen; echo "$2 $PRECAST_DEVICE" >>seen; exit {ends_with}\n'
    project.write("test.sh", script).chmod(0o755)
    assert project.tool("test", "--device", "cpu", status=status).stdout.startswith(word)
    assert (project.folder / "seen").read_text().split() == ["libscoring.so", "0.5", "cpu"]
