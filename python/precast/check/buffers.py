"""Tensors that show what a kernel did to them.

A new buffer is filled with poison, which shows elements that were never written. Guard bytes on
both sides show writes out of bounds.
"""

from collections.abc import Sequence

import torch

from precast.base.failures import Failure

_GUARD_BYTES = 4096
# Read as floats, these bytes are large enough to spoil a result, and small enough for an atomic
# addition to change them.
_GUARD = 0x45
_ALIGNMENT = 256


def poison_byte(dtype: torch.dtype) -> int:
    """Floats become NaN. Integers get an unlikely value, because -1 is a common result."""
    if "fnuz" in str(dtype):
        return 0x80
    return 0xFF if dtype.is_floating_point or dtype.is_complex else 0xA5


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """The result has one more dimension, which holds the bytes of each element."""
    dense = tensor.detach().clone(memory_format=torch.contiguous_format).reshape(-1)
    size = tensor.element_size()
    if dense.numel() == 0:
        return torch.empty((*tensor.shape, size), dtype=torch.uint8, device=tensor.device)
    return dense.as_strided((dense.numel(),), (1,)).view(torch.uint8).reshape(*tensor.shape, size)


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    """Keeps the strides. `clone` keeps them only if the tensor has no gaps."""
    return Buffer.holding("a copy", tensor, tensor.device).tensor


class Buffer:
    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        strides: Sequence[int],
        dtype: torch.dtype,
        device: torch.device | str,
        misalignment: int = 0,
    ) -> None:
        """`misalignment` is how many bytes the buffer starts past an aligned address."""
        strides = strides or torch.empty(tuple(shape), device="meta").stride()
        last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        self.name = name
        self.nbytes: int = 0 if 0 in shape else (last + 1) * dtype.itemsize
        total = self.nbytes + 2 * (_GUARD_BYTES + _ALIGNMENT)
        self._whole = torch.full((total,), _GUARD, dtype=torch.uint8, device=device)
        self._start = _GUARD_BYTES + -self._whole.data_ptr() % _ALIGNMENT + misalignment
        self.address: int = self._whole.data_ptr() + self._start
        self.raw = self._whole[self._start : self._start + self.nbytes]
        storage = self._whole.untyped_storage()[self._start : self._start + self.nbytes]
        self.tensor = torch.empty(0, dtype=dtype, device=device)
        self.tensor.set_(storage, 0, tuple(shape), tuple(strides))
        self.poison()

    @staticmethod
    def holding(
        name: str, tensor: torch.Tensor, device: torch.device | str, misalignment: int = 0
    ) -> "Buffer":
        buffer = Buffer(name, tensor.shape, tensor.stride(), tensor.dtype, device, misalignment)
        buffer.fill(tensor)
        return buffer

    @staticmethod
    def of_bytes(name: str, count: int, device: torch.device | str) -> "Buffer":
        """Poisoned so that floats of any width in it are NaN."""
        return Buffer(name, (count,), (), torch.float8_e5m2, device)

    def poison(self) -> None:
        self.raw.fill_(poison_byte(self.tensor.dtype))

    def fill(self, values: torch.Tensor) -> None:
        once = tuple(slice(0, 1) if step == 0 else slice(None) for step in self.tensor.stride())
        self.tensor[once].copy_(values.detach()[once])

    def check_guards(self) -> None:
        size, end = self.tensor.element_size(), self._start + self.nbytes
        for guard, offset in ((self._whole[end:], self.nbytes), (self._whole[: self._start], None)):
            touched = (guard != _GUARD).nonzero()
            if len(touched):
                first = int(touched[0]) + (-self._start if offset is None else offset)
                raise Failure(
                    "out_of_bounds",
                    f"it writes out of bounds: element {first // size} of {self.name}, "
                    f"which has {self.nbytes // size}",
                    hint="check the mask and the grid",
                )
