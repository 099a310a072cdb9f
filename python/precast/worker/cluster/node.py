"""The actor on a node. Ray sends this module by value, so a node needs nothing of Precast.

It lays the project's sources out in a folder of its own, each below its whole path, and runs an
ordinary worker there.
"""

import hashlib
import os
import platform
import socket
import stat
import subprocess
import sys
import tempfile

from precast.base.channel import Channel, Message

ASPECTS = ("read", "status", "presence", "listing", "link", "variable")


def digest_of(path: str) -> str:
    """Empty if there is no such file."""
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    except OSError:
        return ""
    return digest.hexdigest()


def state_of(aspect: str, name: str) -> str:
    """What is compared of an input, between a node and the tool's machine."""
    if aspect == "read":
        return digest_of(name)
    if aspect == "variable":
        return repr(os.environ.get(name))
    try:
        if aspect == "link":
            return os.readlink(name)
        if aspect == "listing":
            return repr(sorted(entries_of(name).items()))
        status = os.stat(name)
    except OSError:
        return ""
    if stat.S_ISDIR(status.st_mode):
        return "folder"
    return f"{status.st_size} {status.st_mode & stat.S_IXUSR}" if aspect == "status" else "file"


def entries_of(folder: str) -> dict[str, bool]:
    """Whether each is a folder."""
    names = set(os.listdir(folder)) - {"__pycache__"}
    return {name: os.path.isdir(os.path.join(folder, name)) for name in names}


def _lay_out(files: dict[str, bytes], placeholders: dict[str, int | None]) -> None:
    """A placeholder is an empty folder, or a file of zeros that has only the right size."""
    for path, size in placeholders.items():
        os.makedirs(path if size is None else os.path.dirname(path), exist_ok=True)
        if size is not None:
            with open(path, "wb") as file:
                file.truncate(size)
    for path, data in files.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(data)


def describe_python() -> str:
    return f"Python {platform.python_version()} on {platform.machine()}"


class Compiler:
    def __init__(self) -> None:
        self._keeper: subprocess.Popen[bytes] | None = None

    def prepare(self, bundle: Message) -> Message:
        """Starts a worker afresh, and says where things are on this node."""
        if self._keeper is not None and self._keeper.stdin is not None:
            self._keeper.stdin.close()
        folder = os.path.realpath(tempfile.mkdtemp(prefix="precast-node-"))
        tool, mirror, scratch = (os.path.join(folder, n) for n in ("tool", "mirror", "scratch"))
        self._project = mirror + bundle["project"]
        files = {os.path.join(tool, name): data for name, data in bundle["tool"].items()}
        files |= {mirror + path: data for path, data in bundle["sources"].items()}
        placeholders = {mirror + path: size for path, size in bundle["placeholders"].items()}
        _lay_out(files, {scratch: None, self._project: None, **placeholders})

        search = [mirror + path for path in bundle["search"]] + [os.environ.get("PYTHONPATH", "")]
        variables = {"PYTHONPATH": os.pathsep.join(filter(None, search)), "TMPDIR": scratch}
        self._start(folder, tool, {**bundle["variables"], **variables})
        folders = [mirror + p if os.path.isabs(p) else p for p in bundle["python"]["path"]]
        self._channel.send({**bundle["python"], "path": folders})
        self._channel.receive()
        self._socket.settimeout(bundle["job_seconds"])
        layout = self._ask({"job": "layout"})
        return {"python": describe_python(), "tool": tool, "mirror": mirror, **layout}

    def compile(self, requests: list[Message]) -> list[Message]:
        return [self._ask(request) for request in requests]

    def _start(self, folder: str, tool: str, variables: dict[str, str]) -> None:
        self._socket, theirs = socket.socketpair()
        self._channel = Channel(self._socket)
        log = os.path.join(folder, "output")
        keeper = [sys.executable, "-I", os.path.join(tool, "precast/worker/cluster/keeper.py")]
        with theirs, open(log, "ab") as output:
            self._keeper = subprocess.Popen(
                [*keeper, folder, os.path.join(tool, "precast_worker.py"), str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=self._project,
                env={**os.environ, **variables},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._keeper.wait()
        self._output = open(log, errors="replace")  # noqa: SIM115

    def _ask(self, request: Message) -> Message:
        """The reply, with the state of each of its inputs. Raises if the worker is lost."""
        self._channel.send(request)
        reply = self._channel.receive()
        if reply is None:
            raise ConnectionError(f"its worker died\n{self._output.read()}")
        for group in reply["inputs"]:
            group["states"] = {
                (aspect, name): state_of(
                    aspect, name if aspect == "variable" else os.path.join(self._project, name)
                )
                for aspect in ASPECTS
                for name in group.get(aspect, [])
            }
        return {**reply, "output": self._output.read()}
