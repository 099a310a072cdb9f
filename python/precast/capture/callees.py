"""Finds what a `[function]` names, and calls it with arguments that are given by name."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from precast.base import sources
from precast.base.failures import Failure, unknown_name, wrong_declaration
from precast.base.user_values import UserValue
from precast.capture import interception, modules
from precast.capture.structures import Structures, annotations_of
from precast.messages import trace
from precast.messages.common import Constants, Reference

_Parameter = inspect.Parameter


def _is_subclass(found: object, base: type) -> bool:
    return inspect.isclass(found) and issubclass(found, base)


class Callee:
    def __init__(
        self,
        source: Reference,
        init: Constants,
        weight_names: list[str],
        weight_for: Callable[[str], UserValue],
        place_constant: Callable[[torch.Tensor], torch.Tensor] | None = None,
    ) -> None:
        """`weight_for` gives the tensor for each of the names, or None for an absent one.

        A function that fuses has `place_constant`, which moves a module's constant to the GPU.
        """
        try:
            found = sources.resolve(source)
        except Failure as failure:
            failure.problem.is_source = True
            raise
        owner, _, method = source.name.rpartition(".")
        holder: UserValue = sources.resolve(replace(source, name=owner)) if owner else None
        holder = getattr(found, "__self__", holder)

        self._call: Callable[..., object] = found
        self.module: torch.nn.Module | None = None
        signed, skipped = found, 0
        if _is_subclass(found, torch.nn.Module):
            holder, method = found, "forward"
        if _is_subclass(found, torch.autograd.Function):
            holder = found
        if _is_subclass(holder, torch.nn.Module):
            module = self.module = modules.construct(
                holder, init, weight_names, weight_for, place_constant
            )
            signed = getattr(module, method)
            self._call = module if method == "forward" else signed
        elif init or weight_names:
            raise wrong_declaration(
                f"`{source.name}` is not an nn.Module class, so it takes no `init` or `weights`"
            )
        elif _is_subclass(holder, torch.autograd.Function):
            self._call = partial(interception.run_forward, holder)
            signed, skipped = holder.forward, interception.takes_context(holder)
        elif not callable(found) or hasattr(found, "arg_names"):
            raise wrong_declaration(
                f"`{source.name}` is not a function, an autograd.Function or an nn.Module class",
                "a kernel by itself goes in a `[kernel.NAME]` table",
            )
        self.function = signed
        self._fuses = place_constant is not None
        self._name = source.name
        self._parameters = list(inspect.signature(signed).parameters.values())[skipped:]

    def bind(self, request: trace.Request, given: dict[str, object]) -> Callable[[], object]:
        """`given` has a value for each of the request's arguments, by its name in C."""
        known = {parameter.name for parameter in self._parameters} | request.classes.keys()
        by_path, host_arrays = {}, set()
        for spec in request.arguments:
            # A function may also take `info.x` as a parameter `info_x`.
            is_member = spec.name not in known and spec.path.partition(".")[0] in known
            path = spec.path if is_member else spec.name
            by_path[path] = given[spec.name]
            if isinstance(spec.value, trace.HostInput):
                host_arrays.add(path)
        structures = Structures(request.classes, host_arrays)
        arguments = structures.arguments(by_path, partial(annotations_of, self.function))
        optional = {spec.name for spec in request.arguments if spec.is_optional_to_take}
        call = self._bind_by_name(arguments, optional)

        def checked_call() -> object:
            result = call()
            structures.check_unchanged()
            return result

        return call if arguments.keys() == given.keys() else checked_call

    def _bind_by_name(self, given: dict[str, object], optional: set[str]) -> Callable[[], object]:
        """A name in `optional` is passed only if the function has a parameter of that name."""
        kinds = {parameter.kind for parameter in self._parameters}
        variadic = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
        named = [parameter for parameter in self._parameters if parameter.kind not in variadic]
        known = [parameter.name for parameter in named]
        if self._fuses and kinds.isdisjoint(variadic):
            optional = optional | {"seed"}  # it may be there for PyTorch's random operations alone
        extra = {n: value for n, value in given.items() if n not in known and n not in optional}
        if extra and kinds.isdisjoint(variadic):
            name = next(iter(extra))
            message = f"`{self._name}` has no parameter `{name}`"
            raise unknown_name(message, name, known, declaration=name)

        # A decorator may fill in a parameter that the caller leaves out, so the last ones stay out.
        while named and named[-1].name not in given and named[-1].default is not _Parameter.empty:
            if extra and _Parameter.VAR_POSITIONAL in kinds:
                break
            named.pop()
        positional, keywords = [], {}
        for parameter in named:
            value = given.get(parameter.name, parameter.default)
            if value is _Parameter.empty:
                raise wrong_declaration(
                    f"parameter `{parameter.name}` of `{self._name}` has no value",
                    "add it to `signature`, `constants` or `none`",
                )
            if parameter.kind is _Parameter.KEYWORD_ONLY:
                keywords[parameter.name] = value
            else:
                positional.append(value)
        if _Parameter.VAR_POSITIONAL in kinds:
            return partial(self._call, *positional, *extra.values(), **keywords)
        return partial(self._call, *positional, **keywords, **extra)
