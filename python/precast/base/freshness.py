"""Whether what a warm worker has imported is still what is on the disk."""

import os
import time

from precast.messages.worker import Inputs

# A file's time may lag the clock by a tick of the kernel's.
TICK_NANOSECONDS = 20_000_000

_Status = tuple[int, int, int, int] | None


def _status_of(path: str) -> _Status:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino)


class Snapshot:
    """Make it before the imports, and take it after them."""

    def __init__(self) -> None:
        self._start = time.time_ns()
        self._statuses: dict[str, _Status] = {}
        self._is_certain = True

    def take(self, inputs: Inputs, folders: list[str]) -> None:
        read = [*inputs.portable.read, *inputs.local.read]
        self._statuses = {path: _status_of(path) for path in [*read, *folders]}
        # If a file changed during the imports, it is not known which version was read.
        self._is_certain = inputs.is_whole and all(
            status[0] < self._start - TICK_NANOSECONDS if status else path in folders
            for path, status in self._statuses.items()
        )
        self._statuses |= dict.fromkeys([*inputs.portable.absent, *inputs.local.absent])

    def is_current(self) -> bool:
        return self._is_certain and all(
            _status_of(path) == status for path, status in self._statuses.items()
        )
