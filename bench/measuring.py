"""The time and memory that a command takes."""

import sys
from typing import NamedTuple

from harness.project import Project

# A small process starts the command, since a child's reported peak is at least its parent's size.
# That process adopts the workers that the command leaves behind, so their CPU time counts too.
_MEASURE = """
import contextlib, ctypes, os, sys, time
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds = time.perf_counter() - start
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
cpu_seconds = os.times().children_user + os.times().children_system
print(seconds, cpu_seconds, usage.ru_maxrss * 1024 / 1e6, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float  # with those of all the programs that it started
    megabytes: float  # the peak of the command, or of any program that it waited for
    output: str


def usage_of(project: Project, *command: object) -> Usage:
    result = project.run(sys.executable, "-SIc", _MEASURE, *command)
    seconds, cpu_seconds, megabytes = map(float, result.stderr.split()[-3:])
    return Usage(seconds, cpu_seconds, megabytes, result.stdout)
