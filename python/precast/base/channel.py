"""Messages on a socket. Each is its length, as four little-endian bytes, and then its JSON."""

import json
import socket
import sys
from typing import TypeVar

from precast.messages import codec

_LARGEST_FRAME_BYTES = 256 << 20

_Message = TypeVar("_Message")


class MessageTooLarge(Exception):
    pass


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def send(self, message: object) -> None:
        """Raises MessageTooLarge."""
        # The tool takes what was printed before a reply to belong to that reply.
        sys.stdout.flush()
        sys.stderr.flush()
        body = codec.to_text(message).encode(errors="replace")
        if len(body) > _LARGEST_FRAME_BYTES:
            raise MessageTooLarge
        self._connection.sendall(len(body).to_bytes(4, "little") + body)

    def receive(self, message_type: type[_Message]) -> _Message | None:
        """The next message, or None once the other side is gone or has sent too large a frame."""
        size = int.from_bytes(self._read(4) or b"", "little")
        body = self._read(size) if size <= _LARGEST_FRAME_BYTES else None
        return codec.decode(message_type, json.loads(body)) if body else None

    def close(self) -> None:
        self._connection.close()

    def _read(self, size: int) -> bytearray | None:
        data = bytearray()
        while len(data) < size:
            try:
                chunk = self._connection.recv(size - len(data))
            except ConnectionError:
                return None
            if not chunk:
                return None
            data += chunk
        return data
