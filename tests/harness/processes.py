"""Watches the processes that a test has started."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from harness import TOOL


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def processes_using(scratch):
    """Finds all the processes that a tool started, by their TMPDIR being inside this folder."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if b"\0TMPDIR=" + bytes(scratch) in b"\0" + (entry / "environ").read_bytes():
                found.append(int(entry.name))
    return found


def kill_session(session):
    """Kills the processes of a session, and returns how many were still running."""
    count = 0
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(entry.name)) == session and is_running(entry.name):
                os.kill(int(entry.name), signal.SIGKILL)
                count += 1
    return count


def once(deed):
    """Returns source that, at its first import only, links ../mark to its pid and runs `deed`."""
    first = "import os, time\nif not os.path.islink('../mark'):\n"
    return f"{first}    os.symlink(str(os.getpid()), '../mark')\n    {deed}\n"


def start_tool(project, *arguments, env=None):
    variables = {**os.environ, **project.env, **(env or {})}
    return subprocess.Popen(
        [TOOL, *arguments],
        cwd=project.folder,
        env={name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(tool, status=0):
    output, errors = tool.communicate()
    assert tool.returncode == status, output + errors
    return output, errors


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def can_mount():
    """Whether this user can mount in a new namespace, which usually needs root."""
    probe = ["unshare", "--mount", "mount", "-t", "tmpfs", "none", "/tmp"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0
