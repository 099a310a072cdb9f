"""Sends what user code asks of PyTorch to the traced operations, or refuses it."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from types import MethodType

import torch
from torch.overrides import TorchFunctionMode

from precast.base.failures import is_machinery
from precast.base.user_values import UserValue
from precast.capture import allocations, numbers, recording
from precast.capture.caches import LRU_CACHE, TracedCache
from precast.capture.tensors import OPERATIONS, Operation, Tensor, refuse_computation

# What user code gets in place of an original, by the original's id.
_substitutes: dict[int, object] = {}
_APPLY = torch.autograd.Function.apply.__func__


def rebind_globals(substitute: Callable[[object], object]) -> None:
    """Patching a function where it is defined misses the modules that imported it by name."""
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        path = names.get("__file__")
        if isinstance(path, str) and not is_machinery(path):
            for name, value in list(names.items()):
                names[name] = substitute(value)


def _holds_traced_tensor(arguments: object, keywords: object) -> bool:
    return any(type(leaf) is Tensor for leaf in numbers.leaves_of([arguments, keywords]))


def _traced(name: str, original: Operation) -> Operation:
    """Bypasses PyTorch's argument parser, which would pin a size before any mode saw it."""

    def call(*arguments: object, **keywords: object) -> object:
        if not _Mode.is_on:
            return original(*arguments, **keywords)
        is_factory = name in allocations.FACTORIES
        if is_factory and not allocations.is_host(keywords.get("device")):
            return OPERATIONS[name](*arguments, **keywords)
        if is_factory or not _holds_traced_tensor(arguments, keywords):
            return original(*arguments, **keywords)
        leading = [keywords.pop("input")] if "input" in keywords else []
        return OPERATIONS[name](*leading, *arguments, **keywords)

    return call


class _Mode(TorchFunctionMode):  # type: ignore[misc]
    """Sees every other PyTorch function. Those that stay on the host really run."""

    is_on = False

    def __torch_function__(
        self,
        function: Operation,
        types: object,
        arguments: Sequence[object] = (),
        keywords: dict[str, object] | None = None,
    ) -> object:
        keywords = keywords or {}
        name = getattr(function, "__name__", str(function))
        if not _holds_traced_tensor(arguments, keywords):
            places = [keywords.get("device"), *(arguments[1:] if name == "to" else ())]
            wants_gpu = any(isinstance(p, str | torch.device) and "cuda" in str(p) for p in places)
            if not (wants_gpu or name == "cuda"):
                values = {key: numbers.pinned(value) for key, value in keywords.items()}
                return function(*numbers.pinned(arguments), **values)
        elif definition := _python_definition(function):
            with self:
                return definition(*arguments, **keywords)
        elif name in OPERATIONS and (
            getattr(torch.Tensor, name, None) is function or recording.current.copy_into
        ):
            return OPERATIONS[name](*arguments, **keywords)
        return refuse_computation(torch.overrides.resolve_name(function) or name)


def _python_definition(function: Operation) -> Operation | None:
    """The body of a `torch.library.custom_op` or `triton_op`."""
    name = getattr(getattr(function, "overloadpacket", function), "_qualified_op_name", None)
    definition = torch._library.custom_ops.OPDEFS.get(name) if name else None
    return definition._init_fn if definition else None


class _Context:
    """The `ctx` of an autograd.Function's forward. No gradient is ever computed."""

    def __init__(self, count: int) -> None:
        self.needs_input_grad = (False,) * count

    def _ignore(self, *values: object) -> None:
        pass

    save_for_backward = save_for_forward = mark_dirty = _ignore
    mark_non_differentiable = set_materialize_grads = _ignore


def takes_context(function_class: type[torch.autograd.Function]) -> bool:
    return bool(function_class.setup_context is torch.autograd.Function.setup_context)


def run_forward(
    function_class: type[torch.autograd.Function], /, *arguments: object, **keywords: object
) -> object:
    count = len(inspect.signature(function_class.forward).parameters) + len(arguments)
    context = [_Context(count)] if takes_context(function_class) else []
    return function_class.forward(*context, *arguments, **keywords)


def _refuse_streams(*arguments: object, **keywords: object) -> None:
    recording.refuse(
        "uses a stream, an event or a generator of PyTorch's",
        "an exported function runs on the one stream that its caller gives",
    )


@functools.cache
def _patch_torch() -> None:
    for name in OPERATIONS:
        original = vars(torch).get(name)
        if inspect.isroutine(original):
            setattr(torch, name, _substitutes.setdefault(id(original), _traced(name, original)))
    torch.autograd.Function.apply = classmethod(run_forward)
    for name in ("Stream", "Event", "current_stream", "default_stream", "_lazy_init"):
        setattr(torch.cuda, name, _refuse_streams)
    if "torch._dynamo" in sys.modules:
        torch.compiler.set_stance("force_eager")
    patch_imported_names()


def _substitute(value: UserValue) -> object:
    if type(value) is MethodType and value.__func__ is _APPLY:
        return value.__self__.apply  # type: ignore[attr-defined]
    if type(value) is LRU_CACHE and id(value) not in _substitutes:
        _substitutes[id(value)] = TracedCache(value)
    return _substitutes.get(id(value), value)


def patch_imported_names() -> None:
    rebind_globals(_substitute)


@contextlib.contextmanager
def traced_torch() -> Iterator[None]:
    """The patches stay afterwards, but outside this context a new tensor is a real one again."""
    _patch_torch()
    _Mode.is_on = True
    try:
        with torch.no_grad(), _Mode():
            yield
    finally:
        _Mode.is_on = False
