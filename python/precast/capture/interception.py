"""Sets PyTorch up for tracing, and sees each of its functions that user code calls."""

import contextlib
import dis
import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from types import BuiltinMethodType, CodeType, MethodType

import torch
from torch.overrides import TorchFunctionMode

from precast.base.failures import is_machinery
from precast.base.user_values import UserValue
from precast.capture import (
    compiled_operators,
    constants,
    dispatcher,
    numbers,
    recording,
    subscripts,
    tables,
)
from precast.capture.caches import LRU_CACHE, TracedCache
from precast.capture.handlers import Handler
from precast.capture.operators.allocations import is_host
from precast.capture.symbolic_nodes import float_tokens
from precast.capture.tensors import DEVICE, Tensor
from precast.messages import graph

# What user code gets in place of an original, by the original's id.
_substitutes: dict[int, object] = {}
_APPLY = inspect.getattr_static(torch.autograd.Function, "apply")
# With no `device`, these make their tensor on the GPU. The second set does so only with `fuse`.
_FACTORIES = {torch.empty, torch.zeros, torch.ones, torch.full, torch.empty_strided}
_FACTORIES_FOR_FUSING = {torch.arange, torch.rand, torch.randn, torch.randint}
_FROM_PYTHON = {torch.tensor, torch.as_tensor, torch.asarray, torch.Tensor.new_tensor}
# These can be answered for a constant on the host, however large it is.
_QUESTIONS = {"__get__", "size", "dim", "numel", "stride", "__len__", "is_floating_point"}
_QUESTIONS |= {"item", "tolist", "__bool__", "__int__", "__float__", "__index__"}


def rebind_globals(substitute: Callable[[object], object]) -> None:
    """Patching a function where it is defined misses the modules that imported it by name."""
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        path = names.get("__file__")
        if isinstance(path, str) and not is_machinery(path):
            for name, value in list(names.items()):
                names[name] = substitute(value)


def _from_python(function: Handler, arguments: Sequence[UserValue], keywords: UserValue) -> object:
    like, data = arguments if function is torch.Tensor.new_tensor else (None, *arguments[:1])
    dtype = keywords.get("dtype", getattr(like, "dtype", None))
    device = keywords.get("device", getattr(data if like is None else like, "device", None))
    if tables.has_addresses(data):
        return tables.table_of_pointers(data, dtype)
    if isinstance(data, torch.Tensor) and (data.is_cuda or not is_host(device)):
        return data.to(device, dtype, copy=function in (torch.tensor, torch.Tensor.new_tensor))
    if device is None or is_host(device):
        unpinned = {name: value for name, value in keywords.items() if name != "pin_memory"}
        return function(*numbers.pinned(arguments), **unpinned)
    return constants.from_python(data, dtype)


def _needs_traced_constants(function: Handler) -> bool:
    asked = getattr(getattr(function, "__self__", None), "__name__", "")
    return (
        asked in ("device", "is_cuda", "T", "mT", "data")
        or getattr(function, "__name__", "") not in _QUESTIONS
    )


def _call(function: Handler, arguments: Sequence[UserValue], keywords: dict[str, object]) -> object:
    if constants.module_constants and _needs_traced_constants(function):
        arguments = constants.with_module_constants_traced(arguments)
    if function is torch.Tensor.__getitem__:
        indices = numbers.leaves_of(arguments[1])
        is_on_host = not arguments[0].is_cuda and any(type(index) is Tensor for index in indices)
        if type(arguments[0]) is Tensor or is_on_host:
            return constants.traced(arguments[0])[arguments[1]]
    if function is torch.Tensor.pin_memory:  # a constant needs no pinned memory to reach the GPU
        return arguments[0]
    if function in _FROM_PYTHON and arguments:
        return _from_python(function, arguments, keywords)
    is_factory = function in _FACTORIES or (
        recording.current.fuses and function in _FACTORIES_FOR_FUSING
    )
    if is_factory and keywords.get("device") is None and "out" not in keywords:
        keywords = {**keywords, "device": DEVICE}
    return function(*arguments, **keywords)


@functools.cache
def _assignments_in(code: CodeType) -> dict[int, str]:
    """For each instruction whose result goes straight into a variable, that variable's name."""
    pairs = itertools.pairwise(dis.get_instructions(code))
    stores = [(first, second) for first, second in pairs if second.opname == "STORE_FAST"]
    # While a call runs, Python may report any of the cache entries that follow its instruction.
    return {at: b.argval for a, b in stores for at in range(a.offset, b.offset, 2)}


def _name_result(first_step: int) -> None:
    steps, frame = recording.current.steps, recording.innermost_user_frame()
    if frame and len(steps) > first_step and isinstance(steps[-1], graph.Operation):
        steps[-1].variable = _assignments_in(frame.f_code).get(frame.f_lasti, "")


