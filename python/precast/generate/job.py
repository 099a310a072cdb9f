"""The job that traces a task's `Model`, and writes the parts of `ModelNew` that hold no kernel."""

import ast
import contextlib
import gc
import inspect
import textwrap
from pathlib import Path

import torch

from precast.base import sources
from precast.base.user_values import UserValue
from precast.check.devices import HostAsGpu
from precast.generate.constructor import source_of_constructor
from precast.generate.forward import Forward
from precast.messages.common import Reference
from precast.messages.generate import TracedTask, TraceTask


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
    gc.freeze()  # so that collections do not walk everything that PyTorch has imported
    path = request.source.file
    try:
        # Only the sizes of the inputs matter here, and their data may be gigabytes.
        groups, arguments, model = _make_task(path, torch.device("meta"))
    except Exception:
        groups, arguments, model = _make_task(path, contextlib.nullcontext())
    imports, constructor = source_of_constructor(Path(path).read_text(), type(model), arguments)
    forward, signature = Forward(), inspect.signature(model.forward)
    calls = [signature.bind(*group) for group in groups]
    for call in calls:
        call.apply_defaults()
    # The solution keeps the guards of the group that is traced, and a size of 1 gives the most.
    calls.sort(key=lambda call: -sum(getattr(x, "nbytes", 0) for x in call.arguments.values()))
    first = calls[0]
    for name in first.arguments:
        first.arguments[name] = forward.argument(name, tuple(c.arguments[name] for c in calls))
    forward.replace_weights(model)
    traced = forward.trace(lambda: model(*first.args, **first.kwargs))
    return TracedTask(traced, imports, constructor, _signature_text(type(model).forward))
