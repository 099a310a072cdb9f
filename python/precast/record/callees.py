"""Finds the Python function that runs when the object that the user has named is called."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType

from precast.base.failures import unknown_name, wrong_declaration
from precast.base.user_values import UserValue
from precast.messages.common import Reference


@dataclass
class Callee:
    function: FunctionType
    signature: inspect.Signature  # as a manifest sees it, with no `self` and no `ctx`
    # If the function takes `self` or `ctx` first, this says whether that call is one to watch.
    accepts_first: Callable[[object], bool] | None = None
    module_class: type | None = None  # if it is a method of an nn.Module


def _without_first(function: UserValue) -> inspect.Signature:
    signature = inspect.signature(function)
    first, *others = signature.parameters.values()
    return signature if first.kind is first.VAR_POSITIONAL else signature.replace(parameters=others)


def _is_subclass(found: object, module: str, name: str) -> bool:
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and inspect.isclass(found) and issubclass(found, base)


def _of_plain_callable(found: UserValue) -> Callee | None:
    signature = inspect.signature(found)
    if isinstance(found, MethodType) and isinstance(found.__func__, FunctionType):
        return Callee(found.__func__, signature, lambda first: first is found.__self__)
    if isinstance(found, FunctionType):
        return Callee(found, signature)
    if isinstance(call := type(found).__call__, FunctionType):
        return Callee(call, signature, lambda first: first is found)
    inner = getattr(found, "__wrapped__", None)  # as for `functools.cache`, which is written in C
    return Callee(inner, signature) if isinstance(inner, FunctionType) else None


def find_callee(reference: Reference, module: ModuleType) -> Callee:
    """Raises Failure."""
    found: UserValue = module
    holder: UserValue = None
    for name in reference.name.split("."):
        if not hasattr(found, name):
            known = [each for each in dir(found) if not each.startswith("__")]
            raise unknown_name(f"`{module.__name__}` has no `{reference.name}`", name, known)
        holder, found = found, getattr(found, name)

    if _is_subclass(found, "torch.nn", "Module"):
        holder, found = found, found.forward
    if _is_subclass(holder, "torch.nn", "Module"):
        return Callee(found, _without_first(found), lambda first: type(first) is holder, holder)

    holder = found if inspect.isclass(found) else getattr(found, "__self__", holder)
    if _is_subclass(holder, "torch.autograd", "Function"):
        base = sys.modules["torch.autograd"].Function
        if holder.setup_context is not base.setup_context:
            return Callee(holder.forward, inspect.signature(holder.forward))
        return Callee(holder.forward, _without_first(holder.forward), lambda context: True)

    is_function = callable(found) and not (inspect.isclass(found) or hasattr(found, "arg_names"))
    callee = _of_plain_callable(found) if is_function else None
    if callee is None:
        raise wrong_declaration(
            f"`{reference.name}` is not a Python function, an autograd.Function or an nn.Module",
            "name the function that launches the kernels, and not a kernel",
        )
    return callee
