"""A real `torch.Tensor` on the GPU that has a type and a layout, but no data.

PyTorch parses the arguments of every call on one, and sends the call through its dispatcher. The
methods here are those that do not reach the dispatcher, or that would add needless guards first.
"""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NoReturn

import torch

from precast.base.user_values import UserValue
from precast.capture import numbers, recording
from precast.capture.addresses import TracedAddress, refuse_address
from precast.capture.numbers import Size, text_of
from precast.capture.views import View
from precast.sizes.operators import Scalar

DEVICE = torch.device("cuda", 0)


def refuse_computation(name: str = "") -> NoReturn:
    """By default, the message names the PyTorch function that the user's code has called."""
    name = name or recording.current.call.name
    if recording.current.fuses:
        recording.refuse(
            f"no template covers `{name}`", "write it in other operations, or as a kernel"
        )
    recording.refuse(
        f"`{name}` is a PyTorch computation",
        "an exported function may only allocate, view, copy and launch kernels; "
        "do this in a kernel, pass its result as an input, or set `fuse = true`",
    )


def refuse_reading(what: str) -> NoReturn:
    recording.refuse(
        f"{what} needs the data of a tensor, which a call never waits for",
        "pass the value as a scalar or a dimension, or `replace` the helper that computes it",
    )


def _refusing(what: str) -> Callable[..., NoReturn]:
    return lambda *arguments, **keywords: refuse_reading(what)


class Shape(tuple[Size, ...]):
    """Unlike `torch.Size`, it never asks for the values of its sizes."""

    @property  # type: ignore[misc]
    def __class__(self) -> UserValue:
        return torch.Size

    def numel(self) -> Size:
        return math.prod(self)

    def __getitem__(self, index: UserValue) -> UserValue:
        found: UserValue = super().__getitem__(index)
        return Shape(found) if isinstance(index, slice) else found

    def __add__(self, other: UserValue) -> "Shape":
        return Shape((*self, *other))


class Tensor(torch.Tensor):  # type: ignore[misc]
    _precast_view: View

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, *arguments: object, **keywords: object) -> NoReturn:
        recording.refuse("uses a tensor of the function outside its call, or in another thread")

    device = DEVICE
    is_cuda = True

    @property
    def dtype(self) -> torch.dtype:
        return self._precast_view.dtype

    @property
    def shape(self) -> Shape:
        sizes = self._precast_view.sizes
        return (Shape if any(map(numbers.is_symbolic, sizes)) else torch.Size)(sizes)

    @property
    def ndim(self) -> int:
        return self._precast_view.ndim

    @property
    def nbytes(self) -> Size:
        return self.numel() * self._precast_view.itemsize

    @property
    def data(self) -> "Tensor":
        return tensor_of(self._precast_view)

    @data.setter
    def data(self, other: UserValue) -> None:
        if type(other) is not Tensor:
            recording.refuse("assigns to `data` what is neither an input nor allocated by it")
        become(self, view_of(other))

    def size(self, dim: Size | None = None) -> UserValue:
        return self.shape if dim is None else self.shape[self._existing_axis(dim)]

    def stride(self, dim: Size | None = None) -> UserValue:
        strides = self._precast_view.strides
        return tuple(strides) if dim is None else strides[self._existing_axis(dim)]

    def _existing_axis(self, dim: Size) -> int:
        if self.ndim == 0:
            raise IndexError(f"dimension {int(dim)} is given, but the tensor has no dimensions")
        return self._precast_view.axis(dim)

    def dim(self) -> int:
        return self.ndim

    def numel(self) -> Size:
        return self._precast_view.count

    nelement = numel

    def storage_offset(self) -> Size:
        return self._precast_view.offset

    def is_contiguous(self, memory_format: torch.memory_format = torch.contiguous_format) -> bool:
        return self._precast_view.is_contiguous(memory_format)

    def contiguous(self, memory_format: torch.memory_format = torch.contiguous_format) -> "Tensor":
        if self.is_contiguous(memory_format):
            return self
        copied: Tensor = torch.ops.aten.contiguous(self, memory_format=memory_format)
        return copied

    # PyTorch's own two methods select the device first, which a build of it without CUDA cannot.
    def copy_(self, src: UserValue, non_blocking: bool = False) -> "Tensor":
        is_tensor = isinstance(src, torch.Tensor)
        (torch.ops.aten.copy_.default if is_tensor else torch.ops.aten.fill_)(self, src)
        return self

    if TYPE_CHECKING:  # without these, mypy takes the number on the right to give the result

        def _operator(self, other: object) -> UserValue: ...

        __eq__ = __ne__ = __lt__ = __gt__ = __add__ = __mul__ = __truediv__ = _operator
        __and__ = __rshift__ = _operator

    def __invert__(self) -> "Tensor":
        inverted: Tensor = self.bitwise_not()
        return inverted

    def data_ptr(self) -> TracedAddress:
        view = self._precast_view
        return TracedAddress(view.memory, view.offset * view.itemsize)

    untyped_storage = storage = __dlpack__ = refuse_address
    item, tolist, numpy = _refusing("`.item()`"), _refusing("`.tolist()`"), _refusing("`.numpy()`")
    __array__ = _refusing("NumPy")
    __bool__ = _refusing("this branch")
    __index__ = __int__ = __float__ = _refusing("turning a tensor into a number")

    def __len__(self) -> int:
        return int(length_of(self))

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(length_of(self)))

    def __hash__(self) -> int:
        return id(self)

    def __deepcopy__(self, memo: object) -> "Tensor":
        copied: Tensor = self.clone()
        return copied

    def __repr__(self) -> str:
        return f"tensor(..., size=({', '.join(map(text_of, self.shape))}), dtype={self.dtype})"

    def __format__(self, spec: str) -> str:
        return repr(self)


Operand = Tensor | Scalar


def view_of(tensor: Tensor) -> View:
    return tensor._precast_view


def tensor_of(view: View) -> Tensor:
    with torch._C.DisableTorchFunction():
        tensor: Tensor = torch.Tensor._make_wrapper_subclass(
            Tensor,
            view.sizes,
            strides=view.strides,
            storage_offset=view.offset,
            dtype=view.dtype,
            device=DEVICE,
            storage_size=0,
        )
    tensor._precast_view = view
    return tensor


def become(tensor: Tensor, view: View) -> Tensor:
    """Changes the tensor in place, as `squeeze_` does."""
    other = tensor_of(view)
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        torch._C.TensorBase.data.__set__(tensor, other)
    tensor._precast_view = view
    return tensor


def length_of(tensor: Tensor) -> Size:
    if tensor.ndim == 0:
        raise TypeError("len() of a 0-d tensor")
    return view_of(tensor).sizes[0]
