"""How the driver and the nodes both look at paths, so that they can compare what they see."""

import hashlib
import os
import platform
import stat
from collections.abc import Callable, Iterator

from precast.messages.worker import InputLists


def below(path: str, folder: str) -> str | None:
    """The rest of the path, from its slash on. It is empty for the folder itself."""
    return path[len(folder) :] if (path + "/").startswith(folder + "/") else None


def is_in_any(path: str, folders: list[str]) -> bool:
    return any(below(path, folder) is not None for folder in folders)


def move_paths(value: object, move: Callable[[str], str]) -> object:
    """A copy of a JSON value, with `move` applied to each string that starts with a slash."""
    if isinstance(value, dict):
        return {move_paths(key, move): move_paths(item, move) for key, item in value.items()}
    if isinstance(value, list):
        return [move_paths(item, move) for item in value]
    return move(value) if isinstance(value, str) and value.startswith("/") else value


def each_input(lists: InputLists) -> Iterator[tuple[str, str]]:
    """Each aspect and name."""
    return ((aspect, name) for aspect, names in vars(lists).items() for name in names)


def describe_python() -> str:
    return f"Python {platform.python_version()} on {platform.machine()}"


def entries_of(folder: str) -> dict[str, bool]:
    """For each name, whether it is a folder."""
    names = set(os.listdir(folder)) - {"__pycache__"}
    return {name: os.path.isdir(os.path.join(folder, name)) for name in names}


def _digest_of(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def state_of(aspect: str, name: str) -> str:
    """The text that is compared for an input. It is empty if there is no such path."""
    if aspect == "variable":
        return repr(os.environ.get(name))
    try:
        if aspect == "link":
            return os.readlink(name)
        if aspect == "listing":
            return repr(sorted(entries_of(name).items()))
        status = os.stat(name)
        if not stat.S_ISREG(status.st_mode):
            return "folder" if stat.S_ISDIR(status.st_mode) else "special"
        if aspect == "read":
            return _digest_of(name)
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mode & stat.S_IXUSR}" if aspect == "status" else "file"
