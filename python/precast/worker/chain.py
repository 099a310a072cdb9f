"""A worker is a chain of processes, each forked from the last and one step further along:

    start -> Triton -> [PyTorch -> [TileLang]] -> target device -> user's module -> one job

A request travels down the chain. The first process that has the wrong imports for it is replaced,
with all those after it. So each import is done once, no job sees the changes that another has made,
and a crash fails one job.

The daemon passes a worker from one command to the next, and renews it in between. The processes
that have run user code then exit. So does any other process if a file that it has read has changed.
"""

import importlib
import os
import signal
import socket
import sys
import uuid
from dataclasses import replace
from typing import NoReturn

from precast.base.channel import Channel, MessageTooLarge
from precast.base.failures import describe_exception
from precast.base.freshness import Snapshot
from precast.base.inputs import Recorder
from precast.messages.codec import BadMessage
from precast.messages.common import Problem
from precast.messages.worker import InputGroup, Inputs, Renew, Reply, Request, Settings, Setup
from precast.worker import jobs, setups

_TOOL_CHANNEL = 3

# Each is an input of the jobs that read it. Any other reaches user code only through the manifest,
# where it is part of the cache key.
_FROM_SHELL = ("PATH", "HOME", "USER", "LOGNAME", "LD_LIBRARY_PATH")
_INHERITED = (*_FROM_SHELL, "TMPDIR", "PYTHONHASHSEED")
_VISIBLE_GPUS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
_FIXED = {
    "TILELANG_DISABLE_CACHE": "1",
    "OMP_NUM_THREADS": "1",  # threads do not survive a fork
    "OPENBLAS_NUM_THREADS": "1",
    "PYTORCH_JIT": "0",  # a scripted function then stays Python, which can be traced
    "TRITON_DISABLE_LINE_INFO": "1",  # it would put paths and times into the binaries
}


def import_root(file: str) -> str:
    """The folder above the outermost package that holds the file, spelled as the file is."""
    folder = os.path.dirname(file) or "."
    while os.path.isfile(os.path.join(folder, "__init__.py")) and os.path.abspath(folder) != "/":
        folder = os.path.normpath(os.path.join(folder, ".."))
    return folder


def _remove_temporary_files() -> None:
    for entry in os.scandir(os.environ["TMPDIR"]):
        if entry.is_file() and entry.name not in ("output", "observed"):  # which are logs
            os.remove(entry.path)


class _Child:
    def __init__(self, process: int, channel: Channel, step: setups.Step | None) -> None:
        self._process = process
        self.channel = channel
        self.runs_user_code = step is None or step.runs_user_code

    def ask(self, request: Request) -> Reply | None:
        try:
            self.channel.send(request)
        except ConnectionError:
            return None
        try:
            return self.channel.receive(Reply)
        except BadMessage as error:
            return Reply(problem=Problem("crash", f"Python's reply is wrong: {error}"))

    def end(self) -> str:
        """Waits for it to exit, and says how it ended."""
        self.channel.close()
        status = os.waitstatus_to_exitcode(os.waitpid(self._process, 0)[1])
        return f"was killed by {signal.Signals(-status).name}" if status < 0 else "exited"


