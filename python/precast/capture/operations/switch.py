"""Makes the tracer send computations to the tile library, for the rest of the process."""

import functools

import torch

from precast.capture import allocations, recording
from precast.capture.operations import elementwise, indexing, layers, products, reductions, windows  # noqa: F401
from precast.capture.operations.steps import COMPUTATIONS, Label, copy_into
from precast.capture.tensors import OPERATIONS, Operation, Tensor

_OPERATORS = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "truediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "pow",
    "matmul": "matmul",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
}
_PLAIN_OPERATORS = {name: name for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs")} | {
    "invert": "bitwise_not"
}


def _labelled(name: str, function: Operation) -> Operation:
    def call(*arguments: object, **keywords: object) -> object:
        if keywords.pop("out", None) is not None:
            recording.refuse(f"no template covers `{name}` with `out`")
        outer, Label.current = Label.current, Label.current or name.strip("_")
        try:
            return function(*arguments, **keywords)
        finally:
            Label.current = outer

    return call


def _in_place(function: Operation) -> Operation:
    return lambda tensor, *rest, **keywords: tensor.copy_(function(tensor, *rest, **keywords))


def _operator(function: Operation, is_reflected: bool = False) -> Operation:
    def call(tensor: Tensor, *other: object) -> object:
        if other and not isinstance(other[0], torch.Tensor | int | float):
            return NotImplemented
        return function(*other, tensor) if is_reflected else function(tensor, *other)

    return call


@functools.cache
def install() -> None:
    recording.current.copy_into = copy_into
    allocations.FACTORIES.append("arange")
    for name, function in COMPUTATIONS.items():
        OPERATIONS[name] = _labelled(name, function)
        if not name.endswith("_") and f"{name}_" not in COMPUTATIONS:
            OPERATIONS[f"{name}_"] = _in_place(OPERATIONS[name])
    for name, operation in _OPERATORS.items():
        setattr(Tensor, f"__{name}__", _operator(OPERATIONS[operation]))
        setattr(Tensor, f"__r{name}__", _operator(OPERATIONS[operation], is_reflected=True))
        setattr(Tensor, f"__i{name}__", _operator(OPERATIONS[f"{operation}_"]))
    for name, operation in _PLAIN_OPERATORS.items():
        setattr(Tensor, f"__{name}__", _operator(OPERATIONS[operation]))
    setattr(Tensor, "__setitem__", _labelled("index_put", indexing.write))  # noqa: B010
    # PyTorch's own Python code in `functional` then runs, until it calls one of OPERATIONS.
    for name in ("has_torch_function", "has_torch_function_unary", "has_torch_function_variadic"):
        setattr(torch.nn.functional, name, lambda *tensors: False)
