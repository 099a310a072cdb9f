"""Traces a function, compiles it and runs its kernels, all from one process.

This is the path of `precast generate`, without its workers, so that thousands of small programs
take minutes. It changes PyTorch and Triton for good, so it needs a process of its own.
Without a GPU, the kernels run in the interpreter. If PRECAST_TEST_ALSO_COMPILE is set, Triton
compiles them too.
"""

import functools
import itertools
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch

from harness import BUILD, ROOT
from precast.base.failures import Failure
from precast.capture import recording
from precast.generate.forward import Forward
from precast.messages import codec
from precast.messages.generate import TracedTask

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    from precast.interpreter import jit

    jit.install()
else:
    torch.cuda.init()  # the tracer turns PyTorch's own start of the GPU off
_GENERATORS = torch.cuda.default_generators
_FOLDER = tempfile.TemporaryDirectory(prefix="precast-compiled-")
_NUMBERS = itertools.count()


class Refused(Exception):
    """Precast has said that it cannot compile this."""


class GuardFailed(Exception):
    """The inputs need another code path than the one that was traced."""


class _Server:
    """A process that answers each line with one line of JSON. It is started again after a crash."""

    def __init__(self, *command):
        self._command, self._process = command, None

    def ask(self, line):
        if self._process is None:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, text=True)
        print(line, file=self._process.stdin, flush=True)
        reply = self._process.stdout.readline()
        if not reply:
            self._process = None
            raise AssertionError(f"{self._command} has crashed")
        return json.loads(reply)


_compiler = functools.cache(lambda *flags: _Server(BUILD / "bin/compile_tasks", *flags))
_TRITON = _Server(sys.executable, ROOT / "tests/harness/triton_server.py")


@dataclass
class Compiled:
    text: str
    launches: list[dict]
    is_random: bool

    @functools.cached_property
    def _forward(self):
        path = Path(_FOLDER.name) / f"solution_{next(_NUMBERS)}.py"
        path.write_text(self.text.replace("device='cuda'", f"device='{DEVICE}'"))
        if DEVICE == "cpu" and "PRECAST_TEST_ALSO_COMPILE" in os.environ:
            error = _TRITON.ask(json.dumps([str(path), self.launches]))
            assert error is None, error
        scope = {"__name__": "solution"}
        exec(compile(path.read_text(), path, "exec"), scope)
        return scope["ModelNew"]().forward

    def __call__(self, *tensors):
        try:
            return self._forward(*tensors)
        except AssertionError as error:
            if error.__traceback__.tb_next.tb_next is None:  # it is from `forward` itself
                raise GuardFailed from error
            raise


def trace_function(function, tensors, *other_groups):
    """A size is variable if it differs in another group of tensors."""
    recording.current = recording.Recording()
    names = [f"x{index}" for index in range(len(tensors))]
    try:
        forward = Forward()
        columns = zip(names, zip(tensors, *other_groups, strict=True), strict=True)
        arguments = [forward.argument(name, seen) for name, seen in columns]
        traced = forward.trace(lambda: function(*arguments))
    except Failure as failure:
        raise Refused(failure.problem.message) from None
    finally:
        # The tracer hides these, and PyTorch needs them to seed its samples on a GPU.
        torch.cuda.default_generators = _GENERATORS
    return TracedTask(traced, [], "class ModelNew:", ", ".join(["self", *names]))


def compile_task(task, flags=()):
    """tests/e2e/compile_tasks.cpp explains the flags."""
    reply = _compiler(*flags).ask(codec.to_text(task))
    assert "error" not in reply, reply["error"]
    return Compiled(reply["text"], reply["launches"], recording.current.draws > 0)


def compile_function(function, tensors, *other_groups, flags=()):
    return compile_task(trace_function(function, tensors, *other_groups), flags)