class _Process:
    """One process of the chain."""

    def __init__(self, upstream: Channel, recorder: Recorder, depth: int) -> None:
        self._upstream = upstream
        self._recorder = recorder
        self._depth = depth
        self._children: dict[str, _Child] = {}
        self._inputs: Inputs | None = None  # those of its step, once it has taken it
        self._inputs_id = uuid.uuid4().hex
        self._has_listed_inputs = False
        self._snapshot = Snapshot()
        self._failure: Problem | None = None
        self._needs: dict[str, set[str]] = {}  # by user file or package

    def serve(self, step: setups.Step | None) -> None:
        if step is not None and step.key not in (setups.BASIC_LANGUAGES, *setups.HEAVY_PACKAGES):
            self._recorder.before_import = self._leave_if_heavy
        while (request := self._upstream.receive(Request)) is not None:
            if request.job == Renew.job:
                if not self._renew(request):
                    break
                self._upstream.send(Reply())
                continue
            if self._inputs is None:
                self._take_step(step, request.setup)
            reply = Reply(problem=self._failure) if self._failure else self._answer(request)
            inputs = None if self._has_listed_inputs else self._inputs
            reply.inputs.append(InputGroup(self._inputs_id, inputs))
            self._send(reply)
            self._has_listed_inputs = True
        for child in self._children.values():
            child.end()

    def _renew(self, request: Request) -> bool:
        if self._failure or not self._snapshot.is_current():
            return False
        for key, child in list(self._children.items()):
            if child.runs_user_code or child.ask(request) is None:
                self._children.pop(key).end()
        if self._depth == 0:
            _remove_temporary_files()
        importlib.invalidate_caches()
        self._needs.clear()
        self._has_listed_inputs = False
        return True

    def _take_step(self, step: setups.Step | None, setup: Setup) -> None:
        if step is not None and step.runs_user_code and setup.source and setup.source.file:
            self._recorder.add_folder(import_root(setup.source.file))
        self._recorder.begin()
        try:
            if step is not None:
                step.apply()
        except BaseException as error:
            self._failure = describe_exception(error)
        self._inputs = self._recorder.take(is_generator=step is None or not step.runs_user_code)
        if step is None or not step.runs_user_code:
            self._snapshot.take(self._inputs, self._recorder.package_folders())

    def _leave_if_heavy(self, module: str) -> None:
        """These are slow to import and the same for every target, so they belong further up."""
        if module in setups.HEAVY_PACKAGES and module not in setups.loaded_packages:
            self._upstream.send(Reply(wants=module))
            os._exit(0)

    def _answer(self, request: Request) -> Reply:
        if self._depth > 0:
            return self._forward(request)
        setup, source = request.setup, request.setup.source
        user = (source.file or source.module.partition(".")[0]) if source else ""
        needs = self._needs.setdefault(user, set())
        listed: dict[str, InputGroup] = {}
        while True:
            widened = replace(setup, packages=[*needs, *setup.packages])
            reply = self._forward(replace(request, setup=widened))
            # A process lists its inputs only once, perhaps in a reply that is dropped here.
            reply.inputs = [listed.setdefault(group.id, group) for group in reply.inputs]
            if not reply.wants:
                return reply
            needs.add(reply.wants)

    def _forward(self, request: Request) -> Reply:
        steps = jobs.steps_for(request)
        step = steps[self._depth] if self._depth < len(steps) else None
        key = step.key if step else ""
        if key not in self._children:
            for stale in [name for name in self._children if name not in setups.HEAVY_PACKAGES]:
                self._children.pop(stale).end()
            self._children[key] = self._fork(step)
        reply = self._children[key].ask(request)
        if reply is None:
            ending = self._children.pop(key).end()
            activity = "running the job" if step is None else "importing"
            return Reply(problem=Problem("crash", f"Python {ending} while {activity}"))
        if step is None or (reply.wants and self._depth > 0 and key not in setups.HEAVY_PACKAGES):
            self._children.pop(key).end()
        return reply

    def _fork(self, step: setups.Step | None) -> _Child:
        ours, theirs = map(Channel, socket.socketpair())
        process = os.fork()
        if process == 0:
            # With every other end closed, it sees the end of the stream when this process dies.
            for channel in (ours, self._upstream, *(c.channel for c in self._children.values())):
                channel.close()
            _Process(theirs, self._recorder, self._depth + 1).live(step)
        theirs.close()
        return _Child(process, ours, step)

    def live(self, step: setups.Step | None) -> NoReturn:
        try:
            if step is None:
                self._run_job()
            else:
                self.serve(step)
        finally:
            os._exit(0)  # without the handlers that user code has registered

    def _run_job(self) -> None:
        if self._depth > 1:
            self._recorder.before_import = self._leave_if_heavy
        request = self._upstream.receive(Request)
        if request is None:
            return
        self._recorder.begin()
        try:
            reply = Reply(jobs.run(request, self._recorder))
        except BaseException as error:
            reply = Reply(problem=describe_exception(error))
        reply.inputs = [InputGroup(uuid.uuid4().hex, self._recorder.take())]
        self._send(reply)

    def _send(self, reply: Reply) -> None:
        try:
            self._upstream.send(reply)
        except MessageTooLarge:
            problem = Problem("refused", "Python's reply is larger than 256 MiB")
            self._upstream.send(Reply(problem=problem, inputs=reply.inputs))
        except (TypeError, ValueError) as error:
            problem = Problem("crash", f"Python's reply cannot be written as JSON: {error}")
            self._upstream.send(Reply(problem=problem, inputs=reply.inputs))


def main(observer: str) -> None:
    setups.collect_garbage_rarely()
    os.set_inheritable(_TOOL_CHANNEL, False)
    channel = Channel(socket.socket(fileno=_TOOL_CHANNEL))
    settings = channel.receive(Settings)
    if settings is None:
        return
    names = _INHERITED + _VISIBLE_GPUS
    inherited = {name: os.environ[name] for name in names if name in os.environ}
    if not settings.uses_gpu:
        inherited |= dict.fromkeys(_VISIBLE_GPUS, "")
    scratch = os.environ["TMPDIR"]
    os.environ.clear()
    os.environ.update({**inherited, **_FIXED, **settings.env})
    for name in ("TRITON", "TILELANG"):
        os.environ[f"{name}_CACHE_DIR"] = os.path.join(os.environ["TMPDIR"], name.lower())

    sys.path += settings.last_path
    setups.preloaded += settings.preload
    recorder = Recorder(observer, scratch, set(_FROM_SHELL) - settings.env.keys())
    recorder.install()
    sys.dont_write_bytecode = False  # the recorder lets it through for installed packages alone
    sys.path[:0] = [os.path.abspath(folder) for folder in settings.path]
    for folder in settings.path:
        recorder.add_folder(folder)
    channel.send(Reply())
    _Process(channel, recorder, 0).serve(None)
