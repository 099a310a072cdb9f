"""An input that is an array of integers on the host, as a CPU tensor or as a list.

Its length is a size like any other. Its values are known only as the variables that the library
reads from it: its first elements, its last one, their maximum, minimum and sum, and the largest
step between two neighbours.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NoReturn

import torch

from precast.base.user_values import UserValue
from precast.capture import numbers, recording
from precast.capture.numbers import Size
from precast.sizes import operators


class HostNumber:
    """A CPU tensor with one element."""

    def __init__(self, value: UserValue) -> None:
        self._value = value

    def item(self) -> UserValue:
        return self._value

    tolist = item

    def __bool__(self) -> bool:
        return bool(self._value)

    def __index__(self) -> int:
        return operator.index(self._value)


def _apply(spelling: str, left: UserValue, right: UserValue) -> HostNumber:
    operands = (each.item() if type(each) is HostNumber else each for each in (left, right))
    return HostNumber(operators.apply(spelling, *operands))


operators.overload_operators(HostNumber, arithmetic=_apply, comparison=_apply)


@dataclass(frozen=True, eq=False, repr=False)
class HostArray:
    name: str
    length: Size
    dtype: torch.dtype
    readings: dict[str, Size]
    kind: type = torch.Tensor  # or list or tuple
    part: str = ""  # "1:", ":-1" or "steps" if it is made from the whole array

    device = torch.device("cpu")
    is_cuda, is_cpu, ndim = False, True, 1

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.kind

    def refuse(self, what: str) -> NoReturn:
        recording.refuse(
            f"`{self.name}` is a host array, and {what} cannot be exported",
            "a function can use its length, its first 16 elements, its last one, its `max`, `min` "
            "and `sum`, and `diff().max()`; pass anything else as another input",
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(self.kind, name):
            raise AttributeError(name)
        self.refuse(f"its `{name}`")

    @classmethod
    def __torch_function__(
        cls,
        function: UserValue,
        types: object,
        arguments: UserValue = (),
        keywords: UserValue = None,
    ) -> object:
        array = next(a for a in numbers.leaves_of([arguments, keywords]) if type(a) is cls)
        if array is not next(iter(arguments), None) or function.__name__ not in vars(cls):
            array.refuse(f"`{function.__name__}` of it")
        return getattr(array, function.__name__)(*arguments[1:], **(keywords or {}))

    def _read(self, kind: str, what: str) -> UserValue:
        if kind not in self.readings or (self.part and kind != "max_step"):
            self.refuse(what)
        value: UserValue = self.readings[kind]
        recording.current.readings.add(numbers.text_of(value))
        if self.dtype == torch.bool and kind != "sum":
            value = value != 0
        return HostNumber(value) if self.kind is torch.Tensor else value

    def _extreme(self, kind: str) -> UserValue:
        if self.numel() == 0:
            raise ValueError(f"`{self.name}` has too few elements for `{kind}`")
        return self._read(f"{kind}_step" if self.part == "steps" else kind, f"this `{kind}`")

    def max(self) -> UserValue:
        return self._extreme("max")

    def min(self) -> UserValue:
        return self._extreme("min")

    def sum(self) -> UserValue:
        return self._read("sum", "this `sum`")

    def diff(self) -> "HostArray":
        return self[1:] - self[:-1]  # type: ignore[no-any-return]

    def __sub__(self, other: object) -> "HostArray":
        is_step = type(other) is HostArray and (self.part, other.part) == ("1:", ":-1")
        # The difference of two narrow or unsigned elements may wrap around in PyTorch.
        is_wide = self.kind is torch.Tensor and self.dtype in (torch.int32, torch.int64)
        if not (is_step and is_wide and other.name == self.name):  # type: ignore[attr-defined]
            self.refuse("this subtraction")
        return self._with(part="steps")

    def _with(self, **changes: UserValue) -> "HostArray":
        return HostArray(**vars(self) | changes)

    def numel(self) -> Size:
        return numbers.min_or_max("max", self.length - 1, 0) if self.part else self.length

    @property
    def shape(self) -> tuple[Size]:
        return (self.numel(),)

    def size(self, dim: int | None = None) -> UserValue:
        return self.shape if dim is None else self.shape[dim]

    def dim(self) -> int:
        return 1

    def cpu(self) -> "HostArray":
        return self

    def as_sequence(self, kind: type) -> "HostArray":
        return self._with(kind=kind)

    def tolist(self) -> "HostArray":
        return self.as_sequence(list)

    def item(self) -> UserValue:
        if self.numel() != 1:
            raise RuntimeError(f"`{self.name}` must have one element for `item`")
        return self[0].item()

    def __bool__(self) -> bool:
        return bool(self.item() if self.kind is torch.Tensor else self.numel())

    def __len__(self) -> int:
        return int(self.numel())

    def __iter__(self) -> Iterator[UserValue]:
        if str(numbers.bounds_of(self.length)[1] - 1) not in self.readings and self.length != 0:
            self.refuse("a loop over it, unless `dims` limits its length to 16,")
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: UserValue) -> UserValue:
        if isinstance(index, slice):
            ends = (numbers.pinned(index.start) or 0, numbers.pinned(index.stop), index.step)
            parts = {(1, None, None): "1:", (0, -1, None): ":-1"}
            if self.part or ends not in parts:
                self.refuse("this slice of it")
            return self._with(part=parts[ends])
        if not isinstance(index, int):
            self.refuse("this index into it")
        if not -self.length <= index < self.length:
            raise IndexError(f"an index is out of range for `{self.name}`")
        if numbers.is_same(index, -1) or numbers.is_same(index, self.length - 1):
            return self._read("last", "this index into it")
        position = int(index if index >= 0 else index + self.length)
        return self._read(str(position), f"its element {position}")

    def _refuse_operator(self, *others: object) -> UserValue:
        self.refuse("computing with it, or changing it,")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __setitem__ = _refuse_operator
    __add__ = __radd__ = __rsub__ = __mul__ = __rmul__ = __floordiv__ = __neg__ = _refuse_operator
    __array__ = __contains__ = _refuse_operator
    __hash__ = object.__hash__


def reduction(name: str, otherwise: Callable[..., object]) -> Callable[..., object]:
    """Python's `max`, `min` or `sum`, which would otherwise loop over the array."""

    def call(*values: UserValue, **keywords: UserValue) -> object:
        is_ours = len(values) == 1 and type(values[0]) is HostArray and not keywords
        return getattr(values[0], name)() if is_ours else otherwise(*values, **keywords)

    return call
