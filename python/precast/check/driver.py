"""The Python half of the CPU driver in src/cpu_driver. It interprets what a library launches."""

import ctypes
import hashlib
import os
import struct
from collections.abc import Callable, MutableSequence, Sequence
from contextlib import AbstractContextManager, nullcontext
from ctypes import CFUNCTYPE, POINTER, c_int, c_size_t, c_uint, c_uint64, c_void_p

from triton.runtime.jit import JITFunction

from precast.base.failures import Failure
from precast.check.buffers import Buffer
from precast.check.launches import LaunchedKernels
from precast.check.packed import arguments_of
from precast.interpreter.launch import run_grid
from precast.interpreter.limits import Memory, Region, needs_gpu
from precast.languages.triton.kernels import described_function, find_kernel
from precast.languages.triton.recipes import Recipe
from precast.messages.check import CpuDevice

_CALLBACKS = {
    "launch": CFUNCTYPE(c_int, c_void_p, c_uint, c_uint, c_uint, POINTER(c_void_p)),
    "fill": CFUNCTYPE(c_int, c_uint64, c_size_t, c_uint, c_uint),
    "copy": CFUNCTYPE(c_int, c_uint64, c_uint64, c_size_t),
    "allocate": CFUNCTYPE(c_int, POINTER(c_uint64), c_size_t),
}
_DIGEST_LENGTH = 24


class _Host(ctypes.Structure):
    _fields_ = (("chip", c_int * 3), *_CALLBACKS.items())


def _image_at(address: int) -> bytes:
    header = ctypes.string_at(address, 64)
    if not header.startswith(b"\x7fELF"):
        return ctypes.string_at(address)  # PTX
    programs, sections, *sizes = struct.unpack_from("<QQ6xHHHH", header, 32)
    end = max(programs + sizes[0] * sizes[1], sections + sizes[2] * sizes[3])
    return ctypes.string_at(address, end)


class CpuDriver:
    def __init__(
        self, device: CpuDevice, recipes: dict[str, Recipe], launched: LaunchedKernels
    ) -> None:
        """`launched` has the kernels that the reference ran, for recipes that have only a name."""
        self.buffers: list[Buffer] = []
        self.calls_other_kernels = False  # for operators; not all of those have a recipe
        self._error: BaseException | None = None
        self._recipes, self._launched = recipes, launched
        name = "libamdhip64.so" if device.target.backend == "hip" else "libcuda.so.1"
        # The library asks for a driver by name, and is given the one that is already loaded.
        self._host = _Host.in_dll(
            ctypes.CDLL(os.path.join(device.driver_folder, name)), "precast_host"
        )
        self._host.chip[:] = device.architecture, device.sm_count, device.shared_bytes
        for field, signature in _CALLBACKS.items():
            setattr(self._host, field, signature(self._guarded(getattr(self, f"_{field}"))))

    def _guarded(self, work: Callable[..., None]) -> Callable[..., int]:
        """As on a GPU, a fault stops all later work, and is reported by `synchronize`."""

        def run(*arguments: object) -> int:
            try:
                if self._error is None:
                    work(*arguments)
            except BaseException as error:
                self._error = error
            return 0

        return run

    def synchronize(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            raise error

    def _memory(self) -> Memory:
        return Memory(Region(b.address, b.address + b.nbytes, b.name) for b in self.buffers)

    def _function_of(self, recipe: Recipe) -> AbstractContextManager[JITFunction]:
        """The kernel as it was compiled, whatever Python has done to its globals since."""
        if recipe.kernel is not None:
            return described_function(recipe.kernel)
        if recipe.source is not None:
            return nullcontext(find_kernel(recipe.source).function)
        name = recipe.local_name
        launched = self._launched.get(name) or needs_gpu(
            f"`{name}`, which only the exported function can make, with another reference"
        )
        # The first version of the outline does not say what the kernel captured.
        if not recipe.identity and len(launched) > 1:
            needs_gpu(f"one of several kernels named `{name}`, until it is vendored again")
        identity = recipe.identity or next(iter(launched))
        if identity not in launched:
            message = f"its `{name}` was compiled with other captured values than Python's has"
            raise Failure("dispatch", message)
        function, captured = launched[identity]
        return captured.reinstated(function)

    def _launch(self, image: int, x: int, y: int, z: int, parameters: Sequence[int]) -> None:
        digest = hashlib.sha256(_image_at(image)).hexdigest()[:_DIGEST_LENGTH]
        if digest not in self._recipes and self.calls_other_kernels:
            needs_gpu("an operator's kernel that is not in Triton")
        if digest not in self._recipes:
            raise Failure("dispatch", "it launches a binary that is not among this target's")
        recipe = self._recipes[digest]
        if recipe.is_cooperative:
            needs_gpu("a cooperative launch")
        with self._function_of(recipe) as function:
            arguments = arguments_of(recipe, function.arg_names, parameters)
            run_grid(function, arguments, (x, y, z), self._memory())

    def _fill(self, address: int, count: int, element_bytes: int, pattern: int) -> None:
        self._memory().check_range(address, count * element_bytes, "fills")
        data = pattern.to_bytes(element_bytes, "little") * count
        ctypes.memmove(address, data, len(data))

    def _copy(self, to: int, source: int, count: int) -> None:
        for address in (to, source):
            self._memory().check_range(address, count, "copies")
        ctypes.memmove(to, source, count)

    def _allocate(self, address: MutableSequence[int], count: int) -> None:
        self.buffers.append(Buffer.of_bytes("the library's own memory", count, "cpu"))
        address[0] = self.buffers[-1].address
