"""What the entry points take, return and raise."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

if "t" in sys.abiflags and sys.version_info >= (3, 15):
    raise ImportError(
        f"{__package__} cannot be used with free-threaded CPython 3.15 or later; "
        "use free-threaded 3.13 or 3.14, or a standard build"
    )

from . import _native

# The library's own statuses, with which nothing was enqueued. 1 to 999 are the driver's.
NO_DRIVER, NO_CODE, NO_VARIANT, INVALID_ARGUMENT, DISABLED, BAD_WEIGHTS = range(1000, 1006)

Stream = Any  # a stream of PyTorch, CuPy or cuda.core, or its address
Model = Any  # an open model, which is closed when nothing refers to it
Path = str | os.PathLike[str]


class Tensor(Protocol):
    def __dlpack_device__(self) -> tuple[int, int]: ...


class Error(RuntimeError):
    """A status other than 0. Its text names the entry point, the values and the cause."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return self.message


_native.set_error_type(Error)


class Bound:
    """A call with its arguments fixed, as a graph. It keeps its tensors alive."""

    def __init__(self, entry: int, stream: Stream, *arguments: object) -> None:
        self._handle = _native.bind(entry, stream, *arguments)
        self._arguments = arguments

    def run(self, stream: Stream = None) -> None:
        """Enqueues the call, on any stream of its device."""
        _native.run(self._handle or _refuse_closed(), stream)

    def close(self) -> None:
        """Frees the graph now, and lets go of the tensors."""
        self._handle = None
        self._arguments = ()

    def __enter__(self) -> Bound:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _rebind(self, entry: int, *arguments: object) -> None:
        _native.rebind(entry, self._handle or _refuse_closed(), *arguments)
        self._arguments = arguments


def _open_model(number: int, stream: Stream, weights: Path) -> Model:
    return _native.open_model(number, stream, os.fsencode(weights))


def _refuse_closed() -> None:
    raise Error(INVALID_ARGUMENT, "this bound call is closed")


def load(stream: Stream = None) -> None:
    """Loads every kernel for the stream's device now. Otherwise each is loaded at its first use."""
    _native.load(stream)


class _Operator(NamedTuple):
    function: Callable[..., None]
    schema: str
    written: list[str]


_operators: list[_Operator] = []


def register_torch_operators(namespace: str = __package__.rpartition(".")[2]) -> None:
    """Makes each entry point `torch.ops.NAMESPACE.NAME`, which `torch.compile` can trace."""
    import torch

    for function, schema, written in _operators:
        name = f"{namespace}::{function.__name__}"
        operator = torch.library.custom_op(name, function, mutates_args=written, schema=schema)
        operator.register_fake(lambda *_: None)
