"""Watches Helion's compiler, to learn all that its code assumes about the sizes.

Helion's own cache has a key for only some of that. In several places the compiler decides by an
example's value and notes nothing, so each of those places is wrapped here.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from unittest import mock

import sympy
import torch
from helion._compiler.compile_environment import CompileEnvironment
from helion._compiler.device_function import DeviceFunction
from helion._compiler.host_function import HostFunction
from helion._compiler.indexing_strategy import TensorDescriptorIndexingStrategy
from helion._compiler.tile_strategy import LoopDimInfo

from precast.base.user_values import UserValue
from precast.languages.helion.assumptions import Assumptions
from precast.languages.helion.examples import Symbol
from precast.sizes.operators import next_pow2

DESCRIPTOR_ALIGNMENT = 16


def _expression(number: UserValue) -> sympy.Expr:
    """As it was made, before the compiler replaced any of its symbols."""
    return number.node._expr if isinstance(number, torch.SymInt) else sympy.Integer(number)


def _greatest_offset(tensor: torch.Tensor) -> sympy.Expr:
    sizes, strides = ([*map(_expression, part)] for part in (tensor.shape, tensor.stride()))
    return sympy.Add(*((size - 1) * stride for size, stride in zip(sizes, strides, strict=True)))


def _only_excludes_0_and_1(condition: sympy.Basic) -> bool:
    """PyTorch notes these for layouts. Helion's code for larger sizes also serves 0 and 1."""
    if not condition.is_Relational:
        return False
    large = {s: sympy.Dummy(integer=True, nonnegative=True) + 2 for s in condition.free_symbols}
    difference = sympy.expand((condition.lhs - condition.rhs).subs(large))
    return condition.func(difference, 0) is sympy.true


def _passing(original: object, wrapper: Callable[..., object]) -> Callable[..., object]:
    return lambda *arguments, **keywords: wrapper(original, *arguments, **keywords)


