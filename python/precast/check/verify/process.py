"""Starts the solution's process, enforces its limits, and checks its replies."""

import contextlib
import ctypes
import os
import select
import signal
import socket
import time
from pathlib import Path
from typing import TypeVar

import torch

from precast.base.failures import Failure
from precast.check.verify import solution, wire
from precast.check.verify.commands import Command
from precast.check.verify.models import UserCodeFailure
from precast.messages import codec
from precast.messages.common import Problem

_POLL_SECONDS = 0.02
_SET_PARENT_DEATH_SIGNAL = 1
_MOST_LINES = 1 << 31

_Result = TypeVar("_Result")


def bad_reply(details: str) -> Failure:
    return Failure(
        "bad_reply",
        "its process sends a reply that is not valid",
        "do not write to file descriptors that the solution has not opened",
        details,
    )


def _failure_of(problem: Problem) -> Failure:
    place = problem.place
    if place and not (0 < place.line < _MOST_LINES and 0 <= place.column < _MOST_LINES):
        return bad_reply("it names a place that no file has")
    return UserCodeFailure(problem)


class SolutionProcess:
    """Make it before the task is read or a GPU is used, because the fork would inherit both."""

    def __init__(self, seconds: float, memory_bytes: float) -> None:
        self._seconds, self._seconds_left, self._most_bytes = seconds, seconds, memory_bytes
        self._connection, theirs = socket.socketpair()
        self._id = os.fork()
        if self._id == 0:
            try:
                os.setsid()
                ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
                own = theirs.fileno()
                os.closerange(3, own)  # these include the worker's channel to the tool
                os.closerange(own + 1, 1024)
                solution.serve(theirs)
            finally:
                os._exit(0)
        theirs.close()

    def ask(
        self, command: Command, result_type: type[_Result]
    ) -> tuple[_Result, list[torch.Tensor]]:
        """Returns the reply and its tensors. Raises Failure."""
        self._deadline = time.monotonic() + self._seconds_left
        try:
            self._connection.settimeout(self._seconds_left)
            wire.send_command(self._connection, command)
            reply, tensors = wire.receive_reply(self._connection, self._wait)
            if reply.problem is not None:
                raise _failure_of(reply.problem)
            return codec.decode(result_type, reply.result), tensors
        except (codec.BadMessage, OverflowError, RecursionError) as error:
            raise bad_reply(str(error)) from None
        except TimeoutError:
            message = f"it is still running after {self._seconds:g} seconds"
            raise Failure(
                "time", message, hint="look for an endless loop, or see --timeout"
            ) from None
        except (EOFError, ConnectionError):
            raise self._failure_after_exit() from None
        finally:
            self._seconds_left = max(self._deadline - time.monotonic(), _POLL_SECONDS)

    def _wait(self) -> None:
        while not select.select([self._connection], [], [], _POLL_SECONDS)[0]:
            if time.monotonic() > self._deadline:
                raise TimeoutError
            pages = int(Path(f"/proc/{self._id}/statm").read_text().split()[1])
            if pages * os.sysconf("SC_PAGE_SIZE") > self._most_bytes:
                message = f"it takes more than {self._most_bytes / 2**30:g} GiB of memory"
                raise Failure("memory", message, hint="see --memory")

    def _failure_after_exit(self) -> Failure:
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
