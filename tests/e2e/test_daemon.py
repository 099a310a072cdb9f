"""`precast daemon`: warm workers that are private, never stale, and never needed."""

import json
import os
import shutil
import signal
import socket
import stat
import sys
from pathlib import Path

import pytest

from harness.processes import finish, is_running, once, processes_using, start_tool, wait_until
from harness.project import IMPORTS, PYTHON, SCALE, SCALE_TABLE, Project

# Each import says which worker it is in: the root of a worker's chain leads its process group.
TELLTALE = "import os\nprint('worker', os.getpgrp())\n"


@pytest.fixture
def served(cold_project, tmp_path):
    """A project whose daemon is its own. The folder's path is too long for a socket's address."""
    scratch = tmp_path / ("long" * 30)
    scratch.mkdir()
    cold_project.env |= {"XDG_RUNTIME_DIR": "", "TMPDIR": scratch}
    yield cold_project.declare()
    cold_project.tool("daemon", "stop")
    wait_until(lambda: not processes_using(scratch))
    assert [path for path in scratch.rglob("*") if "daemon" not in path.name] == []


def connect(status):
    path = Path(status["socket"])
    folder = os.open(path.parent, os.O_PATH)
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(60)
    client.connect(f"/proc/self/fd/{folder}/{path.name}")
    os.close(folder)
    return client


def frame(body):
    return len(body).to_bytes(4, "little") + body


def last_words(client):
    with client, client.makefile("rb") as stream:
        return json.loads(stream.read()[4:])


def generate(project, *arguments):
    return project.tool("build", "--sources-only", "-j1", "-v", *arguments).stderr


def workers_in(report):
    return {line.split()[1] for line in report.splitlines() if line.startswith("worker ")}


def test_there_is_one_for_each_interpreter_and_it_is_private(served):
    served.tool("daemon", "status", status=1)
    starts = [start_tool(served, "daemon", "start", "--json") for _ in range(4)]
    reports = [json.loads(finish(start)[0]) for start in starts]
    assert len({report["pid"] for report in reports}) == 1
    assert sorted(report["was_running"] for report in reports) == [False, True, True, True]
    path = Path(reports[0]["socket"])
    assert [stat.S_IMODE(p.stat().st_mode) for p in (path, path.parent)] == [0o600, 0o700]
    served.tool("daemon", "status", status=1, env={"PRECAST_PYTHON": "/bin/true"})
    assert served.json("daemon", "stop")["was_running"]
    assert not path.exists()


def test_a_folder_that_others_can_enter_is_not_used(served):
    folder = Path(served.json("daemon", "start")["socket"]).parent
    folder.chmod(0o755)
    assert "only you can enter" in served.tool("daemon", "start", status=3).stderr
    assert "going on without the daemon" in generate(served)
    folder.chmod(0o700)
    assert served.json("daemon", "status")["jobs"] == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_gets_no_answer_even_through_open_permissions(served):
    path = Path(served.json("daemon", "start")["socket"])
    path.chmod(0o666)
    ask = """
import os, socket, sys
handle = os.open(sys.argv[1], os.O_PATH)
os.seteuid(int(sys.argv[2]))
client = socket.socket(socket.AF_UNIX)
client.connect(f"/proc/self/fd/{handle}")
try:
    client.sendall(b'\\x0f\\0\\0\\0{"do":"status"}')
    print(b"pid" in client.recv(4096))
except ConnectionError:
    print(False)
"""
    answers = [served.run(sys.executable, "-c", ask, path, user).stdout for user in (0, 65534)]
    assert answers == ["True\n", "False\n"]


def test_what_a_dead_one_leaves_is_cleared(served):
    first = served.json("daemon", "start")
    path = Path(first["socket"])
    generate(served)
    os.kill(first["pid"], signal.SIGKILL)
    wait_until(lambda: not processes_using(served.env["TMPDIR"]))
    assert path.exists()
    served.declare(kernels=SCALE + "\n# edited")
    assert "warning" not in generate(served)
    assert not path.exists()

    path.symlink_to("nowhere")
    assert not served.json("daemon", "start")["was_running"]
    served.tool("daemon", "stop")
    path.parent.rmdir()
    path.parent.symlink_to("nowhere")
    last = served.json("daemon", "start")
    os.kill(last["pid"], signal.SIGTERM)
    wait_until(lambda: not is_running(last["pid"]))
    assert not path.exists()


def test_an_edit_is_compiled_by_the_same_worker_and_gives_the_same_bytes(served, tmp_path):
    served.declare(kernels=TELLTALE + "from helpers import scale")
    served.tool("daemon", "start")
    workers, outputs = set(), []
    for factor in (1, 2):
        served.write("helpers.py", IMPORTS + SCALE.replace("alpha *", f"{factor} * alpha *"))
        workers |= workers_in(generate(served))
        outputs.append(served.outputs())
    assert len(workers) == 1
    assert outputs[0] != outputs[1]

    served.env["PRECAST_CACHE_DIR"] = tmp_path / "another"
    shutil.rmtree(served.out)
    assert workers_in(generate(served, "--no-daemon")).isdisjoint(workers)
    assert served.outputs() == outputs[1]


