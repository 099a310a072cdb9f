"""`--executor ray`, on a cluster of two nodes on loopback."""

import importlib.util
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness.processes import can_mount, finish, free_port, kill_session, start_tool, wait_until
from harness.project import IMPORTS, Project, needs_nvcc

pytestmark = [
    pytest.mark.extended,
    pytest.mark.long,
    pytest.mark.xdist_group("ray"),
    pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed"),
]

LOOPBACK = "127.0.0.2"  # for 127.0.0.1, Ray would take the machine's outer address
SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
QUICK_DEATHS = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
TABLE = """
    [python]
    path = ["../common"]
    [kernel.mark]
    triton = "kernels.py:mark"
    signature = "out: *i32:any"
    specialize = [{{ TAG = {} }}]
    grid = "1"
"""
KERNEL = """
    from helpers import OFFSET, report

    @triton.jit
    def mark(out, TAG: tl.constexpr):
        tl.store(out, TAG + OFFSET + report(TAG))
"""
# It runs in each compile. A node's worker has the node's TMPDIR above its own. The marks there are
# reached through /proc, so that they do not become inputs of the compile.
HELPERS = """
import pathlib
OFFSET = tl.constexpr(int(pathlib.Path("offset.txt").read_text()))

@triton.constexpr_function
def report(tag):
    import os, pathlib, time

    count = lambda node: len(list(node.glob("compiled-*")))
    node = pathlib.Path("/proc/self/root" + os.environ["TMPDIR"]).parents[1]
    if "mirror" in __file__:
        (node / f"compiled-{tag}").touch()
        while (node / "hold").exists() or (node / "hold-third").exists() and count(node) > 2:
            time.sleep(0.02)
    return 0
"""

# One entry point of each kind. Several need files that the manifest does not name.
EVERY_TABLE = """
    [kernel.fill]
    triton = "kernels.py:fill"
    signature = "out: *fp32:any"
    grid = "1"
    [function.twice]
    python = "functions.py:twice"
    signature = "x: fp32[16]"
    returns = "y: fp32[16]"
    fuse = true
    [kernel.program]
    tilelang = "programs.py:program"
    [kernel.store]
    cuda = "store.cu:store"
    signature = "out: *fp32"
    grid = "1"
    block = "32"
    include_dirs = ["../include"]
"""
EVERY_SOURCE = {
    "kernels.py": IMPORTS
    + "from constants.one import ONE\n@triton.jit\ndef fill(out):\n    tl.store(out, ONE)\n",
    "constants/__init__.py": "",
    "constants/one.py": IMPORTS + "ONE = tl.constexpr(1.0)",
    "functions.py": """
        import torch
        from kernels import fill

        def twice(x):
            y = torch.empty_like(x)
            fill[(1,)](y)
            return x + y
        """,
    "programs.py": """
        import tilelang.language as T

        @T.prim_func
        def program(out: T.Tensor((32,), "float32")):
            with T.Kernel(1, threads=32):
                for i in T.Parallel(32):
                    out[i] = 1.0
        """,
    "store.cu": "#include <value.cuh>\n__global__ void store(float* out) { *out = value; }\n",
    "../include/value.cuh": "constexpr float value = 2;\n",
}


