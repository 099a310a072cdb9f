"""Starts the solution's process, and holds it to its limits."""

import contextlib
import ctypes
import os
import select
import signal
import socket
import time
from pathlib import Path
from typing import Any

from precast.base.channel import Message
from precast.base.failures import Failure
from precast.check.verify import solution, wire

_POLL_SECONDS = 0.02
_SET_PARENT_DEATH_SIGNAL = 1
_MOST_REPLY_BYTES = 1 << 36


class SolutionProcess:
    """Made before the task is read, so that it holds nothing of it, and before any GPU is used."""

    def __init__(self, seconds: float, memory_bytes: float) -> None:
        self._seconds, self._seconds_left, self._most_bytes = seconds, seconds, memory_bytes
        self._connection, theirs = socket.socketpair()
        self._id = os.fork()
        if self._id == 0:
            try:
                os.setsid()
                ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
                own = theirs.fileno()
                os.closerange(3, own)  # the channel that the verdict takes is among these
                os.closerange(own + 1, 1024)
                solution.serve(theirs)
            finally:
                os._exit(0)
        theirs.close()

    def ask(self, order: str, *arguments: Any) -> tuple[Message, list[Any]]:
        self._deadline = time.monotonic() + self._seconds_left
        try:
            self._connection.settimeout(self._seconds_left)
            wire.send_order(self._connection, (order, arguments))
            reply, tensors = wire.receive_reply(self._connection, self._wait, _MOST_REPLY_BYTES)
        except TimeoutError:
            message = f"it is still running after {self._seconds:g} seconds"
            raise Failure(
                "time", message, hint="look for an endless loop, or see --timeout"
            ) from None
        except (EOFError, ConnectionError):
            raise self._ending() from None
        self._seconds_left = max(self._deadline - time.monotonic(), _POLL_SECONDS)
        if "error" in reply:
            raise Failure(**reply["error"])
        return reply, tensors

    def _wait(self) -> None:
        while not select.select([self._connection], [], [], _POLL_SECONDS)[0]:
            if time.monotonic() > self._deadline:
                raise TimeoutError
            pages = int(Path(f"/proc/{self._id}/statm").read_text().split()[1])
            if pages * os.sysconf("SC_PAGE_SIZE") > self._most_bytes:
                message = f"it takes more than {self._most_bytes / 2**30:g} GiB of memory"
                raise Failure("memory", message, hint="see --memory")

    def _ending(self) -> Failure:
        time.sleep(10 * _POLL_SECONDS)  # its socket closes a moment before it ends
        status = self.end()
        if status < 0:
            return Failure("crash", f"its process is killed by {signal.Signals(-status).name}")
        return Failure("exit", f"it exits before it is done, with status {status}")

    def end(self) -> int:
        process, self._id = self._id, 0
        if process == 0:
            return 0
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process, signal.SIGKILL)
        os.kill(process, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
