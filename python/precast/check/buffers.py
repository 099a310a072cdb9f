"""Tensors that show what a kernel did to them: poisoned when fresh, and with guards around."""

from collections.abc import Sequence
from typing import Any

import torch

from precast.base.failures import Failure

_GUARD_BYTES = 4096
_GUARD = 0x45  # as floats, large enough to spoil a result, and small enough that an addition shows
_ALIGNMENT = 256


def poison_byte(dtype: Any) -> int:
    """Floats become NaN. Integers become a number that no result is likely to be, unlike -1."""
    if "fnuz" in str(dtype):
        return 0x80
    return 0xFF if dtype.is_floating_point or dtype.is_complex else 0xA5


def bytes_of(tensor: Any) -> Any:
    """With one more dimension, for the bytes of each element."""
    dense = tensor.detach().clone(memory_format=torch.contiguous_format).reshape(-1)
    size = tensor.element_size()
    if dense.numel() == 0:
        return torch.empty((*tensor.shape, size), dtype=torch.uint8, device=tensor.device)
    return dense.as_strided((dense.numel(),), (1,)).view(torch.uint8).reshape(*tensor.shape, size)


def copy_of(tensor: Any) -> Any:
    """With the same strides, which `clone` keeps only if there are no gaps."""
    return Buffer.holding("a copy", tensor, tensor.device).tensor


class Buffer:
    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        strides: Sequence[int],
        dtype: Any,
        device: Any,
        shift: int = 0,
    ) -> None:
        """`shift` is how many bytes it lies past an aligned address."""
        strides = strides or torch.empty(tuple(shape), device="meta").stride()
        last = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        self.name = name
        self.nbytes: int = 0 if 0 in shape else (last + 1) * dtype.itemsize
        total = self.nbytes + 2 * (_GUARD_BYTES + _ALIGNMENT)
        self._whole = torch.full((total,), _GUARD, dtype=torch.uint8, device=device)
        self._start = _GUARD_BYTES + -self._whole.data_ptr() % _ALIGNMENT + shift
        self.address: int = self._whole.data_ptr() + self._start
        self.raw = self._whole[self._start : self._start + self.nbytes]
        storage = self._whole.untyped_storage()[self._start : self._start + self.nbytes]
        self.tensor = torch.empty(0, dtype=dtype, device=device)
        self.tensor.set_(storage, 0, tuple(shape), tuple(strides))
        self.poison()

    @staticmethod
    def holding(name: str, tensor: Any, device: Any, shift: int = 0) -> "Buffer":
        buffer = Buffer(name, tensor.shape, tensor.stride(), tensor.dtype, device, shift)
        buffer.fill(tensor)
        return buffer

    @staticmethod
    def of_bytes(name: str, count: int, device: Any) -> "Buffer":
        """Poisoned so that floats of any width in it are NaN."""
        return Buffer(name, (count,), (), torch.float8_e5m2, device)

    def poison(self) -> None:
        self.raw.fill_(poison_byte(self.tensor.dtype))

    def fill(self, values: Any) -> None:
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
