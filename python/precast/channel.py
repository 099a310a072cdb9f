"""The protocol: JSON, behind its length as four little-endian bytes."""

import json
import socket
import sys
from typing import Any

Message = dict[str, Any]


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def send(self, message: Message) -> None:
        # The tool takes what was printed before a reply to belong to that reply.
        sys.stdout.flush()
        sys.stderr.flush()
        body = json.dumps(message, allow_nan=False, ensure_ascii=False).encode(errors="replace")
        self._connection.sendall(len(body).to_bytes(4, "little") + body)

    def receive(self) -> Message | None:
        """The next message, or None once the other side is gone."""
        length = self._read(4)
        body = length and self._read(int.from_bytes(length, "little"))
        return json.loads(body) if body else None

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
