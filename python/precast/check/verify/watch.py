"""Sees every PyTorch operation of a forward. It guards allocations, and refuses arithmetic."""

import traceback
from collections.abc import Sequence

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from precast.base.failures import Failure, is_machinery, place
from precast.check.buffers import Buffer
from precast.messages.common import Place

_UNINITIALISED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_ALLOCATIONS = _UNINITIALISED | {"clone", "_to_copy", "lift_fresh_copy", "scalar_tensor"}
for _kind in ("zeros", "ones", "full"):
    _ALLOCATIONS |= {_kind, f"{_kind}_like", f"new_{_kind}"}
_WITHOUT_ARITHMETIC = {"copy_", "fill_", "zero_", "record_stream"}
_WITHOUT_ARITHMETIC |= {"_unsafe_view", "squeeze_", "unsqueeze_", "t_", "transpose_", "detach_"}


def _caller() -> Place | None:
    frames = [frame for frame in traceback.extract_stack() if not is_machinery(frame.filename)]
    return place(frames[-1].filename, frames[-1].lineno or 1) if frames else None


class Watch(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.buffers: list[Buffer] = []
        self.violation: Failure | None = None  # kept, because the forward may catch it

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # otherwise PyTorch spends seconds on importing Dynamo

    def __torch_dispatch__(
        self,
        operation: torch._ops.OpOverload,
        types: object,
        arguments: Sequence[object] = (),
        keywords: dict[str, object] | None = None,
    ) -> object:
        name = operation.overloadpacket.__name__ if operation.namespace == "aten" else ""
        if definition := torch._library.custom_ops.OPDEFS.get(operation.name()):
            with self:
                return definition._init_fn(*arguments, **(keywords or {}))
        if not (operation.is_view or name in _ALLOCATIONS or name in _WITHOUT_ARITHMETIC):
            message = f"`forward` computes with PyTorch: it ran {operation.name()}"
            self.violation = self.violation or Failure("torch", message, place=_caller())
            raise self.violation
        result = operation(*arguments, **(keywords or {}))
        if name not in _ALLOCATIONS or result.is_meta:
            return result
        caller = _caller()
        label = f"the tensor that line {caller.line if caller else '?'} allocates"
        buffer = Buffer(label, result.shape, result.stride(), result.dtype, result.device)
        if name not in _UNINITIALISED:
            buffer.fill(result)
        self.buffers.append(buffer)
        return buffer.tensor
