"""Warns where a function leaves it to an autotuner to zero a tensor, which no export does."""

from typing import TYPE_CHECKING

from precast.capture import recording
from precast.capture.tensors import Tensor, view_of
from precast.capture.zeroing import span_of, zero_fills
from precast.languages.triton.language import LANGUAGE
from precast.languages.triton.resets import reset_warning
from precast.messages import trace

if TYPE_CHECKING:
    from triton.runtime.autotuner import Autotuner


def _is_at(argument: trace.Argument, pointer: trace.Pointer) -> bool:
    if isinstance(argument, trace.DescriptorArgument):
        argument = argument.base
    return isinstance(argument, trace.PointerArgument) and argument.pointer == pointer


def _may_write(step: trace.Step, pointer: trace.Pointer) -> bool:
    """A launch that is given another slice of the same memory is assumed to stay in that slice."""
    if isinstance(step, trace.KernelCall):
        return step.language == LANGUAGE.name and any(_is_at(a, pointer) for a in step.arguments)
    if isinstance(step, trace.OperatorCall):
        return any(_is_at(argument, pointer) for argument in step.arguments)
    if isinstance(step, trace.Fill | trace.Copy):
        return step.target.storage == pointer.storage
    return step.result.storage == pointer.storage


def _was_zero(tensor: Tensor) -> bool:
    """Whether the tensor held zeros before the last step, which is the launch."""
    span, pointer, steps = (
        span_of(view_of(tensor)),
        view_of(tensor).pointer(),
        recording.current.steps,
    )
    if span.size == 0:
        return True
    for index in reversed(range(len(steps) - 1)):
        if index not in zero_fills and _may_write(steps[index], pointer):
            return False
        if index in zero_fills and zero_fills[index].covers(span):
            return True
    return False


def _names_zeroed_by_own_hook(tuner: "Autotuner") -> list[str]:
    """The autotuner's own `pre_hook` also runs only while it tunes, so it is read and not run."""
    code = getattr(tuner.pre_hook, "__code__", None) if tuner.user_defined_pre_hook else None
    if code is None or "zero_" not in code.co_names:
        return []
    return [name for name in tuner.arg_names if name in code.co_consts]


def warn_of_resets(
    tuner: "Autotuner", positional: tuple[object, ...], given: dict[str, object]
) -> None:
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
