"""Chooses the files and folders that are sent to the nodes."""

import contextlib
import os
import stat
from pathlib import Path

from precast.messages.ray import Batch
from precast.worker.chain import import_root
from precast.worker.cluster import machine
from precast.worker.cluster.messages import Entry, Origin
from precast.worker.cluster.paths import each_input, entries_of, is_in_any

# The content of a larger file is sent only once a job has tried to read it.
_LARGEST_EAGER_BYTES = 16 << 20


def _may_be_sent(path: str) -> bool:
    return not machine.is_installed(path) and not is_in_any(path, [machine.TOOL])


class Sources:
    """`entries` only grows, so its length tells which of them a node already has."""

    def __init__(self, origin: Origin) -> None:
        self.entries: list[Entry] = []
        self.contents: dict[str, bytes] = {}
        self.folders: list[str] = []  # a node can ask only for what is in these
        self._paths: set[str] = set()
        python = origin.python
        for folder in (origin.project, *python.path, *origin.first_path, *python.last_path):
            self._add_folder(folder)

    def add_batch(self, batch: Batch) -> None:
        """Adds the sources that are known before its jobs run."""
        for aspect, path in each_input(batch.sources):
            self._add(aspect, path)
        sources = (job.request.setup.source for job in batch.jobs)
        for file in sorted({source.file for source in sources if source and source.file}):
            self._add_folder(import_root(file))
            self._add("read", file)
        for folder in sorted({folder for job in batch.jobs for folder in job.folders}):
            if not os.path.isabs(folder):  # which is a toolkit's or the system's
                self._add_folder(folder)

    def add_missed(self, aspect: str, path: str) -> None:
        """Adds a path that a job on a node has seen differently than it is here."""
        if is_in_any(os.path.abspath(path), self.folders):
            self._add(aspect, path)

    def _add_folder(self, written: str) -> None:
        folder = os.path.abspath(written)
        if folder not in self.folders and _may_be_sent(folder):
            self.folders.append(folder)
            self._add("presence", folder)

    def _add(self, aspect: str, written: str) -> None:
        path = os.path.abspath(written)
        if aspect in ("link", "variable") or path in self.contents or not _may_be_sent(path):
            return
        with contextlib.suppress(OSError):  # a job that needs it then runs on this machine
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                self._add_file(aspect, path, status)
            elif stat.S_ISDIR(status.st_mode):
                self._add_once(Entry(path))
                for name in entries_of(path) if aspect == "listing" else ():
                    self._add("presence", os.path.join(path, name))

    def _add_file(self, aspect: str, path: str, status: os.stat_result) -> None:
        if aspect == "read" or (aspect == "absent" and status.st_size <= _LARGEST_EAGER_BYTES):
            self.contents[path] = Path(path).read_bytes()
            self._paths.discard(path)  # it may have been sent without its content
        self._add_once(Entry(path, status.st_size, bool(status.st_mode & stat.S_IXUSR)))

    def _add_once(self, entry: Entry) -> None:
        if entry.path not in self._paths:
            self._paths.add(entry.path)
            self.entries.append(entry)