class _Mode(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self,
        function: Handler,
        types: object,
        arguments: Sequence[object] = (),
        keywords: dict[str, object] | None = None,
    ) -> object:
        for definition in filter(None, _definitions_of(function)):
            with self:
                result = definition(*arguments, **(keywords or {}))
            if result is not NotImplemented:
                return result
        record = recording.current
        outer, record.call, first_step = (
            record.call,
            recording.TorchCall(function),
            len(record.steps),
        )
        try:
            with float_tokens.allowed(True):
                result = _call(function, arguments, keywords or {})
        finally:
            record.call = outer
        if record.fuses:
            _name_result(first_step)
        return result


def _definitions_of(function: Handler) -> list[Handler | None]:
    """What the manifest maps an operator to, and the body of a `custom_op` or `triton_op`.

    They are called before PyTorch parses the arguments, which would need each integer's value.
    """
    name = getattr(getattr(function, "overloadpacket", function), "_qualified_op_name", None)
    if name is None:
        return []
    definition = torch._library.custom_ops.OPDEFS.get(name)
    return [compiled_operators.replacement_of(function), definition and definition._init_fn]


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


class _Generators(tuple[()]):
    __getitem__ = _refuse_streams  # type: ignore[assignment]


class CallersStream:
    """What `torch.cuda.current_stream()` gives. It can only be passed to a launch."""

    def __init__(self, device: object = None) -> None:
        self.cuda_stream = self

    def __getattr__(self, name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)
        _refuse_streams()


def _launch_jiterator(launch: UserValue, *arguments: object) -> object:
    """These kernels bypass the dispatcher, so nothing else would see them."""
    if any(type(each) is Tensor for each in numbers.leaves_of(arguments)):
        recording.refuse(
            "launches a kernel of `torch.cuda.jiterator`, which PyTorch compiles as it runs",
            "write it with PyTorch's operators, or as a Triton kernel",
        )
    return launch(*arguments)


@functools.cache
def _watch_jiterator() -> None:
    name = "_cuda_jiterator_compile_and_launch_kernel"  # a build without CUDA has none
    setattr(torch._C, name, functools.partial(_launch_jiterator, getattr(torch._C, name, None)))


@functools.cache
def _patch_torch() -> None:
    subscripts.install()
    torch.autograd.Function.apply = classmethod(run_forward)
    for name in ("Stream", "Event", "default_stream"):
        setattr(torch.cuda, name, _refuse_streams)
    torch.cuda.default_generators = _Generators()
    torch.cuda.current_stream = CallersStream
    if "torch._dynamo" in sys.modules:
        torch.compiler.set_stance("force_eager")
    patch_imported_names()


def _branch(
    test: UserValue, if_true: Handler, if_false: Handler, operands: Sequence[object] = ()
) -> object:
    return (if_true if test else if_false)(*operands)


def enable_fusing() -> None:
    """Makes the tracer record PyTorch's computations, where it would otherwise refuse them."""
    recording.current.fuses = True
    dispatcher.install_computations()
    _watch_jiterator()
    # By this, libraries such as transformers see that they must not read a tensor's data.
    torch.cuda.is_current_stream_capturing = lambda: True
    torch.cond = _substitutes.setdefault(id(torch.cond), _branch)
    torch.nn.functional._infer_size = torch.broadcast_shapes  # the original takes no `Shape`
    torch.nn.RNNBase.flatten_parameters = lambda module: None


def _is_original_apply(method: UserValue) -> bool:
    """Whether it is PyTorch's own `apply`, bound to an autograd.Function."""
    owner = method.__self__
    is_function = isinstance(owner, type) and issubclass(owner, torch.autograd.Function)
    return is_function and method == _APPLY.__get__(None, owner)


def _substitute(value: UserValue) -> object:
    if type(value) in (MethodType, BuiltinMethodType) and _is_original_apply(value):
        return value.__self__.apply
    if type(value) is LRU_CACHE and id(value) not in _substitutes:
        _substitutes[id(value)] = TracedCache(value)
    return _substitutes.get(id(value), value)


def patch_imported_names() -> None:
    rebind_globals(_substitute)


@contextlib.contextmanager
def traced_torch() -> Iterator[None]:
    """The patches stay afterwards, but outside this context a new tensor is a real one again."""
    _patch_torch()
    # This makes PyTorch build a tensor from a list on the host, and then move it by an operator.
    torch._C._set_only_lift_cpu_tensors(True)
    try:
        with torch.no_grad(), dispatcher.dispatching(), _Mode():
            yield
    finally:
        torch._C._set_only_lift_cpu_tensors(False)
