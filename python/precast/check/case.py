"""The data of one test case: its inputs, and the results that the reference gives for them."""

import copy
import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import torch

from precast.base import sources
from precast.base.failures import unknown_name, wrong_declaration
from precast.base.user_values import UserValue
from precast.check import host_arrays, saved_inputs, values
from precast.check.buffers import Buffer, copy_of
from precast.check.comparison import widened
from precast.check.devices import HostAsGpu
from precast.messages import trace
from precast.messages.check import Case, EntryPoint
from precast.messages.common import ConstantArgument, Reference

if TYPE_CHECKING:
    from precast.check.originals import Original

Tensors = dict[str, torch.Tensor]
_SECOND_CALL_SEEDS = 1 << 20


def _bound_by_name(
    reference: Reference, role: str, offered: dict[str, UserValue]
) -> Callable[[], UserValue]:
    """The user's function, bound to those of the offered values that it has parameters for."""
    function = sources.resolve(reference)
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return partial(function, **offered)
    for parameter in parameters:
        if parameter.name not in offered and parameter.default is parameter.empty:
            message = f"`{role}` takes `{parameter.name}`, and is given only {', '.join(offered)}"
            raise unknown_name(message, parameter.name, list(offered))
    return partial(function, **{p.name: offered[p.name] for p in parameters if p.name in offered})


def _tensors_of(function: trace.Request) -> dict[str, trace.TensorInput]:
    inputs = (*function.arguments, *function.weights)
    tensors = {i.name: i.value for i in inputs if isinstance(i.value, trace.TensorInput)}
    return tensors | {each.name: each.tensor for each in function.returns if each and each.tensor}


