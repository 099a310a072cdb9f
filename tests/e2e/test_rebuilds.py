"""The cache and the output folder: what is compiled again, and what never is."""

import os
import shutil
import subprocess
import sys

import pytest

from harness import ROOT
from harness.project import IMPORTS, PYTHON, SCALE, SCALE_TABLE, VECTOR_TABLE, Project, run

HELPER = IMPORTS + "@triton.jit\ndef bump(value):\n    return value + {}\n"
USER = """
from helpers import bump
@triton.jit
def k(x):
    tl.store(x, bump(tl.load(x)))
"""
TABLE = '[kernel.k]\ntriton = "kernels.py:k"\nsignature = "x: *i32:any"\ngrid = 1\n'


def digests(project, **keywords):
    return [variant["steps"][0]["sha256"] for variant in project.variants(**keywords)]


def logging_wrapper(project, name, program):
    path = project.write(
        name, f'#!/bin/sh\necho {name} >> "{project.folder}/log"\nexec {program} "$@"\n'
    )
    path.chmod(0o755)
    return path


def test_with_nothing_changed_no_python_and_no_compiler_start(cold_project):
    project = cold_project.declare()
    project.env["PRECAST_PYTHON"] = logging_wrapper(project, "python", PYTHON)
    project.env["CXX"] = logging_wrapper(project, "compiler", "c++")
    log, library = project.folder / "log", project.out / "lib/libops.so"
    assert project.json("build")["compiled"] == 2
    assert set(log.read_text().split()) == {"python", "compiler"}
    log.unlink()
    outputs, written = project.outputs(), library.stat().st_mtime_ns

    assert project.json("build")["was_current"]
    os.utime(project.folder / "kernels.py")
    assert project.json("build")["was_current"]
    project.write("precast.toml", (project.folder / "precast.toml").read_text() + "# a remark\n")
    assert project.json("build")["cached"] == 2
    assert library.stat().st_mtime_ns == written

    library.write_bytes(b"damaged")
    (project.out / "include/ops.h").unlink()
    project.tool("build")
    assert project.outputs() == outputs
    assert not log.exists()


@pytest.mark.parametrize(
    "compiler", ["g++", pytest.param("clang++", marks=pytest.mark.extended(needs=["clang++"]))]
)
def test_an_edit_to_a_kernels_body_reuses_the_host_code(tmp_path, compiler):
    wrapper, log = tmp_path / "compiler", tmp_path / "log"
    wrapper.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {compiler} "$@"\n')
    wrapper.chmod(0o755)
    env = {"CXX": wrapper, "CXXFLAGS": "-g -Wall -Werror"}
    edited, fresh = (Project(tmp_path / name, tmp_path / f"{name}.cache") for name in "ab")
    edited.declare(VECTOR_TABLE).tool("build", env=env)
    assert "ops.cpp" in log.read_text()
    log.unlink()

    body = SCALE.replace("alpha *", "alpha +")
    edited.declare(VECTOR_TABLE, body).tool("build", env=env)
    assert "ops.cpp" not in log.read_text()
    fresh.declare(VECTOR_TABLE, body).tool("build", env=env)
    assert edited.outputs() == fresh.outputs()
    fresh.tool("build", "--sources-only")
    images = [path.read_bytes() for path in fresh.out.rglob("*.cubin")]
    assert [image in edited.outputs()["lib/libops.so"] for image in images] == [True, True]


def test_workers_that_start_early_report_their_inputs_too(cold_project):
    telltale = "import os\nopen(f'worker-{os.getpgrp()}', 'w').close()\n"
    table = TABLE + "specialize = [{ BY = [1, 2, 3] }]"
    project = cold_project.declare(table, telltale + USER.replace("k(x)", "k(x, BY: tl.constexpr)"))
    for factor in (1, 2):
        project.write("helpers.py", HELPER.format(factor))
        assert project.json("build", "--sources-only", env={"PRECAST_JOBS": 3})["cached"] == 0
        assert len(list(project.folder.glob("worker-*"))) == 3 * factor
    project.write("precast.toml", (project.folder / "precast.toml").read_text() + "# a remark\n")
    assert project.json("build", "--sources-only")["compiled"] == 0


def test_cold_builds_in_two_folders_give_the_same_bytes(tmp_path):
    projects = [Project(tmp_path / name, tmp_path / f"{name}.cache") for name in ("a", "é b/c")]
    for jobs, project in enumerate(projects, 1):
        project.declare(targets=["sm_80", "sm_100a", "compute_80"]).tool("build", "-j", jobs)
    assert projects[0].outputs() == projects[1].outputs()
    assert sorted(projects[0].outputs()) == ["include/ops.h", "lib/libops.a", "lib/libops.so"]


@pytest.mark.extended
@pytest.mark.skipif(
    subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode != 0,
    reason="address randomisation cannot be switched off here",
)
def test_ptxas_for_blackwell_gives_the_same_bytes_each_time(tmp_path):
    """By default, ptxas picks one of two register assignments for this kernel at random."""
    table = """
        [kernel.matmul]
        triton = "kernels.py:matmul"
        signature = "a: *fp16, b: *fp16, c: *fp16, M: i32, N: i32:16, K: i32:16"
        constants = { BM = 128, BN = 128, BK = 64 }
        num_warps = 8
        grid = 1
    """
    triton = run(PYTHON, "-c", "import triton; print(triton.__path__[0])").stdout.strip()
    found = set()
    for length in (1, 25, 50, 75, 100):
        folder = tmp_path / ("x" * length)
        project = Project(folder / "project", folder / "cache")
        project.declare(table, (ROOT / "examples/llm/kernels.py").read_text(), ["sm_100a"])
        (folder / "triton").symlink_to(triton)
        found.add(tuple(digests(project, env={"TMPDIR": folder, "PYTHONPATH": folder})))
    assert len(found) == 1


