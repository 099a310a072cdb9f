"""Removes a folder on a node when standard input ends, which it does however the actor dies.

Usage: keeper.py FOLDER [SCRIPT CHANNEL]

With a script, it runs that as a worker until then. CHANNEL is the worker's socket descriptor.
"""

import os
import shutil
import signal
import sys


def _start_worker(script: str, channel: int) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, channel, 3), (os.POSIX_SPAWN_CLOSE, 0)]
    worker = os.posix_spawn(
        sys.executable,
        [sys.executable, "-B", script],
        os.environ,
        file_actions=[*actions, (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
        setpgroup=0,
    )
    os.close(channel)
    return worker


def main() -> None:
    if os.fork() != 0:  # Ray kills an actor's own children with SIGKILL
        return
    worker = _start_worker(sys.argv[2], int(sys.argv[3])) if sys.argv[2:] else None
    sys.stdin.buffer.read()
    if worker is not None:
        os.killpg(worker, signal.SIGKILL)
        os.wait()
    shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()