@pytest.mark.extended
def test_an_upgraded_triton_is_never_served_stale(served, tmp_path):
    triton = served.run(PYTHON, "-c", "import triton; print(triton.__path__[0])").stdout.strip()
    shutil.copytree(triton, tmp_path / "site/triton", copy_function=os.symlink)
    served.env["PYTHONPATH"] = tmp_path / "site"
    served.declare(kernels="print('release', triton.__version__)" + SCALE)
    served.tool("daemon", "start")
    assert "release 99" not in generate(served)
    package = tmp_path / "site/triton/__init__.py"
    upgraded = package.read_text() + "\n__version__ = '99'\n"
    package.unlink()
    package.write_text(upgraded)
    assert "release 99" in generate(served)
    assert served.json("daemon", "status")["jobs"] == 8

    # A worker that began just after a change is replaced anyway, so begin one that is not.
    served.declare(kernels=TELLTALE + SCALE)
    workers = workers_in(generate(served))
    served.declare(kernels=TELLTALE + "# edited" + SCALE)
    assert workers_in(generate(served)) == workers
    ptxas = tmp_path / "site/triton/backends/nvidia/bin/ptxas"
    script = f'#!/bin/sh\n[ "$1" = --version ] && echo release 12.6 || exec {ptxas.readlink()} "$@"'
    ptxas.unlink()
    ptxas.write_text(script)
    ptxas.chmod(0o755)
    report = served.json("build", "--sources-only", "-j1")
    assert "ptxas 12.6" in report["configuration"]["generators"]


def test_it_traces_functions_and_answers_for_templates(served):
    table = """
        [function.twice]
        python = "kernels.py:twice"
        signature = "x: fp32[16]"
        returns = "y: fp32[16]"
        fuse = true
        """
    served.declare(table, TELLTALE + "import torch\ndef twice(x):\n    return x + x\n")
    served.tool("daemon", "start")
    report = generate(served)
    assert "warning" not in report
    assert served.json("daemon", "status")["jobs"] >= 3
    assert all(map(is_running, workers_in(report)))


def test_bad_frames_are_refused_and_half_a_frame_delays_nobody(served):
    status = served.json("daemon", "start")
    half, silent = connect(status), connect(status)
    half.sendall(frame(b'{"do": "status"}')[:9])
    for bytes_sent, complaint in [
        (b"\xff\xff\xff\x7f", "larger than 256 MiB"),
        (frame(b"[1, 2"), "not a JSON object"),
        (frame(b'{"do": 5}'), "does not understand"),
        (frame(b'{"do": "dance"}'), "does not expect"),
    ]:
        client = connect(status)
        client.sendall(bytes_sent)
        assert complaint in last_words(client)["trouble"]
    half.setblocking(False)
    with pytest.raises(BlockingIOError):  # so those answers came while it was still waited for
        half.recv(1)
    half.settimeout(60)

    served.declare(kernels="raise ValueError('x' * (257 << 20))")
    assert "larger than 256 MiB" in served.error(1)
    assert "warning" not in generate(served.declare())
    for client in (half, silent):
        assert "nothing more for 5 seconds" in last_words(client)["trouble"]


def test_it_keeps_few_workers_and_leaves_when_idle(served):
    status = served.json("daemon", "start", "--workers", "1")
    kept = set()
    for name in ("one", "two"):
        other = Project(served.folder / name, None).declare(kernels=f"{TELLTALE}{SCALE}# {name}")
        other.env = served.env
        kept |= workers_in(generate(other))
    assert served.json("daemon", "status")["warm_workers"] == 1
    assert sorted(map(is_running, kept)) == [False, True]
    served.tool("daemon", "stop")
    assert not any(map(is_running, kept))

    status = served.json("daemon", "start", "--idle-timeout", "0.5")
    wait_until(lambda: not is_running(status["pid"]))
    assert not Path(status["socket"]).exists()


def test_a_killed_command_takes_its_job_along_and_holds_up_no_other(served):
    served.tool("daemon", "start")
    served.write("stall.py", once("time.sleep(600)"))
    served.write(
        "stall.toml", (served.folder / "precast.toml").read_text().replace("kernels", "stall")
    )
    stalled, mark = start_tool(served, "-C", "stall.toml", "build"), served.folder / "../mark"
    wait_until(mark.is_symlink)
    assert "warning" not in generate(served)
    stalled.kill()
    finish(stalled, -signal.SIGKILL)
    wait_until(lambda: not is_running(os.readlink(mark)))
    assert served.json("daemon", "status")["commands"] == 0


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_a_command_goes_on_when_the_daemon_fails_under_it(served, ending):
    daemon = served.json("daemon", "start")["pid"]
    report = generate(served.declare(SCALE_TABLE, once(f"os.kill({daemon}, {ending:d})") + SCALE))
    assert "going on without the daemon" in report
    assert "2 compiled" in report
