"""Cold builds beside `triton.tools.compile`, which needs a GPU; the daemon; a shared cache.

Arguments choose among the parts: small, matmul, fla, daemon and shared.
"""

import http.server
import json
import os
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import projects

from harness.project import PYTHON, Project, run

JOBS = len(os.sched_getaffinity(0))
TURNS = int(os.environ.get("TURNS", "3"))

# Triton's tool takes only a bare kernel in a file.
UNWRAP = """
import triton
from {module} import {name}
while not isinstance({name}, triton.JITFunction):
    {name} = {name}.fn
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(title: str, sides: dict[str, Callable[[], float]], turns: int) -> None:
    samples = [[side() for side in sides.values()] for _ in range(turns)]
    ratios = sorted(first / second for first, second in samples)
    print(f"\n{title} ({turns} turns)")
    for name, times in zip(sides, zip(*samples, strict=True), strict=True):
        print(f"  {name:24} {statistics.median(times):8.3f} s")
    print(f"  ratio {statistics.median(ratios):.2f} (from {ratios[0]:.2f} to {ratios[-1]:.2f})")


def signature_entry(argument: dict[str, Any]) -> str:
    """That tool's constants are numbers. A pointer that is None is never read, so 0 will do."""
    if "constant" not in argument:
        return argument["type"] + (":16" if argument["is_multiple_of_16"] else "")
    value = argument["constant"]
    return value["float"] if isinstance(value, dict) else str(int(value or 0))


def commands_of_triton(project: Project) -> list[list[object]]:
    """Returns a command for each binary that Precast makes, with the same arguments and options."""
    project.tool("vendor")
    outline = json.loads(next(project.folder.glob("vendor/*outline*")).read_text())
    commands = []
    for image, recipe in outline["recipes"].items():
        source, options = recipe["source"], recipe["options"]
        file = source.get("file") or project.write(f"{source['name']}.py", UNWRAP.format(**source))
        signature = ",".join(map(signature_entry, recipe["arguments"]))
        command = [PYTHON, "-m", "triton.tools.compile", file, "-n", source["name"], "-o", image]
        command += ["-w", options.get("num_warps", 4), "-ns", options.get("num_stages", 3)]
        commands.append([*command, "-s", signature, "-g", "1,1,1"])
    return commands


def compare_cold_builds(title: str, declare: Callable[[Project], Project], folder: Path) -> None:
    first = declare(projects.empty(folder / "first"))
    commands = commands_of_triton(first)
    # Triton's cache keeps its compiled driver module, but not the kernels.
    seed = {"TRITON_CACHE_DIR": folder / "seed"}
    run(PYTHON, "-c", "import triton; triton.runtime.driver.active.get_current_target()", env=seed)
    places = (folder / str(turn) for turn in count())

    def theirs() -> float:
        env = {"TRITON_CACHE_DIR": shutil.copytree(folder / "seed", next(places))}
        with ThreadPoolExecutor(JOBS) as pool:
            return seconds(lambda: list(pool.map(lambda c: first.run(*c, env=env), commands)))

    def ours() -> float:
        project = declare(projects.empty(next(places)))
        start = time.perf_counter()
        built = project.json("build", "--no-daemon", "-j", JOBS)
        assert built["compiled"] >= len(commands)
        return time.perf_counter() - start

    title = f"Cold build of {title}: {len(commands)} binaries, {JOBS} at a time"
    report(title, {"triton.tools.compile": theirs, "precast build": ours}, TURNS)


def compare_edits(folder: Path) -> None:
    project, edits = projects.small(projects.empty(folder), 2), count(2)
    project.env["XDG_RUNTIME_DIR"] = folder

    def rebuild(source: str, *options: str) -> float:
        project.write("kernels.py", source.replace("+ OFFSET", f"* {next(edits)} + OFFSET"))
        start = time.perf_counter()
        assert project.json("build", *options)["compiled"] == 2
        return time.perf_counter() - start

    plain = (project.folder / "kernels.py").read_text()
    project.tool("daemon", "start")
    try:
        for title, source, *options in [
            ("imports Triton", plain),
            ("imports Triton, with -j1", plain, "-j1"),
            ("imports PyTorch too", "import torch\n" + plain),
        ]:
            sides = {
                "with the daemon": partial(rebuild, source, *options),
                "without": partial(rebuild, source, *options, "--no-daemon"),
            }
            rebuild(source, *options)
            report(f"Edit and rebuild of one small kernel that {title}", sides, 3 * TURNS)
    finally:
        project.tool("daemon", "stop")


class MemoryCache(http.server.BaseHTTPRequestHandler):
    """The tests use nginx, which a machine with a GPU may lack."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    entries: dict[str, bytes] = {}  # noqa: RUF012

    def reply(self, status: int, body: bytes = b"") -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.reply(200 if self.path in self.entries else 404, self.entries.get(self.path, b""))

    def do_PUT(self) -> None:
        self.entries[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(201)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128


def compare_checkouts(folder: Path) -> None:
    print("\n200 variants with a shared cache on loopback")
    with Server(("127.0.0.1", 0), MemoryCache) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"PRECAST_SHARED_CACHE": f"http://127.0.0.1:{server.server_port}/cache"}
        for name in ("first", "second"):
            project = projects.small(projects.empty(folder / name), 200)
            start = time.perf_counter()
            built = project.json("build", "--no-daemon", env=env)
            elapsed = time.perf_counter() - start
            print(f"  {name + ' checkout':24} {elapsed:8.3f} s, {built['compiled']} compiled")
        server.shutdown()


PARTS = {
    "small": partial(compare_cold_builds, "a small kernel", partial(projects.small, variants=200)),
    "matmul": partial(compare_cold_builds, "the matmul", projects.matmul),
    "fla": partial(compare_cold_builds, "FLA's gated delta rule", projects.gated_delta_rule),
    "daemon": compare_edits,
    "shared": compare_checkouts,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
