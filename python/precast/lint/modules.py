"""What is known of PyTorch's own modules, by the name of the class."""

from precast.lint import allowed
from precast.lint.values import (
    HOST,
    TENSOR,
    Container,
    Method,
    Module,
    Value,
    literals_in,
    one,
)

_RECURRENT = ("RNN", "GRU", "LSTM")  # with their cells. Their `bias` is a bool
_AFFINE_OPTIONS = ("affine", "elementwise_affine")


def _is_zero(value: Value | None) -> bool:
    found = literals_in(value) if value else None
    return found is not None and not any(found)


def make_module(kind: str, given: list[Value], named: dict[str, Value]) -> Module:
    if "Dropout" in kind and _is_zero(given[0] if given else named.get("p")):
        return Module("Identity")
    if any(_is_zero(named.get(option)) for option in _AFFINE_OPTIONS):
        return Module(kind, not_tensors=("weight", "bias"))
    bias = given[2] if kind == "Linear" and len(given) > 2 else named.get("bias")
    return Module(kind, ("bias",) if _is_zero(bias) or kind.startswith(_RECURRENT) else ())


def is_tensor_name(name: str) -> bool:
    return name.startswith(tuple(allowed.MODULE_TENSORS))


def attribute_of(module: Module, name: str) -> Value:
    if name in module.not_tensors:
        return HOST
    if is_tensor_name(name):
        return TENSOR
    if name in allowed.SUBMODULES:
        return one(Module("Module"))
    if name == "_flat_weights":
        return one(Container(TENSOR))
    if name == "all_weights":
        return one(Container(one(Container(TENSOR))))
    return one(Method(module, name))  # or a setting, which nothing will call
