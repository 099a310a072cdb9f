"""Finds a kernel, and the decorators around it."""

import hashlib
import inspect
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITFunction

from precast import sources
from precast.channel import Message
from precast.failures import Failure, place


@dataclass
class Kernel:
    layers: list[Any]  # the outermost first
    function: Any


def _unwrap(found: Any) -> Kernel | None:
    layers: list[Any] = []
    while not isinstance(found, JITFunction):
        attributes = getattr(found, "__dict__", {})
        if "fn" not in attributes or inspect.isclass(found) or len(layers) > 32:
            return None
        layers.append(found)
        found = attributes["fn"]
    return Kernel(layers, found)


def find_kernel(source: Message) -> Kernel:
    name = source["name"]
    try:
        kernel = _unwrap(sources.resolve(source))
        problem = f"`{name}` is not a @triton.jit function"
    except Failure as failure:
        kernel, problem = None, failure.fields["message"]
    if kernel is None:
        known = [key for key, value in vars(sources.module_of(source)).items() if _unwrap(value)]
        raise Failure("unknown_name", problem, name=name, known=known, is_source=True)
    for layer in kernel.layers:
        if not isinstance(layer, Autotuner | Heuristics) and not hasattr(layer, "run"):
            raise Failure(
                "refused",
                f"there is no telling what the decorator `{type(layer).__name__}` does at a launch",
                hint=f"to build what it wraps, name `{name}.fn`",
            )
    return kernel


def reference_to(function: Any) -> Message | None:
    """How another process can find this @jit function, if it has a name that leads to it."""
    reference = {"module": function.fn.__module__, "name": function.fn.__qualname__}
    found: Any = sys.modules.get(reference["module"])
    for name in reference["name"].split("."):
        found = getattr(found, name, None)
    kernel = _unwrap(found)
    return reference if kernel is not None and kernel.function is function else None


def find_function(reference: Message) -> Any:
    """The @jit function inside whatever decorators it has."""
    if "text" in reference:  # which the tile library rendered
        path = Path(
            tempfile.gettempdir(),
            f"tiles_{hashlib.sha256(reference['text'].encode()).hexdigest()[:16]}.py",
        )
        path.write_text(reference["text"])
        reference = {"file": str(path), "name": reference["name"]}
    kernel = _unwrap(sources.resolve(reference))
    assert kernel is not None
    return kernel.function


def definition_of(function: Any) -> tuple[str, int, int]:
    """The file and line of a @jit function's `def`, and how far that is indented."""
    for offset, text in enumerate(function.raw_src):
        if text.lstrip().startswith("def "):
            line = function.starting_line_number + offset
            return function.fn.__code__.co_filename, line, len(text) - len(text.lstrip())
    return function.fn.__code__.co_filename, function.starting_line_number, 0


def place_of_callable(function: Any) -> Message:
    code = getattr(getattr(function, "func", function), "__code__", None)
    return place(code.co_filename, code.co_firstlineno) if code else {}


def name_of_callable(function: Any) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))
