"""Reports to the tool through files, which keep what was seen even if the script is killed."""

import hashlib
import os

from precast.messages import codec, record


class Events:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._notices: set[str] = set()

    def send(self, event: record.Event) -> None:
        # A forked process has another id, so no two processes write to one file.
        path = os.path.join(self._folder, f"{os.getpid()}.events")
        with open(path, "ab") as file:
            file.write(codec.to_text(event).encode(errors="replace") + b"\n")

    def notice(self, text: str, hint: str = "") -> None:
        if text not in self._notices:
            self._notices.add(text)
            self.send(record.Notice(text, hint))

    def save(self, content: bytes) -> str:
        """Returns the name of the file."""
        name = hashlib.sha256(content).hexdigest()
        path = os.path.join(self._folder, name)
        if not os.path.exists(path):
            with open(f"{path}.{os.getpid()}", "wb") as file:
                file.write(content)
            os.replace(file.name, path)
        return name
