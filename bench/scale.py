"""How time and memory grow from 1,000 to 10,000 variants. It needs no GPU.

Every variant is really compiled once, which takes minutes. A folder given as the argument is kept.
"""

import json
import shutil
import statistics
import sys
import tempfile
from itertools import product
from pathlib import Path

import projects
from measuring import usage_of

from harness import TOOL
from harness.drivers import FakeCuda
from harness.library import Library
from harness.project import Project, X, Y

SIZES = (1000, 10000)
TURNS = 5


def measure(project: Project, *arguments: str, **expected: object) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the tool or of any program that it runs."""
    usage = usage_of(project, TOOL, *arguments, "--json")
    assert expected.items() <= json.loads(usage.output).items(), usage.output
    return usage.seconds, usage.megabytes


def cached_build(project: Project) -> tuple[float, float]:
    shutil.rmtree(project.out)
    return measure(project, "build", compiled=0, was_current=False)


def host_compile(project: Project) -> tuple[float, float]:
    """The kernels are cached, and a flag that changes nothing makes the library a miss."""
    with tempfile.TemporaryDirectory() as out:
        other = Project(project.folder, project.env["PRECAST_CACHE_DIR"])
        other.env["CXXFLAGS"] = f"-I{out}"
        return measure(other, "build", "--out", out, compiled=0)


COMMANDS = {
    "a cached build": cached_build,
    "a build with no change": lambda project: measure(project, "build", was_current=True),
    "check": lambda project: measure(project, "check", ok=True),
    "cached kernels, and c++": host_compile,
}


def check_launches(project: Project, size: int) -> None:
    """On the fake driver, every variant has a binary of its own, which is loaded only if used."""
    cuda, ops = FakeCuda(), Library(project.out, "ops")
    stream, images = cuda.stream(), set()
    for offset, n in product(range(1, size // 2 + 1), (16, 17)):
        ops.run("shift", X, Y, n, offset, stream=stream)
        _, launch = cuda.events("load", "launch")
        images.add(launch.sha256)
    assert len(images) == size


def main(folder: Path) -> None:
    sized = [projects.small(Project(folder / str(n), folder / "cache"), n) for n in SIZES]
    for size, project in zip(SIZES, sized, strict=True):
        seconds, megabytes = measure(project, "build", "--sources-only", variants=size)
        print(f"{size} variants: the first build takes {seconds:.1f} s and {megabytes:.0f} MB")
        project.tool("vendor")
        project.tool("build")
        check_launches(project, size)
    for name, command in COMMANDS.items():
        turns = [[x for project in sized for x in command(project)] for _ in range(TURNS)]
        time, memory, later_time, later_memory = map(statistics.median, zip(*turns, strict=True))
        print(f"{name:24} {time:7.3f} to {later_time:7.3f} s, x{later_time / time:.1f};", end=" ")
        print(f"{memory:4.0f} to {later_memory:4.0f} MB, x{later_memory / memory:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
