"""Reports each call of one function that differs from its earlier calls."""

import inspect
import re
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import torch

from precast.base.user_values import UserValue
from precast.check.buffers import bytes_of
from precast.check.devices import describe_gpu
from precast.messages import record
from precast.messages.check import DescribeGpu
from precast.record.callees import Callee
from precast.record.events import Events
from precast.record.operators import CompiledOperators
from precast.record.redirection import redirect
from precast.record.values import Description

_MOST_CALLS = 512
_MOST_ITEMS = 4096
# Of the calls that differ only in their numbers, and of all calls.
_MOST_SAVED_ALIKE, _MOST_SAVED = 4, 32
# Unless everything is saved, a larger tensor is left out, and a test fills it with random numbers.
_MOST_DATA_BYTES = 1 << 20
_NUMBERS = re.compile(r"(?<![\w.])-?\d[\d.e+-]*(, -?\d+)*")


def _may_hold_indices(tensor: torch.Tensor) -> bool:
    return not tensor.is_floating_point() and tensor.element_size() > 1


class CallWatcher:
    def __init__(self, index: int, callee: Callee, watch: record.Watch, events: Events) -> None:
        self._index, self._callee, self._watch, self._events = index, callee, watch, events
        self._name = watch.functions[index].name
        self._seen: set[str] = set()
        self._saved: Counter[str] = Counter()
        self._thread = threading.local()
        self._inits: weakref.WeakKeyDictionary[object, list[record.NamedValue]]
        self._inits = weakref.WeakKeyDictionary()

    def install(self) -> None:
        redirect(self._callee.function, self._on_call)
        if self._callee.module_class is not None:
            redirect(inspect.getattr_static(self._callee.module_class, "__init__"), self._on_init)

    def _on_init(
        self, original: Callable[..., object], /, *arguments: object, **keywords: object
    ) -> object:
        result = original(*arguments, **keywords)
        if type(arguments[0]) is self._callee.module_class:
            self._guarded(lambda: self._keep_init(arguments[0], arguments[1:], keywords))
        return result

    def _keep_init(self, module: UserValue, arguments: UserValue, keywords: UserValue) -> None:
        bound = inspect.signature(module.__init__).bind(*arguments, **keywords)
        given = Description().arguments(bound)
        self._inits[module] = [
            replace(each, role="init") for each in given if each.role == "passed"
        ]

    def _on_call(
        self, original: Callable[..., object], /, *arguments: object, **keywords: object
    ) -> object:
        accepts_first = self._callee.accepts_first
        is_ours = accepts_first is None or (arguments and accepts_first(arguments[0]))
        if (
            not is_ours
            or getattr(self._thread, "is_inside", False)
            or torch.compiler.is_compiling()
        ):
            return original(*arguments, **keywords)
        description = Description()
        call = self._guarded(lambda: self._begin(description, arguments, keywords))
        self._thread.is_inside = True
        try:
            if call is None:
                return original(*arguments, **keywords)
            with CompiledOperators() as operators:
                result = original(*arguments, **keywords)
        except BaseException:
            self._seen.discard(getattr(self._thread, "key", ""))
            raise
        finally:
            self._thread.is_inside, self._thread.key = False, ""
        call.operators = sorted(operators.names)
        self._guarded(lambda: self._end(description, call, result))
        return result

    def _guarded(self, work: Callable[[], record.Call | None]) -> record.Call | None:
        """A fault in watching must not stop the user's script."""
        try:
            return work()
        except Exception as error:
            self._events.notice(f"a call of `{self._name}` could not be recorded: {error!r}")
            return None

    def _begin(
        self, description: Description, arguments: UserValue, keywords: dict[str, object]
    ) -> record.Call | None:
        """Returns None for a call that is not new."""
        callee = self._callee
        own = arguments if callee.accepts_first is None else arguments[1:]
        call = record.Call(description.arguments(callee.signature.bind(*own, **keywords)))
        if callee.module_class is not None:
            module = arguments[0]
            for name, weight in (*module.named_parameters(), *module.named_buffers()):
                call.arguments += description.named(name, weight, "weight")
            call.arguments += self._inits.get(module, [])
        # A script that was written for the CPU says nothing about where its tensors belong.
        uses_gpu = not all(described.is_on_host for described, _ in description.tensors)
        for described, tensor in description.tensors:
            described.is_on_host &= uses_gpu
            is_array = tensor.ndim == 1 and not tensor.is_floating_point()
            if described.is_on_host and is_array and len(tensor) <= _MOST_ITEMS:
                described.items = tensor.long().tolist()

        key = repr(call.arguments)
        if key in self._seen:
            return None
        if len(self._seen) == _MOST_CALLS:
            self._events.notice(
                f"only the first {_MOST_CALLS} different calls of `{self._name}` were recorded"
            )
            return None
        self._seen.add(key)
        self._thread.key = key
        if self._should_save(description, kind=_NUMBERS.sub("", key)):
            self._save(description)
            call.is_saved = True
        return call

    def _should_save(self, description: Description, kind: str) -> bool:
        saving = self._watch.saving
        has_indices = any(_may_hold_indices(tensor) for _, tensor in description.tensors)
        if saving == "nothing" or (saving == "indices" and not has_indices):
            return False
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return False  # a copy to the host would end the capture of the graph
        if self._saved[kind] == _MOST_SAVED_ALIKE or self._saved.total() == _MOST_SAVED:
            return False
        self._saved[kind] += 1
        return True

    def _save(self, description: Description) -> None:
        for described, tensor in description.tensors:
            is_small = tensor.numel() * tensor.element_size() <= _MOST_DATA_BYTES
            if is_small or _may_hold_indices(tensor) or self._watch.saving == "everything":
                described.content = self._events.save(bytes_of(tensor.cpu()).numpy().tobytes())

    def _end(self, description: Description, call: record.Call, result: object) -> None:
        call.results = [] if result is None else list(description.results(result))
        self._events.send(record.Called(self._index, call))
        if len(self._seen) == 1 and torch.cuda.is_initialized():
            self._events.send(record.RanOnGpu(describe_gpu(DescribeGpu())))
