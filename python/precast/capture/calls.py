"""Makes one call after another of the function that is traced, and keeps a record of each."""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import TypeGuard, TypeVar, cast

from precast.base import target_device
from precast.base.failures import Failure
from precast.base.language import CallRecorder, make_recorders
from precast.base.user_values import UserValue
from precast.capture import (
    chance,
    compiled_operators,
    constants,
    holders,
    launch_caches,
    models,
    monotonic,
    recording,
    results,
    symbolic_nodes,
)
from precast.capture.builtins_shim import symbolic_builtins
from precast.capture.callees import Callee
from precast.capture.declared import Declarations
from precast.capture.interception import enable_fusing, rebind_globals, traced_torch
from precast.capture.numbers import text_of
from precast.capture.python_state import Member, Path, Snapshot, may_hold_state
from precast.capture.replacements import Replacement
from precast.capture.tensors import Tensor, become, view_of
from precast.messages import trace
from precast.messages.common import Place

# User code rejects its arguments with one of these. Any other exception is a bug in that code.
REJECTIONS = (AssertionError, ValueError, RuntimeError, ArithmeticError, LookupError)

_Recorder = TypeVar("_Recorder", bound=CallRecorder)


@dataclass
class Returned:
    pointer: trace.Pointer
    layout: list[str]  # its sizes, then its strides
    type: str


@dataclass
class Return:
    """A call's results by name, as a step that can be compared with another call's."""

    values: list[tuple[str, Returned | None]]
    place: Place | None = None


Step = trace.Step | Return


