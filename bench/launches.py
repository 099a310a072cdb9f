"""How time and memory grow from 200 to 2,000 launches in one function. It needs no GPU.

The arguments name the shapes to measure. With none, it measures all, which takes minutes.
"""

import sys
import tempfile
from pathlib import Path

import projects
from measuring import Usage, usage_of

from harness import ROOT, TOOL, long_functions
from harness.project import Project

SIZES = (200, 2000)
MOST_STEPS_WRITTEN_OUT = 16
# The flags that `precast build` gives the host compiler.
FLAGS = ["-std=c++20", "-fno-exceptions", "-fno-rtti", "-ffp-contract=off", "-O2", "-fPIC", "-S"]
CALLS = r"""
#include <stdio.h>
#include <time.h>
#include "ops.h"

int main(void) {
  double best = 1e9;
  for (int turn = 0; turn < 200; ++turn) {
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int call = 0; call < CALLS; ++call) {
      if (ENTRY(NULL, (float*)256, WEIGHTS (float*)512, 1024, (void*)1024, 1L << 40)) {
        fprintf(stderr, "%s\n", ops_last_error());
        return 1;
      }
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    const double ns = 1e9 * (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec);
    if (ns < best) best = ns;
  }
  printf("%f", best / CALLS);
}
"""


def measure_build(project: Project) -> dict[str, Usage]:
    cold = usage_of(project, TOOL, "build", "--no-daemon")
    tool = usage_of(project, TOOL, "build", "--sources-only", "--out", "sources")
    compiler = usage_of(project, "c++", *FLAGS, "sources/src/ops/ops.cpp")
    return {"a cold build": cold, "the tool alone": tool, "the host compiler": compiler}


def nanoseconds_per_launch(project: Project, shape: str, launches: int) -> float:
    """Returns the fastest of many turns, with a driver that does nothing."""
    weights = "(float*)768, " * launches if shape == "weights" else ""
    project.write("calls.c", CALLS.replace("WEIGHTS ", weights))
    project.run("cc", "-O2", "-shared", "-fPIC", ROOT / "bench/null_driver.c", "-olibcuda.so.1")
    definitions = [f"-DENTRY=ops_{shape}", f"-DCALLS={20_000 // launches}", "-Ibuild/include"]
    project.run("cc", *definitions, "calls.c", "build/lib/libops.a", "-ldl", "-lpthread", "-ocalls")
    return float(project.run("./calls", env={"LD_LIBRARY_PATH": project.folder}).stdout) / launches


def growth(before: float, after: float, unit: str) -> str:
    digits = 0 if unit == "MB" else 2
    return f"{before:6.{digits}f} to {after:6.{digits}f} {unit} x{after / before:<4.1f}"


def report(shape: str, folder: Path) -> None:
    builds, calls = [], {}
    for launches in SIZES:
        project = long_functions.declare(projects.empty(folder / str(launches)), launches, [shape])
        builds.append(measure_build(project))
        calls[launches] = nanoseconds_per_launch(project, shape, launches)
    # Three steps make each launch of `transfers`.
    short = MOST_STEPS_WRITTEN_OUT // (3 if shape == "transfers" else 1)
    long_functions.declare(project, short, [shape]).tool("build")
    calls[short] = nanoseconds_per_launch(project, shape, short)
    print(shape)
    for part, before in builds[0].items():
        after = builds[1][part]
        columns = map(growth, before[:3], after[:3], ("s", "s of CPU", "MB"))
        print(f"  {part:18}", *columns)
    times = (f"{time:.1f} ns with {launches}" for launches, time in sorted(calls.items()))
    print(f"  {'each launch':18}", ", ".join(times), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or long_functions.SHAPES:
            report(name, Path(scratch) / name)
