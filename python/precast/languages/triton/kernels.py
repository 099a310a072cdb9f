"""Finds a kernel, and the decorators around it."""

import contextlib
import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from triton.runtime.autotuner import Autotuner, Heuristics

from precast.base import sources
from precast.base.failures import Failure, place
from precast.base.user_values import UserValue
from precast.languages.triton.descriptions import Function
from precast.languages.triton.messages import GeneratedKernel
from precast.languages.triton.restore import Restorer, jit_function_in, layers_of
from precast.messages.common import Place, Problem, Reference

if TYPE_CHECKING:
    from triton.runtime.jit import JITFunction


@dataclass
class Kernel:
    layers: list[UserValue]  # the outermost first
    function: "JITFunction"


def _unwrap(found: object) -> Kernel | None:
    *layers, function = layers_of(found) or [None]
    return None if function is None else Kernel(layers, function)


def find_kernel(source: Reference) -> Kernel:
    name = source.name
    try:
        kernel = _unwrap(sources.resolve(source))
        problem = f"`{name}` is not a @triton.jit function"
    except Failure as failure:
        kernel, problem = None, failure.problem.message
    if kernel is None:
        known = [key for key, value in vars(sources.module_of(source)).items() if _unwrap(value)]
        raise Failure.of(Problem("unknown_name", problem, name=name, known=known, is_source=True))
    for layer in kernel.layers:
        if not isinstance(layer, Autotuner | Heuristics) and not hasattr(layer, "run"):
            raise Failure(
                "refused",
                f"there is no telling what the decorator `{type(layer).__name__}` does at a launch",
                hint=f"to build what it wraps, name `{name}.fn`",
            )
    return kernel


def _import_generated(kernel: GeneratedKernel) -> "JITFunction":
    digest = hashlib.sha256(kernel.text.encode()).hexdigest()[:16]
    path = Path(tempfile.gettempdir(), f"tiles_{digest}.py")
    path.write_text(kernel.text)
    found = sources.resolve(Reference(kernel.name, file=str(path)))
    return jit_function_in(found) or found


@contextlib.contextmanager
def described_function(description: Function | GeneratedKernel) -> "Iterator[JITFunction]":
    """The @jit function, while the globals that it reads have the values of its launch."""
    with contextlib.ExitStack() as undo:
        if isinstance(description, GeneratedKernel):
            yield _import_generated(description)
        else:
            yield Restorer(undo).kernel(description)


_kept = contextlib.ExitStack()


def find_function(description: Function | GeneratedKernel) -> "JITFunction":
    """For a process that uses one kernel and then ends."""
    return _kept.enter_context(described_function(description))


def definition_of(function: "JITFunction") -> tuple[str, int, int]:
    """The file and line of a @jit function's `def`, and how far that is indented."""
    for offset, text in enumerate(function.raw_src):
        if text.lstrip().startswith("def "):
            line = function.starting_line_number + offset
            return function.fn.__code__.co_filename, line, len(text) - len(text.lstrip())
    return function.fn.__code__.co_filename, function.starting_line_number, 0


def place_of_callable(function: object) -> Place | None:
    code = getattr(getattr(function, "func", function), "__code__", None)
    return place(code.co_filename, code.co_firstlineno) if code else None


def name_of_callable(function: object) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))
