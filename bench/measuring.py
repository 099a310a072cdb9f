"""The time and memory that a command takes."""

import sys
from typing import NamedTuple

from harness.project import Project

# From a process of its own, since a child's peak is never reported as less than its parent's size.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - start
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float  # with those of the programs that it waited for
    megabytes: float  # the peak of the command, or of any of those programs
    output: str


def usage_of(project: Project, *command: object) -> Usage:
    result = project.run(sys.executable, "-SIc", _MEASURE, *command)
    seconds, cpu_seconds, megabytes = map(float, result.stderr.split()[-3:])
    return Usage(seconds, cpu_seconds, megabytes, result.stdout)
