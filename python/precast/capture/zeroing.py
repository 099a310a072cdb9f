"""Warns where a function leaves it to an autotuner to zero a tensor, which no export does."""

import math
from typing import Any, NamedTuple

from precast.base.channel import Message
from precast.capture import layouts, recording
from precast.capture.numbers import is_symbolic, value_of
from precast.capture.tensors import Tensor
from precast.languages.triton.resets import reset_warning


class _Span(NamedTuple):
    """The bytes that a tensor has, at the sizes of this run."""

    storage: int
    start: int
    end: int
    size: int  # less than `end - start` if it has gaps

    def covers(self, other: "_Span") -> bool:
        is_around = self.start <= other.start and self.end >= other.end
        return self.storage == other.storage and is_around and self.size >= other.size


_zero_fills: dict[int, _Span] = {}  # by the index of the step


def _span_of(tensor: Tensor) -> _Span:
    sizes, strides = ([value_of(n) for n in part] for part in (tensor.sizes, tensor.strides))
    start = value_of(tensor.offset) * tensor.itemsize
    reach = layouts.reach_of(sizes, strides) * tensor.itemsize
    size = min(math.prod(sizes) * tensor.itemsize, reach)
    return _Span(tensor.memory.index, start, start + reach, size)


def note_fill(tensor: Tensor, value: Any) -> None:
    """To be called just before the step that fills the tensor is recorded."""
    if not is_symbolic(value) and value == 0:
        _zero_fills[len(recording.current.steps)] = _span_of(tensor)


def _may_write(step: Message, pointer: Message) -> bool:
    """A launch that is given another slice of the same memory is taken to keep to that slice."""
    if target := step.get("target") or step.get("result"):
        return bool(target["storage"] == pointer["storage"])
    return any(pointer.items() <= argument.items() for argument in step.get("arguments", []))


def _was_zero(tensor: Tensor) -> bool:
    """Before the last step, which is the launch."""
    span, pointer, steps = _span_of(tensor), tensor.pointer(), recording.current.steps
    if span.size == 0:
        return True
    for index in reversed(range(len(steps) - 1)):
        if index not in _zero_fills and _may_write(steps[index], pointer):
            return False
        if index in _zero_fills and _zero_fills[index].covers(span):
            return True
    return False


def _names_zeroed_by_own_hook(tuner: Any) -> list[str]:
    """The autotuner's own `pre_hook` also runs only while it tunes, so it is read and not run."""
    code = getattr(tuner.pre_hook, "__code__", None) if tuner.user_defined_pre_hook else None
    if code is None or "zero_" not in code.co_names:
        return []
    return [name for name in tuner.arg_names if name in code.co_consts]


def warn_of_resets(tuner: Any, positional: tuple[Any, ...], given: dict[str, Any]) -> None:
    """To be called after the autotuner has launched, so that what its hooks zeroed is known."""
    arguments = dict(zip(tuner.arg_names, positional, strict=False)) | given
    kernel = tuner.base_fn.__name__
    messages = {
        name: f"the autotuner's pre_hook is not run, so it does not zero `{name}` before "
        f"`{kernel}` runs: Triton runs it only in a call that tunes"
        for name in _names_zeroed_by_own_hook(tuner)
    }
    messages |= {name: reset_warning(kernel, name) for name in tuner.reset_to_zero}
    for name, message in messages.items():
        tensor = arguments.get(name)
        if type(tensor) is Tensor and not _was_zero(tensor):
            recording.warn(
                message,
                "if the kernel needs zeros there, allocate the tensor with `torch.zeros`, "
                "or call its `zero_()` before this launch",
            )
