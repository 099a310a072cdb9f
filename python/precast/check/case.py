"""One case of an entry point: its arguments, and what its reference makes of them."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from precast.base import sources
from precast.base.channel import Message
from precast.base.failures import Failure, wrong_declaration
from precast.check import values
from precast.check.buffers import Buffer, copy_of
from precast.check.comparison import widened
from precast.check.devices import HostAsGpu

_LATER_SEEDS = 1 << 20


def _bound_by_name(reference: Message, role: str, offered: dict[str, Any]) -> Callable[[], Any]:
    function = sources.resolve(reference)
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return partial(function, **offered)
    for parameter in parameters:
        if parameter.name not in offered and parameter.default is parameter.empty:
            message = f"`{role}` takes `{parameter.name}`, and is given only {', '.join(offered)}"
            raise Failure("unknown_name", message, name=parameter.name, known=list(offered))
    return partial(function, **{p.name: offered[p.name] for p in parameters if p.name in offered})


class Subject:
    def __init__(self, entry: Message, case: Message, device: str) -> None:
        self._entry, self._device = entry, device
        self._case = case
        self._shifts: dict[str, int] = dict(case["shifts"])
        self._function: Message = entry.get("function", {})
        self._pointers = {p["name"]: p for p in entry["parameters"] if p["is_pointer"]}
        parts = ("arguments", "weights", "returns")
        specs = [spec for part in parts for spec in self._function.get(part, []) if spec]
        self._tensor_specs = {spec["name"]: spec for spec in specs if "sizes" in spec}
        self.scalars = {name: values.constant(value) for name, value in case["scalars"].items()}
        self.inputs: dict[str, Any] = {}
        self.expected: dict[str, Any] = {}  # None for what is not to be checked
        self._original: Any = None
        self._constant_weights: dict[str, Any] = {}  # those that `_original` holds
        torch.manual_seed(case["seed"])

    def next_call(self) -> "Subject":
        """The same Python object is called again, with the same weights and with new inputs."""
        later = self._with_seed(self._case["seed"] + _LATER_SEEDS)
        is_alike = later.make_inputs() and later.scalars == self.scalars
        if not (is_alike and later.inputs.keys() == self.inputs.keys()):
            later = self._with_seed(self._case["seed"])
            later.make_inputs()
        later.inputs |= {name: self.inputs[name] for name in self._constant_weights}
        later._original, later._constant_weights = self._original, self._constant_weights
        return later

    def _with_seed(self, seed: int) -> "Subject":
        return Subject(self._entry, {**self._case, "seed": seed}, self._device)

    def as_if_on_gpu(self) -> Any:
        return HostAsGpu() if self._device == "cpu" else torch.device(self._device)

    def _plain_values(self) -> dict[str, Any]:
        known = {name: values.dtype_named(t) for name, t in self._entry["types"].items()}
        fixed = {**self._entry.get("constants", {}), **self._function.get("init", {})}
        known |= {name: values.constant(value) for name, value in fixed.items()}
        for spec in self._function.get("arguments", []):
            if "constant" in spec:
                known[spec["name"]] = values.constant(spec["constant"])
            elif "formula" in spec:
                known[spec["name"]] = values.evaluate(spec["formula"], self.scalars)
        return known | self.scalars

    def _dtype_of(self, name: str) -> Any:
        return values.dtype_named(self._pointers[name]["type"])

    def make_inputs(self) -> bool:
        """False if `inputs` turns the case down."""
        given: Any = {}
        if self._entry["inputs"]:
            with self.as_if_on_gpu():
                given = _bound_by_name(self._entry["inputs"], "inputs", self._plain_values())()
        if given is None:
            return False
        if not isinstance(given, dict):
            raise wrong_declaration("`inputs` must return a dict of tensors by parameter name")
        for name, value in given.items():
            self._take_input(name, value)
        returned = {spec["name"] for spec in self._returns() if spec and not spec["is_input"]}
        weights = {spec["name"] for spec in self._function.get("weights", [])}
        for name in [name for name in self._tensor_specs if name in self._shifts]:
            if name not in returned:
                self._lay_out(name, name in weights)
        for name in self._shifts.keys() - self.inputs.keys():
            if self._pointers[name]["is_const"]:
                raise wrong_declaration(f"`inputs` gives no `{name}`", "add it to the dict")
        return True

    def _take_input(self, name: str, value: Any) -> None:
        if name in self.scalars:
            self.scalars[name] = type(self.scalars[name])(value)
        elif name not in self._pointers:
            message = f"`inputs` gives `{name}`, which is no parameter"
            raise Failure(
                "unknown_name", message, name=name, known=[*self._pointers, *self.scalars]
            )
        elif value is None:
            self._shifts.pop(name, None)
        elif name in self._shifts:
            tensor = torch.as_tensor(value)
            self.inputs[name] = self._in_buffer(name, tensor.shape, tensor.stride(), tensor)

    def _in_buffer(self, name: str, sizes: Any, strides: Any, content: Any = None) -> Buffer:
        dtype, shift = self._dtype_of(name), self._shifts[name]
        buffer = Buffer(f"`{name}`", sizes, strides, dtype, self._device, shift)
        if content is not None:
            buffer.fill(content)
        return buffer

    def _lay_out(self, name: str, is_weight: bool) -> None:
        sizes, strides = values.layout_of(self._tensor_specs[name], self.scalars)
        if name in self.inputs:
            content = self.inputs[name].tensor
        else:
            content = values.random_tensor(sizes, self._dtype_of(name), is_weight, self._device)
        if list(content.shape) != sizes:
            message = f"`inputs` gives `{name}` the shape {list(content.shape)}, and not {sizes}"
            raise wrong_declaration(message)
        self.inputs[name] = self._in_buffer(name, sizes, strides, content)

    def _returns(self) -> list[Any]:
        return list(self._function.get("returns", []))

    def bound(self, tensors: dict[str, Any], is_original: bool) -> Callable[[], Any]:
        """The reference, or the exported function itself, with these in place of the inputs."""
        absent = dict.fromkeys(self._pointers.keys() - self._shifts.keys())
        offered = self._plain_values() | absent | tensors
        if not is_original:
            return _bound_by_name(self._entry["reference"], "reference", offered)
        from precast.check.originals import Original

        if self._original is None:
            self._original = Original(self._function, offered)
            fixed = (
                spec["name"] for spec in self._function["weights"] if not spec.get("is_mutable")
            )
            self._constant_weights = {name: tensors[name] for name in fixed if name in tensors}
        call: Callable[[], Any] = self._original.bind(offered | self._constant_weights)
        return call

    def blank_outputs(self) -> dict[str, Buffer]:
        """A kernel's have the sizes that its reference gives, which rarely takes computing them."""
        missing = self._shifts.keys() - self.inputs.keys()
        if self._function or not missing:
            self.expected = dict.fromkeys(missing)
        elif not self._entry["reference"]:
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

    def results_anew(self, start: dict[str, Any], is_wide: bool) -> dict[str, Any]:
        """Those of a new instance of the reference, for inputs of its own or their fp64 copies."""
        again = copy.copy(self)
        again._original, again._constant_weights = None, {}
        tensors = {
            name: widened(copy_of(t)) if is_wide else copy_of(t) for name, t in start.items()
        }
        results = again._results_for(tensors, is_for_sizes=False)
        return {
            name: torch.as_tensor(results[name]).to(self._device).reshape(expected.shape)
            for name, expected in self.expected.items()
            if expected is not None
        }

    def _results_for(self, copies: dict[str, Any], is_for_sizes: bool) -> dict[str, Any]:
        outputs = [name for name, pointer in self._pointers.items() if not pointer["is_const"]]
        with torch.no_grad(), torch.device("meta") if is_for_sizes else self.as_if_on_gpu():
            result = self.bound(copies, not self._entry["reference"])()
        if self._original is not None:
            copies = copies | self._original.held()
        order = [spec and spec["name"] for spec in self._returns()]
        if self._entry["reference"]:
            order = [name for name in order if name] or outputs
        if not (isinstance(result, dict) and self._entry["reference"]):
            leaves = [] if result is None else values.leaves_of(result)
            if leaves and len(leaves) != len(order):
                message = f"the reference returns {len(leaves)} values, for {order}"
                raise wrong_declaration(message, "return a dict by parameter name")
            result = {name: leaf for name, leaf in zip(order, leaves, strict=False) if name}
        for name in result.keys() - set(outputs):
            message = f"the reference returns `{name}`, which is no output"
            raise Failure("unknown_name", message, name=name, known=outputs)
        wanted = [name for name in outputs if name in self._shifts]
        for name in wanted:
            if name not in result and name not in copies:
                raise wrong_declaration(f"the reference returns no `{name}`, nor does `inputs`")
        return {name: result.get(name, copies.get(name)) for name in wanted}

    def _as_output(self, name: str, value: Any) -> Any:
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
