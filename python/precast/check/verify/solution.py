"""The solution's process. It is never told an expected value, and gives no verdict."""

import socket
from typing import Any

import torch

from precast.base import sources
from precast.base.channel import Message
from precast.base.failures import describe_exception
from precast.check import launches
from precast.check.buffers import Buffer
from precast.check.verify import models, npu, wire
from precast.check.verify.watch import Watch

_Reply = tuple[Message, list[Any]]


class _Solution:
    def construct(self, path: str, arguments: Any, device: str, stand_in: Message) -> _Reply:
        self._device, self._context = device, models.open_device(device, stand_in)
        if device == "cpu":
            from precast.interpreter import jit

            jit.install()
            launches.skip_autotuning()
        self._for_npu = npu.record_launches() if stand_in["is_for_ascend"] else []
        self._launches = launches.Launches()
        self._inputs: list[Buffer] = []
        with self._context():
            model_class = sources.resolve({"file": path, "name": "ModelNew"})
            self._model = models.construct(model_class, arguments, device)
        self._launches.watch_tilelang(has_gpu=device != "cpu")
        return {}, []

    def launches_for_npu(self) -> _Reply:
        return {"launches": self._for_npu}, []

    def weights(self) -> _Reply:
        return {"digests": list(models.weight_digests(self._model).values())}, []

    def _in_buffers(self, arguments: Any) -> Any:
        """The buffers of the last call serve again if they fit, so an address tells nothing."""
        old, self._inputs = self._inputs, []

        def place(tensor: Any) -> Any:
            index = len(self._inputs)
            kept = old[index].tensor if index < len(old) else torch.empty(())
            form = (tensor.shape, tensor.stride(), tensor.dtype)
            if index < len(old) and (kept.shape, kept.stride(), kept.dtype) == form:
                self._inputs.append(old[index])
                old[index].fill(tensor)
            else:
                self._inputs.append(Buffer.holding(f"input {index}", tensor, self._device))
            return self._inputs[-1].tensor

        return models.map_tensors(place, arguments)

    def run(self, arguments: Any, are_launches_off: bool) -> _Reply:
        placed, watch = self._in_buffers(arguments), Watch()
        self._launches.count, self._launches.are_off = 0, are_launches_off
        with torch.no_grad(), self._context(), watch:
            result = self._model(*placed)
        if watch.offence is not None:
            raise watch.offence
        for buffer in (*self._inputs, *watch.buffers):
            buffer.check_guards()
        reply = {"launches": self._launches.count, "uses_tf32": self._launches.uses_tf32}
        return reply, [buffer.tensor for buffer in self._inputs] + models.outputs_of(result)

    def time(self, arguments: Any) -> _Reply:
        placed = self._in_buffers(arguments)
        self._launches.stop_watching()
        with torch.no_grad():
            return {"microseconds": models.microseconds_of(lambda: self._model(*placed))}, []


def serve(connection: socket.socket) -> None:
    solution = _Solution()
    while True:
        name, arguments = wire.receive_order(connection)
        try:
            reply, tensors = getattr(solution, name)(*arguments)
        except BaseException as error:
            reply, tensors = {"error": describe_exception(error)}, []
            if isinstance(error, SystemExit):
                message = f"it exits before it is done, with status {error.code}"
                reply["error"] |= {"kind": "exit", "message": message}
        wire.send_reply(connection, reply, tensors)
