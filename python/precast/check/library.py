"""Calls an entry point of a built library, as a C program would."""

import contextlib
import ctypes
import functools
import os
import re
import tempfile
from collections.abc import Callable, Iterator

from precast.base.failures import Failure
from precast.check.operators import Callback
from precast.check.values import Scalars
from precast.messages.check import EntryPoint, Library, Parameter

Workspace = tuple[int, int]  # its address, and its size in bytes

_C_TYPES: dict[str, Callable[..., object]] = {
    "pointer": ctypes.c_void_p,
    "i1": ctypes.c_bool,
    "fp64": ctypes.c_double,
    **{f"i{bits}": getattr(ctypes, f"c_int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(ctypes, f"c_uint{bits}") for bits in (8, 16, 32, 64)},
}


def _c_type(type_name: str, is_pointer: bool) -> Callable[..., object]:
    return _C_TYPES.get("pointer" if is_pointer else type_name, ctypes.c_float)


def _c_value(parameter: Parameter, value: float | None) -> object:
    return _c_type(parameter.type, parameter.is_pointer)(value)


class NativeEntryPoint:
    def __init__(
        self, library: Library, entry: EntryPoint, device: str, is_logging: bool = True
    ) -> None:
        if is_logging:
            os.environ["PRECAST_LOG"] = "2"  # the log then names the variant that each call takes
        self._library = ctypes.CDLL(library.path)
        self._prefix, self._entry = library.prefix, entry
        self.variant: str | None = None
        self._callbacks: list[Callback] = []
        for spec in entry.function.operators if entry.function else []:
            if spec.is_callback and entry.function:
                self._callbacks.append(Callback(spec, entry.function.source, device, _c_type))
                self._invoke(f"rt_set_{spec.name}_callback", self._callbacks[-1].pointer, None)
        self._model = ctypes.c_void_p()
        if entry.model:
            from precast.check.models import checkpoint_of  # this imports Triton

            path = os.fsencode(checkpoint_of(entry))
            self._invoke(f"{entry.model}_open", None, path, ctypes.byref(self._model))

    def _invoke(self, name: str, *arguments: object) -> None:
        if status := self._library[f"{self._prefix}_{name}"](*arguments):
            for callback in self._callbacks:
                if error := callback.error:
                    callback.error = None
                    raise error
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
                # A function's line comes after those of the kernels that it calls for operators.
                # The run of a bound call names no variant.
                if found := re.findall(rb"\): variant (?!\(bound)(.+?) for \w+", log.read()):
                    self.variant = found[-1].decode()

    def _arguments(self, values: Scalars, workspace: Workspace) -> list[object]:
        given = [
            _c_value(p, values.get(p.name)) for p in self._entry.parameters if not p.is_reading
        ]
        if self._entry.model:
            given[0] = self._model
        if self._entry.function is not None:
            given += [ctypes.c_void_p(workspace[0]), ctypes.c_size_t(workspace[1])]
        return [None, *given]

    def workspace_bytes(self, values: Scalars) -> int:
        if self._entry.function is None:
            return 0
        sizes = [_c_value(p, values[p.name]) for p in self._entry.parameters if p.is_dimension]
        count = ctypes.c_size_t()
        self._invoke(f"{self._entry.name}_workspace", *sizes, ctypes.byref(count))
        return count.value

    def call(self, values: Scalars, workspace: Workspace) -> None:
        with self._reading_log():
            self._invoke(self._entry.name, *self._arguments(values, workspace))

    def prepared(self, values: Scalars, workspace: Workspace) -> Callable[[], object]:
        """Checks that the call succeeds. Returns it with as little Python overhead as possible."""
        self.call(values, workspace)
        function = self._library[f"{self._prefix}_{self._entry.name}"]
        return functools.partial(function, *self._arguments(values, workspace))

    def call_bound(self, values: Scalars, workspace: Workspace) -> None:
        handle = ctypes.c_void_p()
        with self._reading_log():
            arguments = self._arguments(values, workspace)
            self._invoke(f"{self._entry.name}_bind", *arguments, ctypes.byref(handle))
            self._invoke("rt_run", handle, None)
            self._library[f"{self._prefix}_rt_destroy"](handle)