def test_an_edit_to_an_import_recompiles_only_what_uses_it(cold_project):
    project = cold_project.declare(TABLE + SCALE_TABLE.replace("kernels.py", "other.py"), USER)
    project.write("other.py", IMPORTS + SCALE)
    helper = project.write("helpers.py", HELPER.format(1))
    assert project.json("build")["compiled"] == 3
    before = project.outputs()

    # The same size and time, with bytecode beside it: Python itself would not notice.
    times = helper.stat()
    project.run(sys.executable, "-m", "compileall", "-q", helper)
    project.write("helpers.py", HELPER.format(2))
    os.utime(helper, ns=(times.st_atime_ns, times.st_mtime_ns))
    report = project.json("build")
    assert (report["compiled"], report["cached"]) == (1, 2)
    assert project.outputs() != before

    project.write("helpers.py", HELPER.format(1))
    assert project.json("build")["compiled"] == 0
    assert project.outputs() == before


def test_data_files_and_modules_that_appear_are_inputs(cold_project):
    project = cold_project.declare(TABLE + '[python]\npath = ["first", "second"]\n', USER)
    project.write("first/README", "")
    project.write("second/amount.txt", "1")
    reader = """
import pathlib
try:
    from tuning import AMOUNT
except ImportError:
    AMOUNT = int((pathlib.Path(__file__).parent / "amount.txt").read_text())
AMOUNT = tl.constexpr(AMOUNT)
"""
    project.write("second/helpers.py", IMPORTS + reader + HELPER.format("AMOUNT"))
    seen = digests(project)
    for name, text in [
        ("second/amount.txt", "2"),
        ("second/tuning.py", "AMOUNT = 3"),
        ("first/helpers.py", HELPER.format(4)),
    ]:
        project.write(name, text)
        seen += digests(project)
    assert len(set(seen)) == 4


def test_variables_reach_a_kernel_only_through_the_manifest(cold_project):
    reader = 'import os\nAMOUNT = tl.constexpr(int(os.environ.get("FLA_AMOUNT", 1)))\n'
    project = cold_project.declare(TABLE, USER)
    project.write("helpers.py", IMPORTS + reader + HELPER.format("AMOUNT"))
    hostile = {"FLA_AMOUNT": 2, "TRITON_OVERRIDE_ARCH": "sm80", "TRITON_INTERPRET": 1}
    unset = digests(project, env=hostile)
    assert digests(project.declare(TABLE + '[python]\nenv = { FLA_AMOUNT = "1" }', USER)) == unset
    assert digests(project.declare(TABLE + "[python]\nenv = { FLA_AMOUNT = 2 }", USER)) != unset


def test_a_copy_of_a_project_compiles_nothing_until_its_own_files_differ(cold_project, tmp_path):
    cold_project.declare(TABLE + '[python]\npath = ["../common"]\n', USER)
    cold_project.write("../common/helpers.py", HELPER.format(1))
    original = digests(cold_project)
    for name in ("project", "common"):
        shutil.copytree(tmp_path / name, tmp_path / "copy" / name)
    copy = Project(tmp_path / "copy/project", tmp_path / "cache")
    assert copy.json("build", "--sources-only")["compiled"] == 0
    copy.write("../common/helpers.py", HELPER.format(2))
    assert digests(copy) != original


def test_another_ptxas_or_triton_is_a_miss(cold_project):
    locate = "import triton; print(triton.__path__[0])"
    triton = cold_project.run(PYTHON, "-c", locate).stdout.strip()
    # Links to Triton's files, of which one can then be replaced.
    shutil.copytree(triton, cold_project.folder / "site/triton", copy_function=os.symlink)
    project = cold_project.declare(SCALE_TABLE + '[python]\npath = ["site"]\n', targets=["sm_80"])
    assert project.json("build", "--sources-only")["compiled"] == 2
    assert project.json("build", "--sources-only")["compiled"] == 0
    for name in ("backends/nvidia/bin/ptxas", "language/standard.py"):
        path = project.folder / "site/triton" / name
        content = path.read_bytes()
        path.unlink()
        path.write_bytes(content + b"\n")
        path.chmod(0o755)
        assert project.json("build", "--sources-only")["compiled"] == 2, name


def test_a_file_edited_during_the_build_does_not_count_as_built(cold_project):
    editor = f"""
import pathlib
if not pathlib.Path("edited").exists():
    pathlib.Path("edited").touch()
    pathlib.Path("helpers.py").write_text({HELPER.format(2)!r})
"""
    project = cold_project.declare(TABLE, USER + editor)
    project.write("helpers.py", HELPER.format(1))
    project.tool("build", "-j1")
    stale = project.outputs()
    assert project.json("build")["compiled"] == 1
    assert project.outputs() != stale


def test_a_damaged_or_unwritable_cache_only_costs_time(cold_project, tmp_path):
    project = cold_project.declare()
    expected = digests(project)
    for entry in (tmp_path / "cache").glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:-1])
    assert digests(project) == expected
    blocked = {"PRECAST_CACHE_DIR": project.folder / "kernels.py/cache"}
    assert "the cache is not being kept" in project.tool("build", env=blocked).stderr


def test_changed_flags_or_targets_are_built_and_stale_files_go(project):
    project.declare().tool("build")
    plain = project.outputs()
    project.tool("build", env={"CXXFLAGS": "-g -flto"})
    assert project.outputs()["lib/libops.a"] != plain["lib/libops.a"]
    assert project.outputs()["lib/libops.a"].count(b"\x7fELF") > 1  # the kernels are still in it
    project.tool("build", "--sources-only", "--target", "sm_80")
    project.tool("build")
    assert project.outputs() == plain
