"""Warns of a tensor that Python keeps between calls, and that the library makes anew in each."""

import fnmatch
import sys

from precast.base import sources
from precast.capture import recording
from precast.capture.python_state import Path, Snapshot
from precast.capture.tensors import Tensor, view_of
from precast.messages.common import Reference


def _matches(path: Path, pattern: Reference) -> bool:
    """A name covers everything below it."""
    has_module = bool(pattern.file or pattern.module)
    if has_module and sys.modules.get(path.module or "") is not sources.module_of(pattern):
        return False
    if not has_module and path.module is not None:
        return False
    return any(fnmatch.fnmatchcase(path.named_part, pattern.name + end) for end in ("", ".*"))


def warn(kept: dict[int, int], state: Snapshot, scratch: list[Reference]) -> None:
    """`kept` is as in `differences.Comparison`."""
    if not kept or Reference("*") in scratch:
        return
    holders: dict[int, list[Path]] = {}
    for path, variable in state.variables.items():
        if type(variable.value) is Tensor:
            holders.setdefault(view_of(variable.value).memory.index, []).append(path)
    for storage, first in sorted(kept.items()):
        paths = holders.get(storage, [])
        if any(_matches(path, pattern) for path in paths for pattern in scratch):
            continue
        name = str(paths[0]) if paths else "*"
        holder = f"`{name}`" if paths else "Python"
        binding = f': state = {{ "{name}" = "INPUT" }}' if paths else " in `state`"
        recording.warn(
            f"{holder} keeps this tensor for later calls, but the library makes it anew in each",
            "if a call reads what an earlier one left in it, add a `mut` input to `signature` and "
            f'bind it{binding}; if not, write scratch = ["{name}"]',
            recording.current.storages[first].place,
        )
