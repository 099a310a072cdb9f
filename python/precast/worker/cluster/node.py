"""Runs jobs in a node's mirror, with an ordinary worker or with the tool's own executable."""

import functools
import json
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace

from precast.base.channel import Channel
from precast.messages import codec
from precast.messages.ray import Job
from precast.messages.worker import FindRoots, Renew, Reply, Request, Roots, Settings, Setup
from precast.worker.cluster.actor import PROGRAM, PYTHON_FOLDER
from precast.worker.cluster.messages import Answer, Answers, Entry, Layout, Origin, Task
from precast.worker.cluster.paths import (
    below,
    describe_python,
    each_input,
    is_in_any,
    move_paths,
    state_of,
)

_KEEPER = [sys.executable, "-I", os.path.join(os.path.dirname(__file__), "keeper.py")]
_installed_state = functools.cache(state_of)


class _Worker:
    def __init__(
        self, script: str, project: str, variables: dict[str, str], settings: Settings
    ) -> None:
        folder = os.path.realpath(tempfile.mkdtemp(prefix="precast-node-"))
        scratch, log = os.path.join(folder, "scratch"), os.path.join(folder, "output")
        os.mkdir(scratch)
        self._socket, theirs = socket.socketpair()
        self._channel = Channel(self._socket)
        with theirs, open(log, "ab") as output:
            self._keeper = subprocess.Popen(
                [*_KEEPER, folder, script, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=project,
                env={**os.environ, **variables, "TMPDIR": scratch},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._keeper.wait()
        self._output = open(log, errors="replace")  # noqa: SIM115
        self._channel.send(settings)
        self._channel.receive(Reply)

    def ask(self, request: Request, seconds: float) -> Answer:
        """Raises an exception if the worker dies or hangs."""
        self._socket.settimeout(seconds)
        self._channel.send(request)
        reply = self._channel.receive(Reply)
        if reply is None:
            raise ConnectionError(f"its worker died\n{self._output.read()}")
        return Answer(reply, self._output.read())

    def renew(self) -> bool:
        """Makes it forget all user code. If it cannot be used again, it ends and returns False."""
        self._channel.send(Request(Renew.job, Setup()))
        if self._channel.receive(Reply) is not None:
            return True
        assert self._keeper.stdin is not None
        for stream in (self._keeper.stdin, self._output, self._channel):
            stream.close()
        return False


class Node:
    def __init__(self, folder: str, origin: str) -> None:
        self._keeper = subprocess.Popen(
            [*_KEEPER, folder], stdin=subprocess.PIPE, start_new_session=True
        )
        self._keeper.wait()
        self._origin = codec.decode(Origin, json.loads(origin))
        self._folder = folder
        self._tool = os.path.join(folder, PYTHON_FOLDER)
        self._mirror = os.path.join(folder, "mirror")
        self._scratch = os.path.join(folder, "scratch")
        self._project = self._mirror + self._origin.project
        self._mirrored: list[str] = []
        os.makedirs(self._project)
        os.mkdir(self._scratch)

        self._worker = self._start_worker()
        answer = self._worker.ask(Request(FindRoots.job, Setup(), {}), self._origin.job_seconds)
        self._interpreter, *self._search_path = codec.decode(Roots, answer.reply.result).roots
        self._renew_worker()  # so that the first job's reply lists all of its inputs

    def describe(self) -> str:
        folders = (self._folder, self._tool, self._mirror)
        return codec.to_text(
            Layout(describe_python(), self._interpreter, self._search_path, *folders)
        )

    def run(self, message: str, contents: dict[str, bytes]) -> str:
        task = codec.decode(Task, json.loads(message))
        self._mirrored = task.mirrored
        for entry in task.entries:
            self._add_to_mirror(entry, contents.get(entry.path))
        if task.entries:
            self._renew_worker()
        return codec.to_text(Answers([self._run_job(job) for job in task.jobs]))

    def _add_to_mirror(self, entry: Entry, content: bytes | None) -> None:
        path = self._mirror + entry.path
        os.makedirs(path if entry.size is None else os.path.dirname(path), exist_ok=True)
        if entry.size is None:
            return
        with open(path, "wb") as file:
            if content is None:
                file.truncate(entry.size)
            else:
                file.write(content)
        os.chmod(path, 0o700 if entry.is_executable else 0o600)

    def _start_worker(self) -> _Worker:
        def in_mirror(folders: list[str]) -> list[str]:
            return [self._mirror + path if os.path.isabs(path) else path for path in folders]

        origin, python = self._origin, self._origin.python
        search = filter(None, [*in_mirror(origin.first_path), os.environ.get("PYTHONPATH")])
        return _Worker(
            os.path.join(self._tool, "precast_worker.py"),
            self._project,
            {**origin.variables, "PYTHONPATH": os.pathsep.join(search)},
            replace(python, path=in_mirror(python.path), last_path=in_mirror(python.last_path)),
        )

    def _renew_worker(self) -> None:
        if not self._worker.renew():
            self._worker = self._start_worker()

    def _path_on_node(self, path: str) -> str:
        """Where a path of the tool's machine is here."""
        if (rest := below(path, self._origin.tool)) is not None:
            return self._tool + rest
        for folder in sorted(self._origin.search_path, key=len, reverse=True):
            if folder not in self._mirrored or not os.path.exists(self._mirror + path):
                rest = below(path, folder)
                places = [own + rest for own in self._search_path] if rest else []
                if found := next(filter(os.path.exists, places), None):
                    return found
        return self._mirror + path if is_in_any(path, self._mirrored) else path

    def _run_job(self, job: Job) -> Answer:
        request = codec.decode(Request, move_paths(codec.encode(job.request), self._path_on_node))
        if job.is_native:
            answer = self._run_native_job(request)
        else:
            answer = self._worker.ask(request, self._origin.job_seconds)
        for inputs in filter(None, (group.inputs for group in answer.reply.inputs)):
            for aspect, name in each_input(inputs.portable):
                answer.states.setdefault(aspect, {})[name] = self._state_of(aspect, name)
            for aspect, name in each_input(inputs.local):
                if is_in_any(os.path.join(self._project, name), [self._folder]):
                    answer.states.setdefault(aspect, {})[name] = self._state_of(aspect, name)
        return answer

    def _run_native_job(self, request: Request) -> Answer:
        try:
            ended = subprocess.run(
                [os.path.join(self._folder, PROGRAM), "run-native-job"],
                input=codec.to_text(request).encode(),
                capture_output=True,
                cwd=self._project,
                env={**os.environ, "TMPDIR": self._scratch},
                timeout=self._origin.job_seconds,
                check=False,
            )
        except OSError as error:
            return Answer(Reply(), refusal=f"it cannot run precast: {error.strerror}")
        output = ended.stderr.decode(errors="replace")
        if ended.returncode != 0:
            return Answer(Reply(), refusal=f"it cannot run precast: {output.strip()}")
        return Answer(codec.decode(Reply, json.loads(ended.stdout)), output)

    def _state_of(self, aspect: str, name: str) -> str:
        path = name if aspect == "variable" else os.path.join(self._project, name)
        can_change = is_in_any(path, [self._mirror])
        return state_of(aspect, path) if can_change else _installed_state(aspect, path)
