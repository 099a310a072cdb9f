"""After each fault, the outputs are wholly old or wholly new, and the next run succeeds."""

import contextlib
import os
import random
import shutil
import signal
from pathlib import Path

import pytest

from harness import TOOL
from harness.processes import (
    can_mount,
    finish,
    is_running,
    once,
    processes_using,
    start_tool,
    wait_until,
)
from harness.project import SCALE, SCALE_TABLE, Project, run

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("faults")]
SEED = int(os.environ.get("PRECAST_TEST_SEED", "2026"))
OUTPUTS = {"build": ("build/include", "build/lib"), "vendor": ("vendor", "precast.lock")}


class Change:
    """A project that has old outputs and new sources. Every one of its outputs differs."""

    def __init__(self, root):
        self.root, self.scratch, self.cache = root, root / "scratch", root / "cache"
        self.project = Project(root / "project", self.cache)
        self.project.env["TMPDIR"] = self.scratch
        self.scratch.mkdir()
        self.injector = root / "injector.so"
        source = Path(__file__).with_name("fault_injector.c")
        run("cc", "-shared", "-fPIC", source, "-o", self.injector, "-ldl")

        self.project.declare(targets=["sm_80"])
        for command in OUTPUTS:
            self.make(command)
        shutil.copytree(self.cache, root / "cold")
        self.project.declare(
            SCALE_TABLE.replace("l.scale", "l.renamed"), SCALE.replace("a *", "a +")
        )
        shutil.copytree(self.project.folder, root / "before")
        self.new = {command: self.make(command) for command in OUTPUTS}
        self.names = self.list_names()
        shutil.copytree(self.cache, root / "warm")
        self.is_warm = True

    def make(self, command):
        self.project.tool(command, "-j1")
        return self.read(command)

    def read(self, command):
        """Returns the outputs as a program sees them, following any links."""
        tops = [self.project.folder / name for name in OUTPUTS[command]]
        paths = [path for top in tops for path in (top.rglob("*") if top.is_dir() else [top])]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def list_names(self):
        return {path.name for path in self.project.folder.iterdir()}

    def restore(self, start="warm"):
        """Resets the project, with a cold or a warm cache. A "first" start has no outputs."""
        shutil.rmtree(self.project.folder)
        left_out = shutil.ignore_patterns("build", *OUTPUTS["vendor"]) if start == "first" else None
        shutil.copytree(self.root / "before", self.project.folder, ignore=left_out)
        if start == "cold" or not self.is_warm:
            shutil.rmtree(self.cache)
            shutil.copytree(self.root / ("cold" if start == "cold" else "warm"), self.cache)
        self.is_warm = start != "cold"
        self.old = {command: self.read(command) for command in OUTPUTS}

    def inject(self, command, fault, at=0):
        variables = {"LD_PRELOAD": self.injector, "FAULT": fault, "FAULT_AT": at}
        tool = start_tool(self.project, command, "-j1", env=variables)
        return (*tool.communicate(), tool.returncode)

    def points(self, command, start):
        self.restore(start)
        return range(1, int(self.inject(command, "count")[0]) + 1)

    def judge(self, command):
        """Returns which outputs the fault left, and checks that the next run cleans up."""
        left = self.read(command)
        assert left in (self.old[command], self.new[command])
        wait_until(lambda: not any(self.scratch.iterdir()) and not processes_using(self.scratch))
        assert self.make(command) == self.new[command]
        assert self.list_names() <= self.names
        assert not any(path.is_symlink() for path in self.project.folder.rglob("*"))
        assert all(path.suffix == ".record" for path in self.project.out.glob(".precast/*"))
        assert [*self.scratch.iterdir(), *self.cache.glob("drafts/*")] == []
        return "old" if left == self.old[command] else "new"


@pytest.fixture(scope="module")
def change(tmp_path_factory):
    return Change(tmp_path_factory.mktemp("change"))


@pytest.mark.parametrize(
    ("command", "start", "count"),
    [
        ("build", "warm", 42),
        ("build", "first", 42),
        ("build", "cold", 6),
        ("vendor", "warm", 62),
        ("vendor", "first", 44),
        ("vendor", "cold", 4),
    ],
)
def test_kills_at_200_seeded_points(change, command, start, count):
    """With a cold cache the kills hit workers and compilers. With a warm one they hit writes."""
    seen = set()
    for point in random.Random(SEED).sample(change.points(command, start), count):
        change.restore(start)
        assert change.inject(command, "kill", point)[-1] == -signal.SIGKILL, point
        seen.add(change.judge(command))
    assert seen == {"old", "new"} or start == "cold"


@pytest.mark.parametrize(
    ("command", "start", "count"),
    [("build", "warm", 15), ("vendor", "warm", 15), ("build", "cold", 2)],
)
def test_a_disk_that_fills_at_seeded_points(change, command, start, count):
    statuses = set()
    for point in random.Random(SEED).sample(change.points(command, start), count):
        change.restore(start)
        _, errors, status = change.inject(command, "full", point)
        outcome = change.judge(command)
        assert outcome == "new" if status == 0 else "No space left on device" in errors, errors
        statuses.add(status)
    assert statuses - {0} == {3}


