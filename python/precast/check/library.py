"""Calls an entry point of a built library, as a C program would."""

import contextlib
import ctypes
import functools
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from precast.base.channel import Message
from precast.base.failures import Failure

_C_TYPES: dict[str, Any] = {
    "i1": ctypes.c_bool,
    "fp64": ctypes.c_double,
    **{f"i{bits}": getattr(ctypes, f"c_int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(ctypes, f"c_uint{bits}") for bits in (8, 16, 32, 64)},
}


def _c_value(parameter: Message, value: Any) -> Any:
    if parameter["is_pointer"]:
        return ctypes.c_void_p(value)
    return _C_TYPES.get(parameter["type"], ctypes.c_float)(value)


class EntryPoint:
    def __init__(self, request: Message, is_logging: bool = True) -> None:
        if is_logging:
            os.environ["PRECAST_LOG"] = "2"  # which names the variant that each call takes
        self._library = ctypes.CDLL(request["library"])
        self._prefix, self._entry = request["prefix"], request["entry"]
        self.variant: str | None = None

    def _invoke(self, name: str, *arguments: Any) -> None:
        if status := self._library[f"{self._prefix}_{name}"](*arguments):
            last_error = self._library[f"{self._prefix}_last_error"]
            last_error.restype = ctypes.c_char_p
            cause = last_error().decode(errors="replace")
            raise Failure("status", f"it returned {status}", details=cause)

    @contextlib.contextmanager
    def _reading_log(self) -> Iterator[None]:
        with tempfile.TemporaryFile() as log:
            original = os.dup(2)
            os.dup2(log.fileno(), 2)
            try:
                yield
            finally:
                os.dup2(original, 2)
                os.close(original)
                log.seek(0)
                if found := re.search(rb"\): variant (.+?) for \w+", log.read()):
                    self.variant = found[1].decode()

    def _arguments(self, values: dict[str, Any], workspace: tuple[int, int]) -> list[Any]:
        given = [_c_value(p, values.get(p["name"])) for p in self._entry["parameters"]]
        if "function" in self._entry:
            given += [ctypes.c_void_p(workspace[0]), ctypes.c_size_t(workspace[1])]
        return [None, *given]

    def workspace_bytes(self, values: dict[str, Any]) -> int:
        if "function" not in self._entry:
            return 0
        sizes = [
            _c_value(p, values[p["name"]]) for p in self._entry["parameters"] if p["is_dimension"]
        ]
        count = ctypes.c_size_t()
        self._invoke(f"{self._entry['name']}_workspace", *sizes, ctypes.byref(count))
        return count.value

    def call(self, values: dict[str, Any], workspace: tuple[int, int]) -> None:
        with self._reading_log():
            self._invoke(self._entry["name"], *self._arguments(values, workspace))

    def prepared(self, values: dict[str, Any], workspace: tuple[int, int]) -> Callable[[], Any]:
        """A call that has been seen to succeed, with as little Python in it as can be."""
        self.call(values, workspace)
        function = self._library[f"{self._prefix}_{self._entry['name']}"]
        return functools.partial(function, *self._arguments(values, workspace))

    def call_bound(self, values: dict[str, Any], workspace: tuple[int, int]) -> None:
        handle = ctypes.c_void_p()
        with self._reading_log():
            arguments = self._arguments(values, workspace)
            self._invoke(f"{self._entry['name']}_bind", *arguments, ctypes.byref(handle))
            self._invoke("rt_run", handle, None)
            self._library[f"{self._prefix}_rt_destroy"](handle)
