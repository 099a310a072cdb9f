"""Tells the operators that are written in Python from those that an extension has compiled."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch.overrides import TorchFunctionMode

from precast.base.user_values import UserValue

_OF_PYTORCH = ("aten", "prims", "prim", "profiler")
_GPU_KEYS = ("CUDA", "CompositeExplicitAutograd", "CompositeImplicitAutograd")


def added_operator_name(function: object) -> str | None:
    """Such as "ext::scale", if the function is an operator that is not PyTorch's own."""
    if not isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return None
    name: str = getattr(function, "overloadpacket", function)._qualified_op_name
    return None if name.partition("::")[0] in _OF_PYTORCH else name


def python_kernel_of(function: UserValue, name: str) -> Callable[..., object] | None:
    """The Python function that the operator runs on a GPU."""
    if definition := torch._library.custom_ops.OPDEFS.get(name):
        kernel: Callable[..., object] = definition._init_fn
        return kernel
    overload: UserValue = getattr(function, "default", function)
    for key in _GPU_KEYS if isinstance(overload, torch._ops.OpOverload) else ():
        if f"{overload.name().replace('::', '/')}/{key}" in torch.library._impls:
            return partial(overload._op_dk, getattr(torch._C.DispatchKey, key))
    return None


class CompiledOperators(TorchFunctionMode):  # type: ignore[misc]
    """Collects the names of the compiled operators that are called inside it."""

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_function__(
        self,
        function: Callable[..., object],
        types: object,
        arguments: Sequence[object] = (),
        keywords: dict[str, object] | None = None,
    ) -> object:
        name = added_operator_name(function)
        if name is not None and python_kernel_of(function, name) is None:
            self.names.add(name)
        return function(*arguments, **(keywords or {}))