@pytest.mark.skipif(not can_mount(), reason="mounting a small file system takes root")
@pytest.mark.parametrize("command", OUTPUTS)
def test_a_disk_that_is_really_full(change, command):
    change.restore()
    steps = """
        mount -t tmpfs -o size=1m none "$1" && cp -r "$2/." "$1" && cd "$1" || exit
        cat /dev/zero >filler; truncate -s -20k filler
        "$3" "$4"; echo $?; rm filler; diff -r . "$2" && "$3" "$4" && cp -r . "$5"
    """
    places = (change.project.folder, change.root / "before", TOOL, command, change.root / command)
    result = change.project.run("unshare", "--mount", "sh", "-c", steps, "sh", *places)
    assert result.stdout == "3\n"
    assert "No space left on device" in result.stderr
    for path, data in change.new[command].items():
        assert (places[-1] / path.relative_to(places[0])).read_bytes() == data


@pytest.mark.parametrize("command", OUTPUTS)
def test_a_file_system_that_cannot_exchange_names(change, command):
    change.restore()
    assert change.inject(command, "plain")[-1] == 0
    assert change.judge(command) == "new"


@pytest.mark.parametrize("round_number", range(4))
def test_damaged_and_cut_cache_entries(change, round_number):
    change.restore()
    change.is_warm = False
    chance = random.Random(SEED + round_number)
    for entry in sorted(change.cache.glob("??/*"))[round_number % 2 :: 2]:
        data = bytearray(entry.read_bytes())
        place = chance.randrange(len(data))
        data[place:] = b"" if round_number < 2 else bytes([data[place] ^ 1]) + data[place + 1 :]
        entry.write_bytes(data)
    (change.cache / "statistics").write_text('{"hits": "many"')
    for command in OUTPUTS:
        assert change.make(command) == change.new[command]


def test_eight_builds_on_one_cache_while_it_is_evicted_from(change):
    change.restore("cold")
    folders = [change.root / f"out{number}" for number in range(8)]
    builds = [start_tool(change.project, "build", "-j1", "--out", folder) for folder in folders]
    while any(build.poll() is None for build in builds):
        change.project.tool("cache", "evict", "--max-size", "150k")
    assert not any("warning" in finish(build)[1] for build in builds)
    for path, data in change.new["build"].items():
        name = path.relative_to(change.project.out)
        assert {(folder / name).read_bytes() for folder in folders} == {data}
    assert change.judge("build") == "old"


def test_two_builds_into_one_folder(change):
    change.restore()
    old = Project(change.root / "old", change.cache).declare(targets=["sm_80"])
    old.env = change.project.env
    for _ in range(10):
        shutil.rmtree(change.project.out)
        pair = [start_tool(p, "build", "--out", change.project.out) for p in (old, change.project)]
        for build in pair:
            finish(build)
        assert change.read("build") in (change.old["build"], change.new["build"])
    assert change.make("build") == change.new["build"]


@contextlib.contextmanager
def misbehaving_once(change, deed):
    change.restore()
    source, mark = change.project.folder / "kernels.py", change.root / "mark"
    mark.unlink(missing_ok=True)
    text = source.read_text()
    source.write_text(once(deed) + text)
    yield mark
    wait_until(lambda: not is_running(os.readlink(mark)))
    source.write_text(text)


@pytest.mark.parametrize(
    ("deed", "complaint"),
    [
        ("os.abort()", "Python was killed by SIGABRT"),
        ("os.killpg(0, 9)", "the Python worker died"),
        ("time.sleep(600)", "stopped after 4 seconds"),
    ],
)
def test_a_worker_that_crashes_or_hangs(change, deed, complaint):
    with misbehaving_once(change, deed):
        limit = 4 if "sleep" in deed else 600
        # A second worker could make the first import, ahead of any job.
        said = change.project.tool("build", "-j1", "--job-timeout", limit, status=1).stderr
        assert complaint in said
    assert change.judge("build") == "old"


ENDINGS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV]


@pytest.mark.parametrize("ending", ENDINGS, ids=lambda ending: ending.name)
def test_no_worker_outlives_the_tool(change, ending):
    with misbehaving_once(change, "time.sleep(600)") as mark:
        tool = start_tool(change.project, "vendor")
        wait_until(mark.is_symlink)
        tool.send_signal(ending)
        finish(tool, -ending)
    assert change.judge("vendor") == "old"


@pytest.mark.parametrize("ending", ENDINGS, ids=lambda ending: ending.name)
def test_no_compiler_outlives_the_tool(change, ending):
    change.restore()
    compiler, mark = change.root / "slow-c++", change.root / f"compiling-{ending}"
    stall = f'case " $* " in *" -c "*) sleep 600 & ln -s $! {mark}; wait;; esac'
    compiler.write_text(f'#!/bin/sh\n{stall}\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    tool = start_tool(change.project, "build", env={"CXX": compiler})
    wait_until(mark.is_symlink)
    tool.send_signal(ending)
    finish(tool, -ending)
    wait_until(lambda: not is_running(os.readlink(mark)))
    assert change.judge("build") == "old"


def test_the_next_run_clears_up_when_all_were_killed_at_once(change):
    with misbehaving_once(change, "time.sleep(600)") as mark:
        tool = start_tool(change.project, "build")
        wait_until(mark.is_symlink)
        processes = processes_using(change.scratch)
        for ending in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process, ending)
        finish(tool, -signal.SIGKILL)
    assert any(change.scratch.iterdir())
    change.project.tool("doctor")
    assert change.judge("build") == "old"
