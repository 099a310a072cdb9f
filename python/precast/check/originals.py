"""Calls the Python function or the kernel that an entry point was built from."""

import sys
from collections.abc import Callable
from functools import partial

import torch
import triton

from precast.base import constants
from precast.base.failures import wrong_declaration
from precast.base.user_values import UserValue
from precast.capture import holders
from precast.capture.callees import Callee
from precast.capture.models import Method
from precast.check import operators, values
from precast.check.buffers import Buffer
from precast.languages.registry import LANGUAGES
from precast.languages.triton import versions
from precast.languages.triton.argument_types import PassedType, assemble
from precast.languages.triton.kernels import find_kernel
from precast.languages.triton.messages import DescriptorType
from precast.languages.triton.recipes import Recipe
from precast.messages import codec, trace, tune
from precast.messages.check import JitLaunch


def is_mutable(weight: trace.Input) -> bool:
    return isinstance(weight.value, trace.TensorInput) and weight.value.is_mutable


def _generator_states() -> list[list[int]]:
    on_gpu = [torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else []
    return [state.tolist() for state in (torch.get_rng_state(), *on_gpu)]


def _without_draws(call: Callable[[], UserValue]) -> UserValue:
    before, result = _generator_states(), call()
    if _generator_states() != before:
        raise wrong_declaration(
            "the function draws random numbers, and the library's differ from PyTorch's",
            "give it a `reference`, which returns None for each random output",
        )
    return result


class Original:
    """The exported function, which keeps its Python state from one call to the next."""

    def __init__(
        self,
        function: trace.Request,
        given: dict[str, UserValue],
        device: str,
        model: torch.nn.Module | None,
    ) -> None:
        self._function, self._device = function, device
        weight_names = [weight.name for weight in function.weights]
        place = (lambda constant: constant.to(device)) if function.fuses else None
        self._callee = (
            Method(function, model, function.model.method)
            if function.model
            else Callee(function.source, function.init, weight_names, given.__getitem__, place)
        )
        for language in LANGUAGES:
            if language.package in sys.modules:
                language.prepare_original(device)
        self._may_draw = function.fuses and any(each.name == "seed" for each in function.arguments)
        mutable = {each.name: given[each.name] for each in function.weights if is_mutable(each)}
        weights = {name: tensor for name, tensor in mutable.items() if tensor is not None}
        module = self._callee.module
        self._holders = holders.of_weights(module, weights) if weights else []
        self._holders += [holders.bind(each, module, given[each.input]) for each in function.state]

    def bind(self, given: dict[str, UserValue]) -> Callable[[], UserValue]:
        for holder in self._holders:
            holder.put(given[holder.name])
        arguments = {each.name: given[each.name] for each in self._function.arguments}
        call = self._callee.bind(self._function, arguments)
        if self._function.operators and self._device == "cpu":
            call = partial(operators.call_on_host, call, self._function.operators)
        return partial(_without_draws, call) if self._may_draw else call

    def probed(self) -> list[tuple[str, torch.dtype]]:
        return self._callee.probed if isinstance(self._callee, Method) else []

    def held(self) -> dict[str, torch.Tensor]:
        """The `mut` tensors that Python holds now. A call may have assigned new ones."""
        return {holder.name: holder.get() for holder in self._holders}


def bind_launch(jit: JitLaunch, buffers: dict[str, Buffer]) -> Callable[[], object]:
    """A launch through Triton's JIT, with the same configuration and arguments as the library's."""
    recipe = codec.decode(Recipe, jit.recipe)
    assert recipe.source is not None, "the recipe of a [kernel] has its source"
    function = find_kernel(recipe.source).function

    def value_of(argument: tune.Argument, element_type: str = "") -> object:
        if isinstance(argument, tune.Scalar):
            return values.decode_constant(argument.value)
        assert not isinstance(argument, tune.Struct), "only CUDA C++ kernels take structs"
        dtype = values.dtype_named(element_type or argument.type)
        return buffers[argument.buffer].raw[argument.offset :].view(dtype)

    def passed(path: list[int], argument: PassedType) -> object:
        pairs = zip(recipe.slots, jit.launch.arguments, strict=False)
        parts = [given for slot, given in pairs if slot.path == path]
        if not isinstance(argument, DescriptorType):
            return value_of(parts[0])
        rank, base = len(argument.block), value_of(parts[0], argument.element_type)
        sizes = [value_of(part) for part in parts[-2 * rank :]]
        return versions.descriptor_class(function)(base, sizes[:rank], sizes[rank:], argument.block)

    arguments = [assemble(passed, [index], each) for index, each in enumerate(recipe.arguments)]
    options = constants.decode_all(recipe.options or {})
    options = {name: value for name, value in options.items() if name not in function.arg_names}
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.uint8, device="cuda"))
    return partial(function[tuple(jit.launch.grid)], *arguments, **options)
