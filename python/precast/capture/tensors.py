"""A tensor that has a type, a layout and a place in memory, but no data."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NoReturn, TypeVar

import torch

from precast.base.addresses import Address
from precast.base.user_values import UserValue
from precast.capture import layouts, numbers, recording
from precast.capture.conditions import Condition
from precast.capture.numbers import Size, text_of
from precast.messages import trace
from precast.sizes import formulas
from precast.sizes.operators import ARITHMETIC, COMPARISONS, Scalar

DEVICE = torch.device("cuda", 0)
WORKSPACE_ALIGNMENT = 256

# Its arguments and its result are those of the PyTorch function that it replaces.
Operation = Callable[..., UserValue]
_Operation = TypeVar("_Operation", bound=Operation)
# By PyTorch's name. Each serves both as a method and as a function of `torch`.
OPERATIONS: dict[str, Operation] = {}


def operation(*names: str) -> Callable[[_Operation], _Operation]:
    def register(function: _Operation) -> _Operation:
        OPERATIONS.update(dict.fromkeys(names, function))
        return function

    return register


def refuse_computation(name: str) -> NoReturn:
    if recording.current.copy_into:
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


@dataclass(eq=False)
class Storage:
    bytes: Size = 0
    parameter: str | None = None  # the C parameter that it is, if it is not a temporary
    address: int = 0  # of a parameter, in this run
    is_writable: bool = True
    origin: UserValue = None  # the elementwise operation that filled it
    index: int = field(init=False)

    def __post_init__(self) -> None:
        self.index = len(recording.current.storages)
        size = "" if self.parameter else text_of(self.bytes)
        entry = trace.Storage(self.parameter or "", size, place=recording.here())
        recording.current.storages.append(entry)

    @property
    def entry(self) -> trace.Storage:
        return recording.current.storages[self.index]


class Shape(tuple[Size, ...]):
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


@dataclass(eq=False, repr=False)
class Tensor:
    memory: Storage
    dtype: torch.dtype
    sizes: list[Size]
    strides: list[Size]
    offset: Size = 0  # in elements

    device = DEVICE
    layout = torch.strided
    is_cuda = is_leaf = True
    is_cpu = is_meta = is_xpu = is_mps = is_sparse = is_nested = is_quantized = False
    requires_grad = False
    grad = grad_fn = None

    @property  # type: ignore[misc]
    def __class__(self) -> UserValue:
        return torch.Tensor

    @classmethod
    def __torch_function__(cls, function: Operation, *rest: object, **keywords: object) -> NoReturn:
        """Its presence makes PyTorch hand a call over to the tracing mode, not reject it."""
        refuse_computation(getattr(function, "__name__", str(function)))

    def viewed(self, **changes: UserValue) -> "Tensor":
        fields = {name: getattr(self, name) for name in ("dtype", "sizes", "strides", "offset")}
        return Tensor(self.memory, **{**fields, **changes})

    def become(self, other: "Tensor") -> "Tensor":
        vars(self).update(vars(other))
        return self

    def axis(self, dim: Size, extra: int = 0) -> int:
        rank, index = max(len(self.sizes) + extra, 1), int(dim)
        if not -rank <= index < rank:
            raise IndexError(f"dimension {index} is out of range for a tensor of rank {rank}")
        return index % rank

    def length(self) -> Size:
        if not self.sizes:
            raise TypeError("len() of a 0-d tensor")
        return self.sizes[0]

    def is_same_view(self, other: "Tensor") -> bool:
        mine, theirs = ([t.offset, *t.sizes, *t.strides] for t in (self, other))
        is_alike = (self.memory, self.dtype, len(mine)) == (other.memory, other.dtype, len(theirs))
        return is_alike and all(map(numbers.is_same, mine, theirs))

    def pointer(self) -> trace.Pointer:
        """Its address, for the tool."""
        return trace.Pointer(self.memory.index, text_of(self.offset * self.itemsize))

    def check_writable(self, what: str) -> None:
        if not self.memory.is_writable:
            name = self.memory.parameter
            recording.refuse(
                f"{what} writes to the input `{name}`",
                f"if it is to be updated in place, declare it as `{name}: mut ...`",
            )

    @property
    def shape(self) -> Shape:
        return Shape(self.sizes)

    @property
    def ndim(self) -> int:
        return len(self.sizes)

    @property
    def itemsize(self) -> int:
        return int(self.dtype.itemsize)

    @property
    def nbytes(self) -> Size:
        return math.prod(self.sizes) * self.itemsize

    def _attribute(self, name: str) -> object:
        if name in ("T", "mT", "data"):
            return OPERATIONS[name](self)
        if name in OPERATIONS and hasattr(torch.Tensor, name):
            return partial(OPERATIONS[name], self)
        if name.startswith("__") or not hasattr(torch.Tensor, name):
            raise AttributeError(f"'Tensor' object has no attribute '{name}'")
        if name in ("item", "tolist", "cpu", "numpy"):
            return lambda *arguments, **keywords: refuse_reading(f"`.{name}()`")
        if callable(getattr(torch.Tensor, name)):
            return lambda *arguments, **keywords: refuse_computation(f"Tensor.{name}")
        refuse_computation(f"Tensor.{name}")

    if TYPE_CHECKING:
        # The methods come from OPERATIONS, and the operators are set on the class later.
        def __getattr__(self, name: str) -> Callable[..., "Tensor"]: ...
        def size(self, dim: Size) -> Size: ...
        def numel(self) -> Size: ...
        def is_floating_point(self) -> bool: ...
        def chunk(self, chunks: Size, dim: Size) -> tuple["Tensor", ...]: ...
        def __neg__(self) -> "Tensor": ...
        def __invert__(self) -> "Tensor": ...
        def __eq__(self, other: object) -> "Tensor": ...  # type: ignore[override]
        def __ne__(self, other: object) -> "Tensor": ...  # type: ignore[override]
        def __add__(self, other: "Operand") -> "Tensor": ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__
        __floordiv__ = __mod__ = __pow__ = __and__ = __or__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __add__
    else:
        __getattr__ = _attribute

    def __setattr__(self, name: str, value: UserValue) -> None:
        if name == "data":
            self.become(value)
        else:
            object.__setattr__(self, name, value)

    def __getitem__(self, index: UserValue) -> "Tensor":
        found: Tensor = OPERATIONS["__getitem__"](self, index)
        return found

    def __setitem__(self, index: UserValue, value: UserValue) -> None:
        OPERATIONS["copy_" if isinstance(value, torch.Tensor) else "fill_"](self[index], value)

    def __len__(self) -> int:
        return int(self.length())

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(self.length()))

    def __bool__(self) -> NoReturn:
        refuse_reading("this branch")

    def __index__(self) -> NoReturn:
        refuse_reading("turning a tensor into a number")

    __int__ = __float__ = __index__

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"tensor(..., size=({', '.join(map(text_of, self.sizes))}), dtype={self.dtype})"


Operand = Tensor | Scalar
Dims = Size | Sequence[Size] | None  # the `dim` argument of a reduction


def _refuse_operator(spelling: str, name: str, *prefixes: str) -> None:
    def refuse(self: Tensor, *other: object) -> object:
        if name in ("eq", "ne") and not isinstance(other[0], torch.Tensor | int | float):
            return NotImplemented
        refuse_computation(f"Tensor {spelling} ..." if other else f"{spelling}Tensor")

    for prefix in ("", *prefixes):
        setattr(Tensor, f"__{prefix}{name}__", refuse)


for _spelling, _name in (ARITHMETIC | {"@": "matmul"}).items():
    _refuse_operator(_spelling, _name, "r")
for _spelling, _name in (COMPARISONS | {"-": "neg", "~": "invert", "abs ": "abs"}).items():
    _refuse_operator(_spelling, _name)


@operation("size")
def _size(tensor: Tensor, dim: Size | None = None) -> Size | Shape:
    return tensor.shape if dim is None else tensor.sizes[tensor.axis(dim)]


@operation("stride")
def _stride(tensor: Tensor, dim: Size | None = None) -> Size | tuple[Size, ...]:
    return tuple(tensor.strides) if dim is None else tensor.strides[tensor.axis(dim)]


@operation("is_contiguous")
def is_contiguous(
    tensor: Tensor, memory_format: torch.memory_format = torch.contiguous_format
) -> bool:
    order = memory_order(tensor.ndim, memory_format)[::-1]
    sizes, strides = ([values[axis] for axis in order] for values in (tensor.sizes, tensor.strides))
    return bool(layouts.is_contiguous(sizes, strides))


def memory_order(rank: int, memory_format: torch.memory_format) -> list[int]:
    """The axes from the innermost."""
    order = list(reversed(range(rank)))
    if memory_format in (torch.channels_last, torch.channels_last_3d):
        return [1, *(axis for axis in order if axis != 1)]
    return order


def _is_aligned(tensor: Tensor, unit: int) -> bool:
    memory, offset = tensor.memory, tensor.offset * tensor.itemsize
    if memory.parameter is not None:
        address = formulas.make("+", formulas.name(memory.parameter), numbers.formula_of(offset))
        holds = (memory.address + numbers.value_of(offset)) % unit == 0
        return bool(Condition(formulas.make("aligned", address, formulas.literal(unit)), holds))
    if unit > WORKSPACE_ALIGNMENT:
        recording.refuse(f"asks for an alignment of {unit}, and a workspace promises only 256")
    # It may later turn out to be an output, whose address the caller chooses.
    memory.entry.alignment = max(unit, memory.entry.alignment or 1)
    return bool(offset % unit == 0)


@operation("requires_grad_")
def _requires_grad(tensor: Tensor, requires_grad: bool = True) -> Tensor:
    return tensor


@operation("data_ptr")
def _data_ptr(tensor: Tensor) -> Address:
    def refuse() -> NoReturn:
        recording.refuse(
            "uses the address of a tensor",
            "pass the tensor itself; of an address, only `% 16 == 0` and the like can be used",
        )

    return Address(partial(_is_aligned, tensor), refuse)


OPERATIONS.update(
    {
        "dim": lambda tensor: tensor.ndim,
        "ndimension": lambda tensor: tensor.ndim,
        "numel": lambda tensor: math.prod(tensor.sizes),
        "nelement": lambda tensor: math.prod(tensor.sizes),
        "element_size": lambda tensor: tensor.itemsize,
        "storage_offset": lambda tensor: tensor.offset,
        "get_device": lambda tensor: DEVICE.index,
        "is_floating_point": lambda tensor: tensor.dtype.is_floating_point,
        "is_complex": lambda tensor: tensor.dtype.is_complex,
        "is_signed": lambda tensor: tensor.dtype.is_signed,
        "is_conj": lambda tensor: False,
        "is_neg": lambda tensor: False,
    }
)