class Cluster:
    """No node can see the projects, if this user may mount. Each has a package of its own."""

    def __init__(self, root, projects):
        self.root, self.projects, self.address = root, projects, f"{LOOPBACK}:{free_port()}"
        self.head, self.second = root / "head", root / "second"
        self.sessions = {}

    def start_both(self):
        root = self.root
        for package, site in (("triton", "site"), ("tilelang", "head-site")):
            folder = importlib.util.find_spec(package).submodule_search_locations[0]
            shutil.copytree(folder, root / site / package, copy_function=os.symlink)
        head = ["--head", "--port", self.address.split(":")[1], "--temp-dir", root / "ray"]
        head += ["--include-dashboard=false", "--system-config", json.dumps(QUICK_DEATHS)]
        self.start(self.head, head, {"PYTHONPATH": str(root / "head-site")})
        self.start(self.second, ["--address", self.address], {"PYTHONPATH": str(root / "site")})

    def start(self, node, options, variables):
        node.mkdir()
        hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']
        command = [*hiding, self.projects] if can_mount() else []
        command += [Path(sys.executable).with_name("ray"), "start", f"--node-ip-address={LOOPBACK}"]
        command += ["--num-cpus=1", "--object-store-memory=100000000", *options]
        environment = {**os.environ, **SETTINGS, **variables, "TMPDIR": str(node)}
        with open(node / "log", "w") as log:
            starter = subprocess.Popen(
                command, stdout=log, stderr=log, env=environment, cwd=node, start_new_session=True
            )
        self.sessions[node] = starter.pid
        assert starter.wait() == 0, (node / "log").read_text()

    def kill(self, node):
        wait_until(lambda: not kill_session(self.sessions[node]))

    def project(self, name, tags):
        project = Project(self.projects / name / "ops", self.projects / name / "cache")
        project.declare(TABLE.format(list(tags)), KERNEL)
        project.write("../common/helpers.py", IMPORTS + HELPERS)
        project.write("offset.txt", "7")
        project.env |= {**SETTINGS, "RAY_ADDRESS": self.address, "PRECAST_PYTHON": sys.executable}
        project.env["PRECAST_JOBS"] = ""
        for node in (self.head, self.second):
            for mark in node.glob("compiled-*"):
                mark.unlink()
        return project


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    root = Path(tempfile.mkdtemp(prefix="ray", dir="/tmp"))  # Ray's sockets need a short path
    nodes = Cluster(root, tmp_path_factory.mktemp("projects"))
    try:
        nodes.start_both()
        yield nodes
    finally:
        for node in nodes.sessions:
            nodes.kill(node)
        shutil.rmtree(root, ignore_errors=True)


def start_build(project, *options):
    return start_tool(project, "build", "--sources-only", "--executor", "ray", "--json", *options)


def has_compiled(node):
    return any(node.glob("compiled-*"))


def assert_as_if_built_here(project):
    built = project.outputs()
    shutil.rmtree(project.out)
    assert project.json("build", "--sources-only")["compiled"] == 0  # it is cached as any other
    project.json("build", "--sources-only", "-o", "here", env={"PRECAST_CACHE_DIR": "other"})
    project.out = project.folder / "here"
    assert project.outputs() == built


def test_a_node_with_another_toolchain_is_refused(cluster):
    ptxas = cluster.root / "site/triton/backends/nvidia/bin/ptxas"
    original = ptxas.readlink()
    ptxas.unlink()
    ptxas.write_bytes(original.read_bytes() + b"\n")
    ptxas.chmod(0o755)
    project = cluster.project("refused", range(4))
    (cluster.head / "hold").touch()  # until the other has had its turn
    build = start_build(project)
    warning = build.stderr.readline()
    (cluster.head / "hold").unlink()
    report = json.loads(finish(build)[0])
    ptxas.unlink()
    ptxas.symlink_to(original)
    assert f"is refused, for it has another toolchain: its {ptxas} is not the same" in warning
    assert report["on_ray"] == len(list(cluster.head.glob("compiled-*"))) == 4
    wait_until(lambda: not any(cluster.root.glob("*/precast-node-*")))


def test_jobs_are_spread_and_a_node_is_killed_mid_build(cluster):
    project = cluster.project("killed", range(10))
    (cluster.head / "hold").touch()
    (cluster.second / "hold-third").touch()
    build = start_build(project)
    wait_until(lambda: has_compiled(cluster.head) and len([*cluster.second.glob("compiled-*")]) > 2)
    cluster.kill(cluster.second)
    (cluster.head / "hold").unlink()
    output, warnings = finish(build)
    assert json.loads(output)["on_ray"] == 10
    assert 0 < len(list(cluster.head.glob("compiled-*"))) < 10
    assert "was lost" in warnings
    assert_as_if_built_here(project)


