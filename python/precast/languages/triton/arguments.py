"""Placeholders for a launch's arguments, as decorators and hooks see them."""

import sys
from typing import TYPE_CHECKING, NoReturn

from precast.base import constants
from precast.base.addresses import Address
from precast.base.dtypes import torch_name
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.languages.triton import messages, versions
from precast.messages.common import ConstantArgument
from precast.sizes import formulas
from precast.sizes.parser import parse
from precast.sizes.symbolic import Explorer, Symbol

if TYPE_CHECKING:
    import triton.language as tl
    from triton.runtime.jit import JITFunction
    from triton.tools.tensor_descriptor import TensorDescriptor

_NUMBER_KINDS = {"bool": bool, "int": int, "float": float}


class Pointer:
    """A tensor of which only the element type is known. It can be zeroed."""

    def __init__(
        self, name: str, spec: messages.PointerPlaceholder, maker: "ArgumentMaker"
    ) -> None:
        self.expression: str = spec.expression
        self.explorer = maker.explorer
        self._name = name
        self._maker = maker
        self._type_name = spec.element_type
        self._dtype = constants.dtype_named(self._type_name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return getattr(sys.modules.get("torch"), "Tensor", Pointer)

    @property
    def dtype(self) -> object:
        name = torch_name(self._type_name)
        if "torch" not in sys.modules:
            return _DTypeWithoutTorch(name, self._dtype)
        return getattr(sys.modules["torch"], name, self._dtype)

    def element_size(self) -> int:
        return max(int(self._dtype.primitive_bitwidth) // 8, 1)

    def is_floating_point(self) -> bool:
        return bool(self._dtype.is_floating())

    def data_ptr(self) -> Address:
        def is_aligned(unit: int) -> bool:
            test = formulas.make("aligned", parse(self.expression), formulas.literal(unit))
            return bool(Symbol(test, bool, self.explorer))

        return Address(is_aligned, lambda: self.refuse("the address"))

    def zero_(self) -> "Pointer":
        self._maker.zeroed.append(messages.Zeroed(self._name, self.expression))
        return self

    def fill_(self, value: object) -> "Pointer":
        if type(value) not in (int, float) or str(value) not in ("0", "0.0"):
            self.refuse("`fill_` with anything but zero")
        return self.zero_()

    def refuse(self, what: str) -> NoReturn:
        raise Failure(
            "refused",
            f"uses {what} of `{self._name}`, which in C is only a pointer",
            hint="of a tensor, only `dtype`, `element_size()`, alignment and `zero_()` can be used",
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self.refuse(f"`{name}`")

    def __bool__(self) -> NoReturn:
        self.refuse("the contents")


class _DTypeWithoutTorch:
    """Acts like a `torch.dtype`, for code that has not imported PyTorch."""

    def __init__(self, name: str, dtype: "tl.dtype") -> None:
        self._name = name
        self.itemsize = max(dtype.primitive_bitwidth // 8, 1)
        self.is_floating_point = dtype.is_floating()

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _DTypeWithoutTorch) and other._name == self._name

    def __hash__(self) -> int:
        return hash(self._name)


class ArgumentMaker:
    """Makes the arguments for one run through the decorators, and sees what is done to them."""

    def __init__(self, function: "JITFunction", explorer: Explorer) -> None:
        self.explorer = explorer
        self.zeroed: list[messages.Zeroed] = []
        self._function = function
        self._descriptors: dict[str, tuple[TensorDescriptor, dict[str, object], list[int]]] = {}

    def make(self, name: str, spec: messages.Placeholder) -> object:
        if isinstance(spec, ConstantArgument):
            return constants.decode(spec.constant)
        if isinstance(spec, messages.TuplePlaceholder):
            items = [self.make(f"{name}[{i}]", item) for i, item in enumerate(spec.items)]
            return constants.make_tuple(items, spec.fields)
        if isinstance(spec, messages.NumberPlaceholder):
            return self._symbol(spec.expression, _NUMBER_KINDS[spec.kind])
        if isinstance(spec, messages.DescriptorPlaceholder):
            return self._make_descriptor(name, spec)
        return Pointer(name, spec, self)

    def _symbol(self, text: str, kind: type) -> Symbol:
        return Symbol(parse(text), kind, self.explorer)

    def _make_descriptor(
        self, name: str, spec: messages.DescriptorPlaceholder
    ) -> "TensorDescriptor":
        def sizes(texts: list[str]) -> tuple[int | Symbol, ...]:
            return tuple(int(text) if text.isdigit() else self._symbol(text, int) for text in texts)

        # Made without its constructor, whose checks are repeated at each call of the library.
        descriptor = object.__new__(versions.descriptor_class(self._function))
        base = Pointer(name, spec.base, self)
        fixed = {"base": base, "shape": sizes(spec.shape), "strides": sizes(spec.strides)}
        fixed["padding"] = "nan" if spec.pads_with_nan else "zero"
        block = _Block(spec.block or [1] * len(spec.shape))
        vars(descriptor).update(fixed, block_shape=block)
        self._descriptors[name] = (descriptor, fixed, block)
        return descriptor

    def changed_blocks(self) -> dict[str, list[int]]:
        """The block shapes that have been set. Refuses any other change to a descriptor."""
        blocks = {}
        for name, (descriptor, fixed, block) in self._descriptors.items():
            for key, value in vars(descriptor).items():
                if key != "block_shape" and value is not fixed.get(key):
                    raise Failure("refused", f"sets `{key}` of the descriptor `{name}`")
            if descriptor.block_shape is not block or getattr(block, "was_set", False):
                blocks[name] = [int(size) for size in descriptor.block_shape]
        return blocks


class _Block(list[int]):
    def __setitem__(self, index: UserValue, value: UserValue) -> None:
        self.was_set = True
        super().__setitem__(index, value)