@dataclass
class Call:
    first_storage: int  # those before it are from earlier calls
    # The last step is a `Return`. Copies into the caller's outputs are not among them.
    steps: list[Step] = field(default_factory=list)
    stacks: list[recording.Stack] = field(default_factory=list)
    guards: list[recording.Guard] = field(default_factory=list)

    def result_sizes(self) -> dict[str, list[str]]:
        values = cast(Return, self.steps[-1]).values
        return {name: each.layout[: len(each.layout) // 2] for name, each in values if each}


def _describe(value: object) -> Returned | None:
    if type(value) is not Tensor:
        return None
    view = view_of(value)
    layout = [text_of(number) for number in (*view.sizes, *view.strides)]
    return Returned(view.pointer(), layout, str(view.dtype))


def _is_writable(value: object) -> TypeGuard[Tensor]:
    return type(value) is Tensor and view_of(value).memory.is_writable


def _are_same(first: Tensor, second: Tensor) -> bool:
    return view_of(first).is_same(view_of(second))


class Caller:
    def __init__(self, request: trace.Request) -> None:
        self.request = request
        self.recorders = make_recorders(request)
        self.replacements: list[Replacement] = []
        self.parameters: dict[int, str] = {}  # the name for each storage, except the outputs
        self.lasting: set[int] = set()  # the storages of weights and of bound state
        self._scopes: dict[CodeType, dict[str, object]] = {}
        self._filling: Snapshot | None = None

    def recorder_of(self, kind: type[_Recorder]) -> _Recorder:
        return next(recorder for recorder in self.recorders if isinstance(recorder, kind))

    def run_once(self) -> None:
        """For a job that needs an object which only the function itself can make."""
        self.prepare()
        self.first_call(None)

    def prepare(self) -> None:
        symbolic_nodes.install()
        compiled_operators.declare(self.request.operators)
        if self.request.fuses:
            enable_fusing()
        replaced = chance.install() | monotonic.install()
        rebind_globals(lambda value: replaced.get(id(value), value))
        self.declarations = Declarations(self.request.variables)
        before = Snapshot()
        self.construct()
        self.has_drawn_in_constructor = bool(Snapshot().changes_from(before))
        target_device.set_sm_count(self.declarations.size(self.request.sm_count))
        for recorder in self.recorders:
            recorder.install()

    def construct(self) -> None:
        """Finds the function, or makes a new instance of the module."""
        self._lasting: dict[str, Tensor | None] = {}
        request, weights = self.request, {spec.name: spec for spec in self.request.weights}
        self.callee = (
            self._method(request.model)
            if request.model
            else Callee(
                request.source,
                request.init,
                list(weights),
                lambda name: self._lasting_argument(weights[name]),
                constants.count_as_on_gpu if request.fuses else None,
            )
        )
        updated = {n: t for n, t in self._lasting.items() if _is_writable(t)}
        self._holders = holders.of_weights(self.callee.module, updated) if updated else []
        arguments = {spec.name: spec for spec in self.request.arguments}
        for spec in self.request.state:
            tensor = self._lasting_argument(arguments[spec.input])
            self._holders.append(holders.bind(spec, self.callee.module, tensor))
        self.replacements = [Replacement(spec) for spec in self.request.replace]
        for replacement in self.replacements:
            replacement.install()

    def _method(self, model: trace.Model) -> Callee:
        module, weights = models.traced_module(self.request, model)
        for memory in (view_of(weight).memory for weight in weights):
            self.parameters[memory.index] = memory.entry.parameter
            self.lasting.add(memory.index)
        return models.Method(self.request, module, model.method)

    def _argument(self, spec: trace.Input, declarations: Declarations) -> object:
        value = declarations.argument(spec)
        if type(value) is Tensor:
            self.parameters[view_of(value).memory.index] = spec.name
        return value

    def _lasting_argument(self, spec: trace.Input) -> Tensor | None:
        """Makes a weight or bound state, which is the same object in every call."""
        tensor = cast(Tensor | None, self._argument(spec, self.declarations))
        self._lasting[spec.name] = tensor
        if tensor is not None:
            self.lasting.add(view_of(tensor).memory.index)
        return tensor

    def snapshot(self) -> Snapshot:
        snapshot, callee = Snapshot(), self.callee
        if callee.module is not None:
            snapshot.add(Path(None, ("self",)), Member("self", lambda: callee.module))
        for code, scope in self._scopes.items():
            snapshot.add_globals(scope, list(code.co_names))
        source = self.request.source
        scope = getattr(callee.function, "__globals__", {})
        snapshot.add_globals(scope, [source.name.partition(".")[0]])
        snapshot.add(Path(None, (source.name,)), Member("", lambda: callee.function))
        return snapshot

    def _on_frame(self, frame: FrameType) -> None:
        code = frame.f_code
        is_import = code.co_name == "<module>"
        if code not in self._scopes and not is_import and may_hold_state(code.co_filename):
            self._scopes[code] = frame.f_globals
            if self._filling is not None:
                self._filling.add_globals(frame.f_globals, list(code.co_names))

    def first_call(self, before: Snapshot | None) -> Call:
        """The call that is exported. Each global is added to `before` before code can change it."""
        self._filling = before
        try:
            return self._call(self.declarations, symbolic_builtins(self._on_frame), is_first=True)
        finally:
            self._filling = None

    def watched_call(self, watch: AbstractContextManager[None]) -> Call:
        """A later call in which `watch` sets Python's trace function, in place of ours."""
        return self._later_call(self.declarations, watch)

    def later_call(self, declarations: Declarations | None = None) -> Call:
        return self._later_call(
            declarations or self.declarations, symbolic_builtins(self._on_frame)
        )

    def _later_call(
        self, declarations: Declarations, context: AbstractContextManager[None]
    ) -> Call:
        record = recording.current
        record.guards, record.guards_before_text, record.refusal = {}, None, None
        call = self._call(declarations, context, is_first=False)
        if record.refusal is not None:
            raise record.refusal
        return call

    def _bind(self, declarations: Declarations) -> tuple[Callable[[], object], dict[str, object]]:
        specs = self.request.arguments
        inputs = {
            spec.name: self._lasting[spec.name]
            if spec.name in self._lasting
            else self._argument(spec, declarations)
            for spec in specs
        }
        for replacement in self.replacements:
            replacement.begin_call(inputs)
        for recorder in self.recorders:
            recorder.begin_call()
        recording.current.seed, recording.current.draws = inputs.get("seed"), 0
        return self.callee.bind(self.request, inputs), inputs | self._lasting

    def _call(
        self, declarations: Declarations, context: AbstractContextManager[None], is_first: bool
    ) -> Call:
        record = recording.current
        call, first_step = Call(len(record.storages)), len(record.steps)
        function, given = self._bind(declarations)
        updated = {n: t for n, t in given.items() if _is_writable(t)}
        buffers = {name: tensor.data for name, tensor in updated.items()}
        with traced_torch(), contextlib.ExitStack() as afterwards:
            afterwards.callback(self._reset, updated, buffers)
            with context:
                result = function()
            launch_caches.drop_their_guards()
            taken = results.pair_up(result, self.request.returns)
            taken += self._assignments(updated, buffers)
            views = [(spec.name, _describe(value)) for value, spec in taken]
            call.steps = [*record.steps[first_step:], Return(views)]
            call.stacks = [*record.stacks[first_step:], ()]
            call.guards = list(record.guards.values())
            if is_first:
                results.deliver(taken, declarations, buffers)
        return call

    def _assignments(
        self, updated: dict[str, Tensor], buffers: dict[str, Tensor]
    ) -> list[tuple[UserValue, trace.Result]]:
        """What the function has put in place of a `mut` tensor, or in place of its `data`."""
        held = [(holder.name, holder.label, holder.get()) for holder in self._holders]
        held = [each for each in held if each[0] in buffers]
        held += [
            (name, f"`{name}`", tensor)
            for name, tensor in updated.items()
            if name not in self._lasting
            and view_of(tensor).memory is not view_of(buffers[name]).memory
        ]
        values: dict[str, Tensor] = {}
        for name, label, value in held:
            results.check_assigned(value, buffers[name], label)
            if not _are_same(values.setdefault(name, value), value):
                raise Failure(
                    "refused",
                    f"{label} is tied to another weight, and only one of them is assigned",
                    hint="update it in place, with `copy_`",
                )
        return [
            (value.data, trace.Result(name, None))
            for name, value in values.items()
            if not _are_same(value, buffers[name])
        ]

    def _reset(self, updated: dict[str, Tensor], buffers: dict[str, Tensor]) -> None:
        """Points each variable at the caller's buffer again, where the next call will find it."""
        for holder in self._holders:
            if holder.name in buffers:
                holder.put(become(updated[holder.name], view_of(buffers[holder.name])))