def test_what_a_node_looked_for_is_an_input_here(cluster):
    project = cluster.project("lookups", [1])
    seen = 'len(os.listdir("listed")) + os.path.getsize("sized") + os.path.exists("optional")'
    helpers = HELPERS.replace('int(pathlib.Path("offset.txt").read_text())', seen)
    project.write("../common/helpers.py", IMPORTS + "import os" + helpers)
    project.write("listed/a", "")
    project.write("sized", "abc")
    assert json.loads(finish(start_build(project))[0])["on_ray"] == 1
    assert_as_if_built_here(project)
    for name in ("listed/b", "optional"):
        project.write(name, "")
        assert project.json("build", "--sources-only")["compiled"] == 1


@needs_nvcc
def test_every_kind_of_job_runs_on_a_node(cluster):
    project = cluster.project("every", [])
    project.declare(EVERY_TABLE)
    for name, text in EVERY_SOURCE.items():
        project.write(name, text)
    # This Python leaves a mark if it starts a worker here. `on_ray` covers the jobs of nvcc.
    here = project.folder.parent / "ran-here"
    marking = f'case "$*" in *precast_worker*) touch {here};; esac'
    python = project.write("../python", f'#!/bin/sh\n{marking}\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    project.env["PRECAST_PYTHON"] = python
    output, warnings = finish(start_build(project, "-j1"))
    report = json.loads(output)
    assert (warnings, here.exists()) == ("", False)
    assert report["on_ray"] == report["compiled"] >= 4
    assert_as_if_built_here(project)
    assert here.exists()
    locks = []
    for cache in (project.env["PRECAST_CACHE_DIR"], "other"):
        project.tool("vendor", env={"PRECAST_CACHE_DIR": cache})
        locks.append((project.folder / "precast.lock").read_text())
    assert locks[0] == locks[1]

    project.write("../include/value.cuh", "constexpr float value = 3;\n")
    assert project.json("build", "--sources-only")["compiled"] == 1


@needs_nvcc
def test_a_node_that_lacks_the_same_nvcc_leaves_its_jobs_to_this_machine(cluster):
    if not can_mount():
        pytest.skip("only a mount can hide a program from the nodes")
    project = cluster.project("nvcc", [])
    project.declare(EVERY_TABLE[EVERY_TABLE.index("    [kernel.store]") :])
    for name in ("store.cu", "../include/value.cuh"):
        project.write(name, EVERY_SOURCE[name])
    nvcc = project.write("../bin/nvcc", f'#!/bin/sh\nexec {shutil.which("nvcc")} "$@"\n')
    nvcc.chmod(0o755)
    project.env["PRECAST_NVCC"] = nvcc
    output, warnings = finish(start_build(project))
    assert f"cannot run some jobs: it lacks {nvcc.resolve()}" in warnings
    assert [json.loads(output)[key] for key in ("compiled", "on_ray")] == [1, 0]


def test_a_failure_there_is_shown_with_the_paths_of_here(cluster):
    project = cluster.project("failing", [1])
    project.declare(TABLE.format([1]), KERNEL.replace("TAG + OFFSET", "missing"))
    errors = finish(start_build(project), status=1)[1]
    assert errors.startswith("kernels.py:")
    assert "mirror" not in errors


def test_with_no_cluster_the_machine_lacks_something(tmp_path):
    project = Project(tmp_path / "ops", tmp_path / "cache").declare()
    project.env |= {**SETTINGS, "RAY_ADDRESS": f"{LOOPBACK}:{free_port()}"}
    project.write("ray.py", "raise ImportError('none here')")
    arguments = ("build", "--executor", "ray")
    assert "pip install ray" in project.tool(*arguments, status=3, env={"PYTHONPATH": "."}).stderr
    assert "cannot join a Ray cluster" in project.tool(*arguments, status=3).stderr
