"""The protocol: JSON, behind its length as four little-endian bytes."""

import json
import socket
import sys
from typing import Any

Message = dict[str, Any]

_LARGEST_FRAME_BYTES = 256 << 20


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def send(self, message: Message) -> None:
        # The tool takes what was printed before a reply to belong to that reply.
        sys.stdout.flush()
        sys.stderr.flush()
        body = json.dumps(message, allow_nan=False, ensure_ascii=False).encode(errors="replace")
        if len(body) > _LARGEST_FRAME_BYTES:
            error = {"kind": "refused", "message": "Python's reply is larger than 256 MiB"}
            body = json.dumps({"error": error, "inputs": message.get("inputs", [])}).encode()
        self._connection.sendall(len(body).to_bytes(4, "little") + body)

    def receive(self) -> Message | None:
        """The next message, or None once the other side is gone or has broken the protocol."""
        size = int.from_bytes(self._read(4) or b"", "little")
        body = self._read(size) if size <= _LARGEST_FRAME_BYTES else None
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
