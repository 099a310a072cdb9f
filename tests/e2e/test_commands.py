"""`init`, `doctor`, `inspect`, and what a terminal sees."""

import os
import pty
import subprocess

from harness import TOOL


def test_init_writes_a_project_that_builds_and_overwrites_nothing(project):
    project.tool("init", "new")
    text = project.tool("-C", "new", "inspect", "--target", "sm_80").stdout
    assert "ops_scale(x: *const fp32, y: *fp32, alpha: fp32, n: i32)" in text
    assert "aligned(x, 16) and aligned(y, 16) and n % 16 == 0" in text

    mine = project.write("kernels.py", "mine")
    assert "this would overwrite kernels.py" in project.tool("init", status=2).stderr
    assert mine.read_text() == "mine"
    assert not (project.folder / "precast.toml").exists()


def test_doctor_reports_each_part(project):
    report = project.json("doctor")
    present = {check["name"] for check in report["checks"] if check["is_present"]}
    assert report["ok"]
    assert {"python", "triton", "ptxas", "compiler", "cache"} <= present


def on_a_terminal(project, **variables):
    ours, theirs = pty.openpty()
    env = {**os.environ, **project.env, "TERM": "xterm", "NO_COLOR": "", **variables}
    with subprocess.Popen([TOOL, "build"], cwd=project.folder, env=env, stderr=theirs):
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:  # how a terminal says that its other end has closed
            os.close(ours)
    return shown.decode()


def test_progress_and_colour_are_for_terminals_alone(cold_project):
    project = cold_project.declare()
    assert "\r[2/2] compiling scale for sm_90a" in on_a_terminal(project)
    piped = project.tool("build", "--target", "sm_80")
    assert piped.stderr == "built ops in build: 2 variants (2 compiled, 0 from the cache)\n"
    assert piped.stdout == ""

    project.write("precast.toml", "nonsense = 1")
    assert "\x1b[1;31merror:" in on_a_terminal(project)
    assert "\x1b" not in on_a_terminal(project, NO_COLOR="1")
