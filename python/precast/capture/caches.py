"""`functools.cache` and `lru_cache`, for arguments that hold run-time sizes.

The real cache hashes its arguments, and so would need a variant for each value of a size. This one
compares them instead, and only where a hit can differ from a miss.
"""

import enum
import functools
import gc
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import torch

from precast.capture import numbers, recording

LRU_CACHE = type(functools.lru_cache(print))
_IMMUTABLE = (bool, int, float, str, bytes, type(None), enum.Enum, torch.dtype, torch.device)


@dataclass(eq=False)
class _Entry:
    key: tuple[Any, ...]
    has_sizes: bool
    result: Any


def _is_immutable(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_immutable, value))
    return isinstance(value, _IMMUTABLE)


def _are_equal(first: Any, second: Any, is_typed: bool) -> bool:
    if isinstance(first, tuple) and isinstance(second, tuple):
        pairs = zip(first, second, strict=False)
        return len(first) == len(second) and all(_are_equal(*pair, is_typed) for pair in pairs)
    if first is second or isinstance(first, torch.Tensor) or isinstance(second, torch.Tensor):
        return first is second
    return (not is_typed or first.__class__ is second.__class__) and bool(first == second)


def _has_sizes(key: Any) -> bool:
    with recording.trial() as guards:
        hash(key)
    return bool(guards)


def _integers_in_keys(cached: Any) -> list[int]:
    """A cache does not show its keys, but it shows its table to the garbage collector."""
    tables = [each for each in gc.get_referents(cached) if type(each) is dict]
    keys = [list(table) for table in tables if table is not vars(cached)]
    return sorted({leaf for leaf in numbers.leaves_of(keys) if type(leaf) is int})


class TracedCache:
    def __init__(self, cached: Any) -> None:
        functools.update_wrapper(self, cached.__wrapped__)
        self._cached = cached
        self._function: FunctionType = cached.__wrapped__
        self._integers_at_import = _integers_in_keys(cached)
        self.entries: list[_Entry] = []  # the least recently used first

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cached, name)

    def cache_clear(self) -> None:
        self._cached.cache_clear()
        self._integers_at_import, self.entries = [], []

    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        key = (positional, tuple(keywords.items()))
        has_sizes = _has_sizes(key)
        entry = self._find(key, has_sizes)
        if entry is not None:
            self.entries.remove(entry)
        elif has_sizes and not self._may_be_from_import(key):
            entry = _Entry(key, has_sizes, self._function(*positional, **keywords))
        else:
            entry = _Entry(key, has_sizes, self._ask_real_cache(positional, keywords))
        self.entries.append(entry)
        most = self._cached.cache_parameters()["maxsize"]
        if most is not None and len(self.entries) > most:
            del self.entries[0]
        return entry.result

    def _find(self, key: tuple[Any, ...], has_sizes: bool) -> _Entry | None:
        is_typed = self._cached.cache_parameters()["typed"]
        for entry in reversed(self.entries):
            if not (has_sizes or entry.has_sizes) and hash(key) != hash(entry.key):
                continue
            with recording.trial() as guards:
                is_equal = _are_equal(key, entry.key, is_typed)
            # A number is worked out again, which needs no guard that two sizes are equal.
            if guards and _is_immutable(entry.result):
                continue
            if _are_equal(key, entry.key, is_typed) if guards else is_equal:
                return entry
        return None

    def _may_be_from_import(self, key: tuple[Any, ...]) -> bool:
        sizes = filter(numbers.is_symbolic, numbers.leaves_of(key))
        known = self._integers_at_import
        return bool(known) and all(any(size == each for each in known) for size in sizes)

    def _ask_real_cache(self, positional: Any, keywords: dict[str, Any]) -> Any:
        plain = {name: numbers.pinned(value) for name, value in keywords.items()}
        hits = self._cached.cache_info().hits
        result = self._cached(*numbers.pinned(positional), **plain)
        if self._cached.cache_info().hits > hits and _is_immutable(result):
            # The import saw the typical number of multiprocessors. A call sees its own device's.
            fresh = self._function(*positional, **keywords)
            if list(map(numbers.value_of, numbers.leaves_of(fresh))) == numbers.leaves_of(result):
                return fresh
        return result
