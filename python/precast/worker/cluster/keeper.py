"""Runs a worker on a node, and clears it away when standard input ends, however its owner died.

Its arguments are the folder to remove, the worker's script, and the descriptor of its channel.
"""

import os
import shutil
import signal
import sys


def main() -> None:
    folder, script, channel = sys.argv[1], sys.argv[2], int(sys.argv[3])
    if os.fork() != 0:  # Ray kills an actor's own children outright
        return
    actions = [(os.POSIX_SPAWN_DUP2, channel, 3), (os.POSIX_SPAWN_CLOSE, 0)]
    worker = os.posix_spawn(
        sys.executable,
        [sys.executable, "-B", script],
        os.environ,
        file_actions=[*actions, (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
        setpgroup=0,
    )
    os.close(channel)
    sys.stdin.buffer.read()
    os.killpg(worker, signal.SIGKILL)
    os.wait()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
