"""The Ray actor. Ray sends this module by value, so it may import nothing of Precast.

It unpacks the files of Precast that it is sent, and leaves the rest to their `node` module.
"""

import importlib
import os
import sys
import tempfile

# Below an actor's folder, as in an installation.
PYTHON_FOLDER = "share/precast/python"
PROGRAM = "bin/precast"


class Actor:
    """The strings are messages, as JSON."""

    def start(self, origin: str, tool_files: dict[str, bytes]) -> str:
        self._folder = os.path.realpath(tempfile.mkdtemp(prefix="precast-node-"))
        self._unpack(tool_files)
        sys.dont_write_bytecode = True
        sys.path.insert(0, os.path.join(self._folder, PYTHON_FOLDER))
        self._node = importlib.import_module("precast.worker.cluster.node").Node(
            self._folder, origin
        )
        return str(self._node.describe())

    def run(self, task: str, contents: dict[str, bytes], tool_files: dict[str, bytes]) -> str:
        self._unpack(tool_files)
        return str(self._node.run(task, contents))

    def _unpack(self, files: dict[str, bytes]) -> None:
        for name, data in files.items():
            path = os.path.join(self._folder, name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(data)
            os.chmod(path, 0o700)  # some are programs
