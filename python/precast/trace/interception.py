"""Sends what user code asks of PyTorch to the traced operations, or refuses it."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from precast.failures import is_machinery
from precast.trace import allocations, numbers, recording
from precast.trace.tensors import OPERATIONS, Tensor, refuse_computation

_LRU_CACHE = type(functools.lru_cache(print))


def rebind_globals(substitute: Callable[[Any], Any]) -> None:
    """Patching a function where it is defined misses the modules that imported it by name."""
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        path = names.get("__file__")
        if isinstance(path, str) and not is_machinery(path):
            for name, value in list(names.items()):
                names[name] = substitute(value)


def _holds_traced_tensor(arguments: Any, keywords: Any) -> bool:
    return any(type(leaf) is Tensor for leaf in numbers.leaves_of([arguments, keywords]))


def _traced(name: str, original: Any) -> Any:
    """PyTorch's parser would pin a size before any mode saw it, so these go around it."""

    def call(*arguments: Any, **keywords: Any) -> Any:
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

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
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


def _python_definition(function: Any) -> Any:
    """The body of a `torch.library.custom_op` or `triton_op`."""
    name = getattr(getattr(function, "overloadpacket", function), "_qualified_op_name", None)
    definition = torch._library.custom_ops.OPDEFS.get(name) if name else None
    return definition and definition._init_fn


class _Context:
    """What an autograd.Function's forward is given. Nothing here is ever differentiated."""

    def __init__(self, count: int) -> None:
        self.needs_input_grad = (False,) * count

    def _ignore(self, *values: Any) -> None:
        pass

    save_for_backward = save_for_forward = mark_dirty = _ignore
    mark_non_differentiable = set_materialize_grads = _ignore


def takes_context(function_class: Any) -> bool:
    return bool(function_class.setup_context is torch.autograd.Function.setup_context)


def run_forward(function_class: Any, *arguments: Any, **keywords: Any) -> Any:
    count = len(inspect.signature(function_class.forward).parameters) + len(arguments)
    context = [_Context(count)] if takes_context(function_class) else []
    return function_class.forward(*context, *arguments, **keywords)


def _past_the_cache(cached: Any) -> Any:
    """Hashing a number pins it, and a cache must make no difference anyway."""

    @functools.wraps(cached)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return cached.__wrapped__(*arguments, **keywords)

    return call


def _refuse_streams(*arguments: Any, **keywords: Any) -> None:
    recording.refuse(
        "uses a stream, an event or a generator of PyTorch's",
        "an exported function runs on the one stream that its caller gives",
    )


@contextlib.contextmanager
def traced_torch() -> Iterator[None]:
    """The patches outlast it, since a process makes one run."""
    substitutes: dict[int, Any] = {}
    for name in OPERATIONS:
        original = vars(torch).get(name)
        if inspect.isroutine(original):
            setattr(torch, name, substitutes.setdefault(id(original), _traced(name, original)))
    apply = torch.autograd.Function.apply.__func__
    torch.autograd.Function.apply = classmethod(run_forward)
    for name in ("Stream", "Event", "current_stream", "default_stream", "_lazy_init"):
        setattr(torch.cuda, name, _refuse_streams)
    if "torch._dynamo" in sys.modules:
        torch.compiler.set_stance("force_eager")

    def substitute(value: Any) -> Any:
        if type(value) is type(torch.autograd.Function.apply) and value.__func__ is apply:
            return value.__self__.apply
        if type(value) is _LRU_CACHE:
            return _past_the_cache(value)
        return substitutes.get(id(value), value)

    rebind_globals(substitute)
    with torch.no_grad(), _Mode():
        yield
