"""The solution's process. It never sees an expected value, and gives no verdict."""

import socket

import torch

from precast.base import sources
from precast.base.failures import describe_exception
from precast.base.user_values import UserValue
from precast.check import launches
from precast.check.buffers import Buffer
from precast.check.verify import commands, models, npu, wire
from precast.check.verify.watch import Watch
from precast.messages.common import Reference

_Answer = tuple[object, list[torch.Tensor]]  # a command's reply, and its tensors


class _Solution:
    def answer(self, command: commands.Command) -> _Answer:
        match command:
            case commands.Construct():
                self._construct(command)
                return commands.Done(), []
            case commands.Forward():
                return self._forward(command)
            case commands.Time():
                return self._time(command), []
            case commands.DigestWeights():
                return commands.Digests(list(models.weight_digests(self._model).values())), []
            case commands.ListNpuLaunches():
                return commands.NpuLaunches(self._npu.launches() if self._npu else []), []

    def _construct(self, command: commands.Construct) -> None:
        device = command.device
        self._device: str = device.name
        self._context: models.UserContext = models.open_device(device)
        if device.name == "cpu":
            from precast.interpreter import jit

            jit.install()
            launches.skip_autotuning()
        self._npu: npu.LaunchRecorder | None = (
            npu.LaunchRecorder() if device.is_for_ascend else None
        )
        self._launches = launches.Launches()
        self._inputs: list[Buffer] = []
        with self._context():
            model_class = sources.resolve(Reference("ModelNew", file=command.file))
            self._model: torch.nn.Module = models.construct(
                model_class, command.arguments, device.name
            )
        self._launches.watch_tilelang(has_gpu=device.name != "cpu")

    def _in_buffers(self, arguments: list[UserValue]) -> UserValue:
        """Reuses the last call's buffers if they fit, so a result cached by address is wrong."""
        old, self._inputs = self._inputs, []

        def place(tensor: torch.Tensor) -> torch.Tensor:
            index = len(self._inputs)
            kept = old[index].tensor if index < len(old) else torch.empty(())
            layout = (tensor.shape, tensor.stride(), tensor.dtype)
            if index < len(old) and (kept.shape, kept.stride(), kept.dtype) == layout:
                self._inputs.append(old[index])
                old[index].fill(tensor)
            else:
                self._inputs.append(Buffer.holding(f"input {index}", tensor, self._device))
            return self._inputs[-1].tensor

        return models.map_tensors(place, arguments)

    def _forward(self, command: commands.Forward) -> _Answer:
        placed, watch = self._in_buffers(command.arguments), Watch()
        self._launches.count, self._launches.are_off = 0, command.are_launches_off
        with torch.no_grad(), self._context(), watch:
            result = self._model(*placed)
        if watch.violation is not None:
            raise watch.violation
        for buffer in (*self._inputs, *watch.buffers):
            buffer.check_guards()
        reply = commands.Forwarded(self._launches.count, self._launches.uses_tf32)
        return reply, [buffer.tensor for buffer in self._inputs] + models.outputs_of(result)

    def _time(self, command: commands.Time) -> commands.Timed:
        placed = self._in_buffers(command.arguments)
        self._launches.stop_watching()
        with torch.no_grad():
            return commands.Timed(models.microseconds_of(lambda: self._model(*placed)))


def serve(connection: socket.socket) -> None:
    solution = _Solution()
    while True:
        command = wire.receive_command(connection)
        try:
            result, tensors = solution.answer(command)
            reply = commands.Reply(result)
        except BaseException as error:
            problem = describe_exception(error)
            if isinstance(error, SystemExit):
                problem.kind = "exit"
                problem.message = f"it exits before it is done, with status {error.code}"
            reply, tensors = commands.Reply(problem=problem), []
        wire.send_reply(connection, reply, tensors)