class Watcher:
    def __init__(self) -> None:
        self.assumptions = Assumptions()
        self.declined: list[str] = []  # the tensors that were to get one, and do not
        # The example of each symbol that stands for an argument, whether that is fixed or not.
        self._examples: dict[sympy.Symbol, int] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:

            def wrap(owner: type, name: str, wrapper: Callable[..., object]) -> None:
                original = getattr(owner, name)
                replacement: UserValue = _passing(original, wrapper)
                if isinstance(vars(owner)[name], staticmethod):
                    replacement = staticmethod(replacement)
                stack.enter_context(mock.patch.object(owner, name, replacement))

            wrap(CompileEnvironment, "to_fake", self._to_fake)
            wrap(LoopDimInfo, "is_end_matching", self._is_end_matching)
            wrap(TensorDescriptorIndexingStrategy, "is_supported", self._can_describe)
            wrap(DeviceFunction, "tensor_descriptor_arg", self._describe)
            wrap(DeviceFunction, "tensor_arg", self._pass_tensor)
            yield

    def _to_fake(
        self, original: Callable[..., UserValue], env: UserValue, value: object, origin: object
    ) -> object:
        example = value.example if isinstance(value, Symbol) else value
        fake = original(env, example, origin)
        if type(example) is int:
            self._examples[_expression(fake)] = example
        if isinstance(value, Symbol):
            self.assumptions.symbols[_expression(fake)] = value.index
        return fake

    def _is_end_matching(
        self, original: Callable[..., bool], loop: UserValue, size: object
    ) -> bool:
        """A bounds check is left out if a loop's end has the same example as a tensor's size."""
        is_matching = original(loop, size)
        if is_matching:
            self.assumptions.conditions.append(sympy.Eq(_expression(size), loop.end_expr))
        return is_matching

    def _can_describe(
        self, original: Callable[..., bool], state: object, tensor: torch.Tensor, index: object
    ) -> bool:
        is_supported = original(state, tensor, index)
        origin = HostFunction.current().tensor_to_origin.get(tensor)
        if not is_supported and origin is not None and origin.host_str() not in self.declined:
            self.declined.append(origin.host_str())
        return is_supported

    def _pass_tensor(
        self,
        original: Callable[..., UserValue],
        function: object,
        tensor: torch.Tensor,
        *others: object,
        **keywords: object,
    ) -> object:
        argument = original(function, tensor, *others, **keywords)
        self.assumptions.shapes[argument.name] = list(map(_expression, tensor.shape))
        return argument

    def _describe(
        self,
        original: Callable[..., UserValue],
        function: UserValue,
        tensor: torch.Tensor,
        block: list[UserValue],
    ) -> object:
        descriptor = original(function, tensor, block)
        env, needs = CompileEnvironment.current(), self.assumptions.descriptor_conditions
        innermost = (descriptor.permutation or [tensor.ndim - 1])[-1]
        for axis, extent in enumerate(block):
            if isinstance(extent, torch.SymInt):
                extent = env.block_sizes[env.get_block_id(extent)].from_config(function.config)
            stride = _expression(tensor.stride(axis))
            remainder = sympy.Mod(stride, DESCRIPTOR_ALIGNMENT // tensor.element_size())
            needs.append(sympy.Eq(stride, 1) if axis == innermost else sympy.Eq(remainder, 0))
            needs.append(sympy.Ge(_expression(tensor.size(axis)), _expression(extent)))
        self.assumptions.described.add(function.tensor_arg(tensor).name)
        return descriptor

    def _about_inputs(self, expressions: Iterable[sympy.Basic]) -> list[sympy.Basic]:
        """Puts in the fixed arguments, and leaves out what depends on the kernel's own numbers."""
        found = self.assumptions
        fixed = {s: sympy.Integer(n) for s, n in self._examples.items() if s not in found.symbols}
        known = (expression.xreplace(fixed) for expression in expressions)
        return list(dict.fromkeys(filter(found.is_about_inputs, known)))

    def _add_guards(self, env: UserValue) -> None:
        found, shapes = self.assumptions, env.shape_env
        guards, specialized = [guard.expr for guard in shapes.guards], set(env.specialized_vars)
        for guard in guards:
            if isinstance(guard, sympy.Eq) and not self._about_inputs([guard]):
                specialized |= guard.free_symbols  # a size was found equal to a block's size
        for symbol in sorted(specialized & found.symbols.keys(), key=found.symbols.__getitem__):
            found.values[symbol] = self._examples[symbol]
        guards = [each for each in self._about_inputs(guards) if not _only_excludes_0_and_1(each)]
        asserted = [a.expr for each in shapes.deferred_runtime_asserts.values() for a in each]
        found.conditions = self._about_inputs([*found.conditions, *guards, *asserted])

    def conclude(
        self, bound: UserValue, config: UserValue, sizes: dict[Symbol, torch.SymInt]
    ) -> Assumptions:
        """Adds what Helion has noted by itself. `sizes` has the symbols of the example tensors."""
        env, found = bound.env, self.assumptions
        for symbol, ours in sizes.items():
            theirs = _expression(env._foreign_symint_cache[id(ours.node.shape_env), ours.node.expr])
            found.symbols[theirs], self._examples[theirs] = symbol.index, symbol.example
        self._add_guards(env)
        for block in env.block_sizes:
            loops = env.config_spec.reduction_loops
            is_looped = loops.config_get(config.reduction_loops, block.block_id, None) is not None
            if block.reduction and not is_looped and isinstance(block.size, torch.SymInt):
                for size in self._about_inputs([_expression(block.size)]):
                    found.powers_of_two[size] = next_pow2(block.size_hint())
        found.descriptor_conditions = self._about_inputs(found.descriptor_conditions)
        tensors = bound.host_function.tensor_to_origin
        found.offsets = self._about_inputs(map(_greatest_offset, tensors))
        return found
