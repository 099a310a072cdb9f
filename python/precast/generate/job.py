"""The job that traces a task's `Model`, and writes the parts of `ModelNew` that hold no kernel."""

import ast
import contextlib
import inspect
import math
import textwrap
from collections.abc import Iterable
from pathlib import Path

import torch

from precast.base import sources
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.capture import layouts, modules, numbers, recording
from precast.capture.builtins_shim import symbolic_builtins
from precast.capture.interception import traced_torch
from precast.capture.numbers import Size, text_of
from precast.capture.operations import switch
from precast.capture.tensors import Storage, Tensor
from precast.check.devices import HostAsGpu
from precast.generate.constructor import source_of_constructor
from precast.messages.common import Reference
from precast.messages.fusion import Operation
from precast.messages.generate import TracedTask, TraceTask


def _traced(
    name: str, dtype: torch.dtype, sizes: list[Size], strides: list[Size] | None = None
) -> Tensor:
    memory = Storage(math.prod(sizes) * dtype.itemsize, parameter=name)
    return Tensor(memory, dtype, sizes, strides or layouts.dense_strides(sizes))


def _tuple_text(items: Iterable[str]) -> str:
    texts = list(items)
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


class _Inputs:
    """A size is a variable if it differs between the task's groups of inputs."""

    def __init__(self) -> None:
        self.checks: list[str] = []
        self.names: dict[int, str] = {}  # of the tensors, by storage
        self._variables: dict[tuple[int, ...], Size] = {}

    def _size(self, seen: tuple[int, ...], source: str) -> Size:
        if len(set(seen)) > 1 and seen not in self._variables:
            name = f"size{len(self._variables)}"
            self._variables[seen] = numbers.integer_variable(name, max(seen), 1, 2**31 - 1)
            self.checks.append(f"{name} = {source}")
        return self._variables.get(seen, seen[0])

    def make(self, name: str, seen: tuple[UserValue, ...]) -> UserValue:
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
            self.names[tensor.memory.index] = name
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


def _trace_weights(model: UserValue, checks: list[str]) -> None:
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


def _result_text(value: UserValue, results: set[int]) -> str:
    """In the text, {N} stands for the name of storage N. Each such N is added to `results`."""
    if isinstance(value, list | tuple):
        return _tuple_text(_result_text(item, results) for item in value)
    if isinstance(value, dict):
        raise Failure("refused", "no template returns a dict")
    if type(value) is not Tensor:
        return text_of(value) if numbers.is_symbolic(value) else repr(value)
    if value.memory.parameter is not None:
        value = value.clone()
    results.add(value.memory.index)
    name, allocated = f"{{{value.memory.index}}}", value.memory.entry.layout
    sizes, strides = (list(map(text_of, part)) for part in (value.sizes, value.strides))
    assert allocated is not None
    has_same_layout = (allocated.sizes, allocated.strides) == (sizes, strides)
    if has_same_layout and numbers.is_same(value.offset, 0):
        return name
    view = f"{_tuple_text(sizes)}, {_tuple_text(strides)}, {text_of(value.offset)}"
    return f"{name}.as_strided({view})"


def _signature_text(forward: UserValue) -> str:
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(forward))).body
    assert isinstance(definition, ast.FunctionDef)
    for each in ast.walk(definition.args):
        if isinstance(each, ast.arg):
            each.annotation = None
    return ast.unparse(definition.args)


def _make_task(
    path: str, on_device: contextlib.AbstractContextManager[object]
) -> tuple[list[UserValue], list[UserValue], UserValue]:
    """Returns the groups of inputs, the arguments of the constructor, and the model."""

    def find(name: str) -> UserValue:
        return sources.resolve(Reference(name, file=path))

    has_groups = hasattr(sources.import_file(path), "get_input_groups")
    with HostAsGpu():
        arguments = list(find("get_init_inputs")())
        model = find("Model")(*arguments)
        with on_device:
            groups = find("get_input_groups")() if has_groups else [find("get_inputs")()]
    return groups, arguments, model


def trace_task(request: TraceTask) -> TracedTask:
    path = request.source.file
    try:
        # Only the sizes of the inputs matter here, and their data may be gigabytes.
        groups, arguments, model = _make_task(path, torch.device("meta"))
    except Exception:
        groups, arguments, model = _make_task(path, contextlib.nullcontext())
    imports, constructor = source_of_constructor(Path(path).read_text(), type(model), arguments)
    switch.install()
    inputs, signature = _Inputs(), inspect.signature(model.forward)
    calls = [signature.bind(*group) for group in groups]
    for call in calls:
        call.apply_defaults()
    for name in calls[0].arguments:
        calls[0].arguments[name] = inputs.make(name, tuple(call.arguments[name] for call in calls))
    _trace_weights(model, inputs.checks)
    results: set[int] = set()
    with traced_torch():
        with symbolic_builtins():
            result = model(*calls[0].args, **calls[0].kwargs)
        returned = _result_text(result, results)

    record = recording.current
    for refusal in (record.refusal, *(guard.refusal for guard in record.guards.values())):
        if refusal is not None:
            raise refusal
    written = {step.result.storage for step in record.steps if isinstance(step, Operation)}
    for index, name in inputs.names.items():
        if index in written:
            inputs.checks.append(f"assert {name}.is_contiguous()")
        else:
            record.storages[index].parameter = f"{name}.contiguous()"
    return TracedTask(
        steps=record.steps,
        storages=record.storages,
        results=sorted(results),
        imports=imports,
        constructor=constructor,
        signature=_signature_text(type(model).forward),
        checks=inputs.checks + [f"assert {condition}" for condition in record.guards],
        returned=returned,
    )
