"""The job that traces a task's `Model`, and writes the parts of `ModelNew` that hold no kernel."""

import ast
import contextlib
import inspect
import math
import textwrap
from pathlib import Path
from typing import Any

import torch

from precast.base import sources
from precast.base.channel import Message
from precast.base.failures import Failure
from precast.capture import layouts, modules, numbers, recording
from precast.capture.builtins_shim import symbolic_builtins
from precast.capture.interception import traced_torch
from precast.capture.numbers import text_of
from precast.capture.operations import switch
from precast.capture.tensors import Storage, Tensor
from precast.check.devices import HostAsGpu
from precast.generate.constructor import source_of_constructor


def _traced(name: str, dtype: Any, sizes: list[Any], strides: list[Any] | None = None) -> Tensor:
    memory = Storage(math.prod(sizes) * dtype.itemsize, parameter=name)
    return Tensor(memory, dtype, sizes, strides or layouts.dense_strides(sizes))


def _tuple_text(items: Any) -> str:
    texts = list(items)
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


class _Inputs:
    """A size is a variable if it differs between the task's groups of inputs."""

    def __init__(self) -> None:
        self.checks: list[str] = []
        self.updates: dict[int, str] = {}
        self._variables: dict[tuple[int, ...], Any] = {}

    def _size(self, seen: tuple[int, ...], source: str) -> Any:
        if len(set(seen)) > 1 and seen not in self._variables:
            name = f"size{len(self._variables)}"
            self._variables[seen] = numbers.integer_variable(name, max(seen), 1, 2**31 - 1)
            self.checks.append(f"{name} = {source}")
        return self._variables.get(seen, seen[0])

    def make(self, name: str, seen: tuple[Any, ...]) -> Any:
        first = seen[0]
        if isinstance(first, torch.Tensor):
            if len({(each.ndim, each.dtype) for each in seen}) > 1:
                raise Failure(
                    "task", f"`{name}` differs in type or rank between the groups of inputs"
                )
            by_axis = enumerate(zip(*(each.shape for each in seen), strict=True))
            sizes = [self._size(column, f"{name}.shape[{axis}]") for axis, column in by_axis]
            shape = _tuple_text(map(text_of, sizes))
            self.checks.append(f"assert {name}.shape == {shape} and {name}.dtype == {first.dtype}")
            tensor = _traced(name, first.dtype, sizes)
            self.updates[tensor.memory.index] = name
            return tensor
        if type(first) is int and len(set(seen)) > 1:
            return self._size(seen, name)
        if type(first) is float:
            return numbers.float_variable(name, first)
        if isinstance(first, list | tuple) and any(
            isinstance(item, torch.Tensor) for item in first
        ):
            self.checks.append(f"assert len({name}) == {len(first)}")
            return [
                self.make(f"{name}[{i}]", column)
                for i, column in enumerate(zip(*seen, strict=True))
            ]
        self.checks.append(f"assert {name} == {first!r}")
        return first


def _path_text(path: str) -> str:
    return "self" + "".join(
        f"[{part}]" if part.isdigit() else f".{part}" for part in path.split(".")
    )


def _trace_weights(model: Any, checks: list[str]) -> None:
    made: dict[int, Tensor] = {}
    for path, table, key in list(modules.slots_of(model)):
        own = table[key]
        if id(own) not in made:
            is_dense = layouts.is_plainly_dense(list(own.shape), list(own.stride()))
            text = _path_text(path) + ("" if is_dense else ".contiguous()")
            made[id(own)] = _traced(
                text, own.dtype, list(own.shape), list(own.stride()) if is_dense else None
            )
        table[key] = made[id(own)]
    kinds = (torch.nn.modules.batchnorm._NormBase, torch.nn.modules.dropout._DropoutNd)
    if any(
        isinstance(part, kinds) and getattr(part, "track_running_stats", False)
        for part in model.modules()
    ):
        checks.append(f"assert {'' if model.training else 'not '}self.training")


def _result_text(value: Any) -> str:
    """A storage's name stands as {index}."""
    if isinstance(value, list | tuple):
        return _tuple_text(map(_result_text, value))
    if isinstance(value, dict):
        raise Failure("refused", "no template returns a dict")
    if type(value) is not Tensor:
        return text_of(value) if numbers.is_symbolic(value) else repr(value)
    if value.memory.parameter is not None:
        value = value.clone()
    entry = value.memory.entry
    entry["is_result"] = True
    layout = [list(map(text_of, part)) for part in (value.sizes, value.strides)]
    name = f"{{{value.memory.index}}}"
    if [entry["sizes"], entry["strides"]] == layout and numbers.is_same(value.offset, 0):
        return name
    sizes, strides = map(_tuple_text, layout)
    return f"{name}.as_strided({sizes}, {strides}, {text_of(value.offset)})"


def _signature_text(forward: Any) -> str:
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(forward))).body
    assert isinstance(definition, ast.FunctionDef)
    for each in ast.walk(definition.args):
        if isinstance(each, ast.arg):
            each.annotation = None
    return ast.unparse(definition.args)


def _make_task(path: str, on_device: Any) -> tuple[list[Any], list[Any], Any]:
    """Its groups of inputs, the arguments of its constructor, and its model."""

    def find(name: str) -> Any:
        return sources.resolve({"file": path, "name": name})

    has_groups = hasattr(sources.import_file(path), "get_input_groups")
    with HostAsGpu():
        arguments = list(find("get_init_inputs")())
        model = find("Model")(*arguments)
        with on_device:
            groups = find("get_input_groups")() if has_groups else [find("get_inputs")()]
    return groups, arguments, model


def trace_task(request: Message) -> Message:
    try:
        # Only the sizes of the inputs matter here, and their data may be gigabytes.
        groups, arguments, model = _make_task(request["task"], torch.device("meta"))
    except Exception:
        groups, arguments, model = _make_task(request["task"], contextlib.nullcontext())
    imports, constructor = source_of_constructor(
        Path(request["task"]).read_text(), type(model), arguments
    )
    switch.install()
    inputs, signature = _Inputs(), inspect.signature(model.forward)
    calls = [signature.bind(*group) for group in groups]
    for call in calls:
        call.apply_defaults()
    for name in calls[0].arguments:
        calls[0].arguments[name] = inputs.make(name, tuple(call.arguments[name] for call in calls))
    _trace_weights(model, inputs.checks)
    with traced_torch():
        with symbolic_builtins():
            result = model(*calls[0].args, **calls[0].kwargs)
        returned = _result_text(result)

    record = recording.current
    for refusal in (record.refusal, *(guard.get("refusal") for guard in record.guards.values())):
        if refusal is not None:
            raise refusal
    written = {step["result"]["storage"] for step in record.steps}
    for index, name in inputs.updates.items():
        if index in written:
            inputs.checks.append(f"assert {name}.is_contiguous()")
        else:
            record.storages[index]["parameter"] = f"{name}.contiguous()"
    guards = [
        g.get("condition") or f"{g['subject']} == {g['value']}" for g in record.guards.values()
    ]
    return {
        "steps": record.steps,
        "storages": record.storages,
        "imports": imports,
        "constructor": constructor,
        "signature": _signature_text(type(model).forward),
        "checks": inputs.checks + [f"assert {guard}" for guard in guards],
        "returned": returned,
    }
