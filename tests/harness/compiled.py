"""Traces a function, compiles it and runs its kernels, all from one process.

This is the path of `precast generate`, without its workers, so that thousands of small programs take
minutes. It changes PyTorch and Triton for good, so it needs a process of its own.
"""

import functools
import json
import linecache
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch

from harness import BUILD, ROOT

sys.path.insert(0, str(ROOT / "python"))
from precast.base.failures import Failure
from precast.capture import recording
from precast.generate.forward import Forward
from precast.messages import codec
from precast.messages.generate import TracedTask

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    from precast.interpreter import jit

    jit.install()
_FOLDER = tempfile.TemporaryDirectory(prefix="precast-compiled-")


class Refused(Exception):
    """Precast has said that it cannot compile this."""


@functools.cache
def _compiler():
    return subprocess.Popen(
        [BUILD / "bin/compile_tasks"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def _ask_compiler(task):
    if _compiler().poll() is not None:
        _compiler.cache_clear()
    print(codec.to_text(task), file=_compiler().stdin, flush=True)
    reply = json.loads(_compiler().stdout.readline() or '{"error": "the compiler has crashed"}')
    assert "error" not in reply, reply["error"]
    return reply


@dataclass
class Compiled:
    text: str
    launches: int
    is_random: bool

    @functools.cached_property
    def _forward(self):
        path = Path(_FOLDER.name) / "solution.py"
        text = self.text.replace("device='cuda'", f"device='{DEVICE}'")
        path.write_text(text)
        linecache.clearcache()
        scope = {"__name__": "solution"}
        exec(compile(text, path, "exec"), scope)
        return scope["ModelNew"]().forward

    def __call__(self, *tensors):
        """Raises AssertionError if the sizes break one of its guards."""
        return self._forward(*tensors)


def compile_function(function, tensors, *other_groups):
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
    reply = _ask_compiler(TracedTask(traced, [], "class ModelNew:", ", ".join(["self", *names])))
    return Compiled(reply["text"], reply["launches"], recording.current.draws > 0)
