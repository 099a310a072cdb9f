"""What passes between the two processes. The judge reads only JSON and raw bytes."""

import io
import json
import socket
from collections.abc import Callable
from typing import Any

import torch

from precast.base.channel import Message
from precast.check.buffers import bytes_of

_MOST_HEADER_BYTES = 1 << 24


def _send(connection: socket.socket, data: Any) -> None:
    connection.sendall(len(data).to_bytes(8, "little"))
    connection.sendall(data)


def _receive(connection: socket.socket, wait: Callable[[], None], most: int) -> bytearray:
    def read(size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            wait()
            count = connection.recv_into(rest)
            if count == 0:
                raise EOFError
            rest = rest[count:]
        return data

    size = int.from_bytes(read(8), "little")
    if size > most:
        raise ValueError("a reply is larger than it can be")
    return read(size)


def send_order(connection: socket.socket, order: Any) -> None:
    stream = io.BytesIO()
    torch.save(order, stream)
    _send(connection, stream.getbuffer())


def receive_order(connection: socket.socket) -> Any:
    stream = io.BytesIO(_receive(connection, lambda: None, 1 << 62))
    return torch.load(stream, map_location="cpu", weights_only=False)


def send_reply(connection: socket.socket, reply: Message, tensors: list[Any]) -> None:
    forms = [
        {"dtype": str(t.dtype).removeprefix("torch."), "shape": list(t.shape)} for t in tensors
    ]
    _send(connection, json.dumps({**reply, "tensors": forms}).encode())
    for tensor in tensors:
        _send(connection, bytes_of(tensor).reshape(-1).cpu().numpy().data)


def receive_reply(
    connection: socket.socket, wait: Callable[[], None], most_bytes: int
) -> tuple[Message, list[Any]]:
    reply, tensors = json.loads(_receive(connection, wait, _MOST_HEADER_BYTES)), []
    for form in reply.pop("tensors"):
        data, dtype = _receive(connection, wait, most_bytes), getattr(torch, form["dtype"])
        flat = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
        tensors.append(flat.reshape(form["shape"]))
    return reply, tensors