class CaseData:
    def __init__(self, entry: EntryPoint, case: Case, device: str) -> None:
        self._entry, self._case, self._device = entry, case, device
        # A method's first parameter is its model, which `NativeEntryPoint` passes.
        given = [p for p in entry.parameters[bool(entry.model) :] if not p.is_reading]
        self._pointers = {p.name: p for p in given if p.is_pointer}
        # A pointer that is not here is NULL.
        self._misalignments = {n: m for n, m in case.misalignments.items() if n in self._pointers}
        self._is_wide = False
        self._tensor_specs = _tensors_of(entry.function) if entry.function else {}
        arguments = entry.function.arguments if entry.function else []
        self._on_host = {a.name: a.value for a in arguments if isinstance(a.value, trace.HostInput)}
        self._returns = entry.function.returns if entry.function else []
        self._weights = entry.function.weights if entry.function else []
        self.scalars: values.Scalars = {
            name: values.decode_constant(value) for name, value in case.scalars.items()
        }
        self.inputs: dict[str, Buffer] = {}
        self.expected: dict[str, torch.Tensor | None] = {}  # None for an output that is not checked
        self._original: Original | None = None
        self._constant_weights: Tensors = {}  # those that `_original` holds
        torch.manual_seed(case.seed)

    def next_call(self) -> "CaseData":
        """The data for a second call of the same Python object: the same weights, new inputs."""
        later = self._with_seed(self._case.seed + _SECOND_CALL_SEEDS)
        has_same_scalars = later.make_inputs() and later.scalars == self.scalars
        if not (has_same_scalars and later.inputs.keys() == self.inputs.keys()):
            later = self._with_seed(self._case.seed)
            later.make_inputs()
        later.inputs |= {name: self.inputs[name] for name in self._constant_weights}
        later._original, later._constant_weights = self._original, self._constant_weights
        return later

    def _with_seed(self, seed: int) -> "CaseData":
        return CaseData(self._entry, replace(self._case, seed=seed), self._device)

    def _as_if_on_gpu(self) -> AbstractContextManager[object]:
        return HostAsGpu() if self._device == "cpu" else torch.device(self._device)

    def _non_tensor_values(self) -> dict[str, UserValue]:
        entry, function = self._entry, self._entry.function
        known = {name: values.dtype_named(type_name) for name, type_name in entry.types.items()}
        fixed = function.init if function else entry.constants
        known |= {name: values.decode_constant(value) for name, value in fixed.items()}
        for argument in function.arguments if function else []:
            if isinstance(argument.value, ConstantArgument):
                known[argument.name] = values.decode_constant(argument.value.constant)
            elif isinstance(argument.value, trace.NumberInput):
                known[argument.name] = values.evaluate(argument.value.formula, self.scalars)
        return known | self.scalars

    def _dtype_of(self, name: str) -> torch.dtype:
        return values.dtype_named(self._pointers[name].type)

    def _sizes(self) -> dict[str, list[int] | None]:
        """The sizes of each tensor of a function, or None if it is absent."""
        sizes = {
            n: values.layout_of(spec, self.scalars)[0] for n, spec in self._tensor_specs.items()
        }
        for name, array in self._on_host.items():
            sizes[name] = [int(values.evaluate(array.length, self.scalars))]
        return {name: sizes[name] if name in self._misalignments else None for name in sizes}

    def reason_to_skip(self) -> str:
        is_saved = self._entry.saved_inputs
        return "no saved call has these sizes" if is_saved else "`inputs` returned None"

    def make_inputs(self) -> bool:
        """Returns False if the manifest's `inputs` skips this case."""
        given: UserValue = {}
        if self._entry.inputs:
            with self._as_if_on_gpu():
                given = _bound_by_name(self._entry.inputs, "inputs", self._non_tensor_values())()
        elif self._entry.saved_inputs:
            given = saved_inputs.find(self._entry.saved_inputs, self._sizes(), self.scalars)
        if given is None:
            return False
        if not isinstance(given, dict):
            raise wrong_declaration("`inputs` must return a dict of tensors by parameter name")
        for name, value in given.items():
            self._take_input(name, value)
        for name in self._on_host.keys() & self._misalignments.keys():
            self._lay_out_on_host(name)
        returned = {result.name for result in self._returns if result and result.tensor}
        weights = {weight.name for weight in self._weights}
        for name in [name for name in self._tensor_specs if name in self._misalignments]:
            if name not in returned:
                self._lay_out(name, name in weights)
        for name in self._misalignments.keys() - self.inputs.keys():
            if self._pointers[name].is_const:
                raise wrong_declaration(f"`inputs` gives no `{name}`", "add it to the dict")
        return True

    def _take_input(self, name: str, value: UserValue) -> None:
        if name in self.scalars:
            self.scalars[name] = type(self.scalars[name])(value)
        elif name not in self._pointers:
            message = f"`inputs` gives `{name}`, which is no parameter"
            raise unknown_name(message, name, [*self._pointers, *self.scalars])
        elif value is None:
            self._misalignments.pop(name, None)
        elif name in self._misalignments:
            tensor = torch.as_tensor(value)
            self.inputs[name] = self._in_buffer(name, tensor.shape, tensor.stride(), tensor)

    def _in_buffer(
        self,
        name: str,
        sizes: Sequence[int],
        strides: Sequence[int],
        content: torch.Tensor | None = None,
    ) -> Buffer:
        dtype, misalignment = self._dtype_of(name), self._misalignments[name]
        device = "cpu" if name in self._on_host else self._device
        buffer = Buffer(f"`{name}`", sizes, strides, dtype, device, misalignment)
        if content is not None:
            buffer.fill(content)
        return buffer

    def _lay_out(self, name: str, is_weight: bool) -> None:
        sizes, strides = values.layout_of(self._tensor_specs[name], self.scalars)
        if name in self.inputs:
            content = self.inputs[name].tensor
        else:
            content = values.random_tensor(sizes, self._dtype_of(name), is_weight, self._device)
        self._put(name, sizes, strides, content)

    def _put(self, name: str, sizes: list[int], strides: list[int], content: torch.Tensor) -> None:
        if list(content.shape) != sizes:
            message = f"`inputs` gives `{name}` the shape {list(content.shape)}, and not {sizes}"
            raise wrong_declaration(message)
        self.inputs[name] = self._in_buffer(name, sizes, strides, content)

    def _lay_out_on_host(self, name: str) -> None:
        spec, given = self._on_host[name], self.inputs.get(name)
        content = given.tensor if given else host_arrays.random_array(spec, self.scalars)
        self._put(name, [int(values.evaluate(spec.length, self.scalars))], [], content)
        found = host_arrays.readings_of(spec, self.inputs[name].tensor)
        self.scalars |= {each: value for each, value in found.items() if each in self.scalars}

    def bind_reference(self, reference: Reference, tensors: Tensors) -> Callable[[], UserValue]:
        """A call of the manifest's `reference`, with these tensors as its inputs."""
        return _bound_by_name(reference, "reference", self._arguments_with(tensors))

    def bind_original(self, function: trace.Request, tensors: Tensors) -> Callable[[], UserValue]:
        """A call of the exported Python function, with these tensors as its inputs."""
        from precast.check.originals import Original, is_mutable  # this imports Triton

        arguments = self._arguments_with(tensors)
        if self._original is None:
            module = None
            if function.model:
                from precast.check.models import original_of

                module = original_of(self._entry, self._device, self._is_wide)
            self._original = Original(function, arguments, self._device, module)
            fixed = (weight.name for weight in function.weights if not is_mutable(weight))
            self._constant_weights = {name: tensors[name] for name in fixed if name in tensors}
        return self._original.bind(arguments | self._constant_weights)

    def probed_modules(self) -> list[tuple[str, torch.dtype]]:
        """If a method returns samples of its modules' results, the module and type of each."""
        return self._original.probed() if self._original else []

    def _arguments_with(self, tensors: Tensors) -> dict[str, UserValue]:
        absent = dict.fromkeys(self._pointers.keys() - self._misalignments.keys())
        return self._non_tensor_values() | absent | tensors

    def blank_outputs(self) -> dict[str, Buffer]:
        """Buffers for the outputs, with no expected values.

        A kernel's outputs get their sizes from its reference, on meta tensors if that works.
        """
        missing = self._misalignments.keys() - self.inputs.keys()
        if self._entry.function or not missing:
            self.expected = dict.fromkeys(missing)
        elif not self._entry.reference:
            raise wrong_declaration(
                f"`inputs` gives no `{min(missing)}`, and there is no reference"
            )
        else:
            try:
                self.run_reference(is_for_sizes=True)
            except Exception:
                self.run_reference()
        return self.fresh_outputs()

    def run_reference(self, is_for_sizes: bool = False) -> None:
        given = {name: buffer.tensor for name, buffer in self.inputs.items()}
        copies = {name: t.to("meta") if is_for_sizes else copy_of(t) for name, t in given.items()}
        for name, value in self._results_for(copies, is_for_sizes).items():
            self.expected[name] = value if value is None else self._as_output(name, value)

    def rerun_reference(self, start: Tensors, is_wide: bool) -> Tensors:
        """Runs a new instance of the reference on copies of `start`, in fp64 if `is_wide`."""
        again = copy.copy(self)
        again._original, again._constant_weights, again._is_wide = None, {}, is_wide
        tensors = {
            name: widened(copy_of(t)) if is_wide else copy_of(t) for name, t in start.items()
        }
        results = again._results_for(tensors, is_for_sizes=False)
        return {
            name: torch.as_tensor(results[name]).to(self._device).reshape(expected.shape)
            for name, expected in self.expected.items()
            if expected is not None
        }

    def _results_for(self, copies: Tensors, is_for_sizes: bool) -> dict[str, UserValue]:
        reference, function = self._entry.reference, self._entry.function
        outputs = [name for name, pointer in self._pointers.items() if not pointer.is_const]
        with torch.no_grad(), torch.device("meta") if is_for_sizes else self._as_if_on_gpu():
            if reference is not None:
                result = self.bind_reference(reference, copies)()
            else:
                assert function is not None, "a kernel with no reference is not tested"
                result = self.bind_original(function, copies)()
        if self._original is not None:
            copies = copies | self._original.held()
        order = [each.name if each else None for each in self._returns]
        if reference:
            order = [name for name in order if name] or [*outputs]
        if not (isinstance(result, dict) and reference):
            leaves = [] if result is None else values.leaves_of(result)
            if leaves and len(leaves) != len(order):
                message = f"the reference returns {len(leaves)} values, for {order}"
                raise wrong_declaration(message, "return a dict by parameter name")
            result = {name: leaf for name, leaf in zip(order, leaves, strict=False) if name}
        for name in result.keys() - set(outputs):
            message = f"the reference returns `{name}`, which is no output"
            raise unknown_name(message, name, outputs)
        wanted = [name for name in outputs if name in self._misalignments]
        for name in wanted:
            if name not in result and name not in copies:
                raise wrong_declaration(f"the reference returns no `{name}`, nor does `inputs`")
        return {name: result.get(name, copies.get(name)) for name in wanted}

    def _as_output(self, name: str, value: UserValue) -> torch.Tensor:
        tensor = torch.as_tensor(value)
        tensor = tensor.to("meta" if tensor.is_meta else self._device, self._dtype_of(name))
        given = self.inputs[name].tensor if name in self.inputs else tensor
        return tensor.reshape(given.shape) if given.numel() == tensor.numel() else tensor

    def fresh_outputs(self) -> dict[str, Buffer]:
        buffers = {}
        for name, expected in self.expected.items():
            if name in self.inputs:
                continue
            if name in self._tensor_specs:
                layout = values.layout_of(self._tensor_specs[name], self.scalars)
            elif expected is None:
                raise wrong_declaration(f"`{name}` is not checked, so `inputs` must give its size")
            else:
                layout = (expected.shape, [])
            buffers[name] = self._in_buffer(name, *layout)
        return buffers
