"""Receives each operator from PyTorch's dispatcher, and handles or decomposes it."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import torch
from torch._C import DispatchKey
from torch.utils._python_dispatch import TorchDispatchMode

from precast.base.user_values import UserValue
from precast.capture import compiled_operators, constants, numbers, recording
from precast.capture.handlers import BASIC, COMPUTATIONS, Handler, require
from precast.capture.operators import allocations
from precast.capture.symbolic_nodes import float_tokens
from precast.capture.tensors import (
    Tensor,
    become,
    refuse_computation,
    refuse_reading,
    view_of,
)

Operator: TypeAlias = torch._ops.OpOverload
_MODULES_FOR_FUSING = (
    *("pointwise", "special", "reductions", "norms", "indexing", "ordering"),
    *("products", "recurrent", "pooling", "resampling", "bags", "random"),
)
# Decompositions that call each other in a circle end here.
_DEEPEST = 48
_depth = 0


def install_computations() -> None:
    for name in _MODULES_FOR_FUSING:
        importlib.import_module(f"precast.capture.operators.{name}")


def _handlers_of(operator: Operator) -> list[Handler]:
    packet = str(operator.overloadpacket).removeprefix("aten.")
    if any(argument.is_out for argument in operator._schema.arguments):
        return []
    tables = (COMPUTATIONS, BASIC) if recording.current.fuses else (BASIC,)
    keys = (f"{packet}.{operator._overloadname}", packet)
    return [table[key] for table in tables for key in keys if key in table][:1]


def _aten(name: str) -> Callable[..., UserValue] | None:
    found: Callable[..., UserValue] | None = getattr(torch.ops.aten, name, None)
    return found


def _store(target: Tensor, value: Tensor, may_resize: bool) -> Tensor:
    if may_resize and target.shape != value.shape:
        become(target, view_of(target.new_empty(value.shape)))
    require(target.shape == value.shape, "the result does not have the shape of the output")
    require(
        torch.can_cast(value.dtype, target.dtype),
        f"result type {value.dtype} can't be cast to the desired output type {target.dtype}",
    )
    target.copy_(value)
    return target


def _through_functional_form(operator: Operator) -> Handler | None:
    """For an operator that works in place, or that writes to `out`."""
    name = operator.overloadpacket.__name__
    outputs = [argument.name for argument in operator._schema.arguments if argument.is_out]
    if operator.namespace != "aten" or not (outputs or name.endswith("_")):
        return None
    is_dunder = name.startswith("__i")
    functional = _aten(name if outputs else f"__{name[3:]}" if is_dunder else name[:-1])
    if functional is None or (name.endswith("__") and not is_dunder and not outputs):
        return None

    def handler(*arguments: UserValue, **keywords: UserValue) -> object:
        targets = [keywords.pop(output) for output in outputs] or [arguments[0]]
        if outputs and not any(isinstance(each, Tensor) for each in numbers.leaves_of(arguments)):
            keywords |= {"dtype": targets[0].dtype, "device": targets[0].device}
        results = numbers.leaves_of(functional(*arguments, **keywords))
        stored = [_store(*pair, bool(outputs)) for pair in zip(targets, results, strict=True)]
        return stored[0] if len(stored) == 1 else tuple(stored)

    return handler


def _kernel_for(operator: Operator, key: DispatchKey) -> Handler | None:
    if key in operator.py_kernels:
        found: Handler = operator.py_kernels[key]
        return found
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key)
    return functools.partial(operator._op_dk, key) if has_kernel else None


def _users_kernel(operator: Operator) -> Handler | None:
    """The Python function that `torch.library` has registered for the GPU."""
    name = operator.name().replace("::", "/")
    keys = (DispatchKey.CUDA, DispatchKey.CompositeExplicitAutograd)
    key = next((key for key in keys if f"{name}/{key.name}" in torch.library._impls), None)
    return None if key is None else _kernel_for(operator, key)


@functools.cache
def _ways_to_run(operator: Operator, fuses: bool) -> list[Handler]:
    """Each of them may decline, by returning NotImplemented."""
    ways: list[Handler | None] = [
        compiled_operators.replacement_of(operator),
        *_handlers_of(operator),
    ]
    composite = _kernel_for(operator, DispatchKey.CompositeImplicitAutograd)
    if operator.namespace not in ("aten", "prims"):
        ways += [_users_kernel(operator), composite]
    elif not fuses:
        ways.append(composite)
    else:
        ways += [_through_functional_form(operator), composite]
        ways.append(torch._decomp.decomposition_table.get(operator))
        ways.append(getattr(operator, "impl_aten", None))
        # These are written in other operators, and never touch a tensor's data.
        if torch.Tag.view_copy in operator.tags:
            ways.append(_kernel_for(operator, DispatchKey.CompositeExplicitAutogradNonFunctional))
    return [way for way in ways if way is not None]


def _mapped(value: UserValue, function: Callable[[UserValue], object]) -> UserValue:
    if type(value) in (list, tuple):
        return type(value)(_mapped(item, function) for item in value)
    return function(value)


def _run(operator: Operator, arguments: Sequence[object], keywords: dict[str, object]) -> object:
    global _depth
    _depth += 1
    try:
        for way in _ways_to_run(operator, recording.current.fuses) if _depth < _DEEPEST else ():
            result = way(*arguments, **keywords)
            if result is not NotImplemented:
                return result
    finally:
        _depth -= 1
    if operator.namespace not in ("aten", "prims"):
        compiled_operators.refuse_unmapped(operator)
    if torch.Tag.dynamic_output_shape in operator.tags and recording.current.fuses:
        recording.refuse(
            f"the size of the result of `{recording.current.call.name}` depends on a tensor's data",
            "keep the size fixed, for example with `torch.where` or `topk`",
        )
    if torch.Tag.data_dependent_output in operator.tags:
        refuse_reading(f"`{recording.current.call.name}`")
    return refuse_computation()


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else PyTorch imports Dynamo, which takes seconds

    def __torch_dispatch__(
        self,
        operator: Operator,
        types: object,
        arguments: Sequence[UserValue] = (),
        keywords: dict[str, UserValue] | None = None,
    ) -> object:
        arguments = _mapped(arguments, float_tokens.take)
        keywords = {name: float_tokens.take(value) for name, value in (keywords or {}).items()}
        leaves = numbers.leaves_of([arguments, keywords])
        with float_tokens.allowed(False):
            if not any(map(_is_on_gpu, leaves)):
                return operator(*numbers.pinned(arguments), **numbers.pinned_values(keywords))
            with self:
                # The sections of `tensor_split` are read on the host.
                if (
                    any(map(constants.is_real_tensor, leaves))
                    and "tensor_split" not in operator.name()
                ):
                    arguments = constants.bring_in(operator, arguments)
                    keywords = {k: _mapped(v, constants.traced) for k, v in keywords.items()}
                return _run(operator, arguments, keywords)


def _is_on_gpu(value: object) -> bool:
    return type(value) is Tensor or (type(value) is torch.device and not allocations.is_host(value))


@contextlib.contextmanager
def dispatching() -> Iterator[None]:
    # Without autograd, an operator arrives whole, before any decomposition that C++ has for it.
    with torch._C._AutoDispatchBelowADInplaceOrView(), _Mode():
        yield
