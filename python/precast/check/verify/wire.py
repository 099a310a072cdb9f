"""Sends commands and replies between the verifier and the solution's process.

Each frame is its length as eight little-endian bytes, and then its data.
"""

import io
import json
import math
import socket
from collections.abc import Callable

import torch

from precast.check.buffers import bytes_of
from precast.check.verify.commands import Command, Reply, TensorHeader
from precast.messages import codec
from precast.messages.codec import BadMessage

_MOST_JSON_BYTES = 1 << 24
_MOST_TENSOR_BYTES = 1 << 36
_MOST_COMMAND_BYTES = 1 << 62
# Quantised tensors cannot be made from bytes alone.
_DTYPES = {
    name: dtype
    for name, dtype in vars(torch).items()
    if isinstance(dtype, torch.dtype) and not name.startswith("q")
}


def _send(connection: socket.socket, data: bytes | memoryview) -> None:
    connection.sendall(len(data).to_bytes(8, "little"))
    connection.sendall(data)


def _receive(connection: socket.socket, wait: Callable[[], None], most_bytes: int) -> torch.Tensor:
    """One frame, as a tensor of bytes. `wait` returns when there is data to read."""

    def read(size: int) -> torch.Tensor:
        data = torch.empty(size, dtype=torch.uint8, device="cpu")  # takes no memory until written
        rest = data.numpy().data
        while rest:
            wait()
            count = connection.recv_into(rest)
            if count == 0:
                raise EOFError
            rest = rest[count:]
        return data

    size = int.from_bytes(read(8).numpy().tobytes(), "little")
    if size > most_bytes:
        raise BadMessage(f"has a frame of {size} bytes, and the limit is {most_bytes}")
    return read(size)


def send_command(connection: socket.socket, command: Command) -> None:
    stream = io.BytesIO()
    torch.save(command, stream)
    _send(connection, stream.getbuffer())


def receive_command(connection: socket.socket) -> Command:
    stream = io.BytesIO(_receive(connection, lambda: None, _MOST_COMMAND_BYTES).numpy())
    command: Command = torch.load(stream, map_location="cpu", weights_only=False)
    return command


def send_reply(connection: socket.socket, reply: Reply, tensors: list[torch.Tensor]) -> None:
    headers = [TensorHeader(str(t.dtype).removeprefix("torch."), list(t.shape)) for t in tensors]
    text = codec.to_text(Reply(reply.result, reply.problem, headers))
    _send(connection, text.encode(errors="replace"))
    for tensor in tensors:
        _send(connection, bytes_of(tensor).reshape(-1).cpu().numpy().data)


def _receive_tensor(
    connection: socket.socket, wait: Callable[[], None], header: TensorHeader
) -> torch.Tensor:
    dtype = _DTYPES.get(header.dtype)
    if dtype is None or not all(0 <= size <= _MOST_TENSOR_BYTES for size in header.shape):
        raise BadMessage("describes a tensor that cannot exist")
    count = math.prod(header.shape) * dtype.itemsize
    try:
        data = _receive(connection, wait, min(count, _MOST_TENSOR_BYTES))
        if len(data) != count:
            raise BadMessage(f"has {len(data)} bytes for a tensor of {count}")
        return (data.view(dtype) if count else torch.empty(0, dtype=dtype)).reshape(header.shape)
    except RuntimeError as error:
        raise BadMessage(f"describes a tensor that cannot be made: {error}") from None


def receive_reply(
    connection: socket.socket, wait: Callable[[], None]
) -> tuple[Reply, list[torch.Tensor]]:
    """Raises BadMessage, or EOFError if the connection is closed."""
    text = _receive(connection, wait, _MOST_JSON_BYTES).numpy().tobytes()
    try:
        reply = codec.decode(Reply, json.loads(text))
    except (ValueError, RecursionError):
        raise BadMessage("is not JSON") from None
    return reply, [_receive_tensor(connection, wait, header) for header in reply.tensors]
