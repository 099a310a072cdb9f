"""`functools.cache` and `lru_cache`, for arguments that hold run-time sizes.

The real cache hashes its arguments, which would need a variant for each value of a size. This cache
compares the arguments instead. It adds a guard only if a hit and a miss can give different results.
"""

import enum
import functools
import gc
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch

from precast.capture import numbers, recording

LRU_CACHE = type(functools.lru_cache(print))
_IMMUTABLE = (bool, int, float, str, bytes, type(None), enum.Enum, torch.dtype, torch.device)

_Key = tuple[object, ...]
if TYPE_CHECKING:
    _LruCache = functools._lru_cache_wrapper[object]


@dataclass(eq=False)
class _Entry:
    key: _Key
    has_sizes: bool
    result: object


def _is_immutable(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_immutable, value))
    return isinstance(value, _IMMUTABLE)


def _are_equal(first: object, second: object, is_typed: bool) -> bool:
    if isinstance(first, tuple) and isinstance(second, tuple):
        pairs = zip(first, second, strict=False)
        return len(first) == len(second) and all(_are_equal(*pair, is_typed) for pair in pairs)
    if first is second or isinstance(first, torch.Tensor) or isinstance(second, torch.Tensor):
        return first is second
    return (not is_typed or first.__class__ is second.__class__) and bool(first == second)


def _has_sizes(key: _Key) -> bool:
    with recording.trial() as guards:
        hash(key)
    return bool(guards)


def _integers_in_keys(cached: "_LruCache") -> list[int]:
    """A cache does not show its keys, but it shows its table to the garbage collector."""
    tables = [each for each in gc.get_referents(cached) if type(each) is dict]
    keys = [list(table) for table in tables if table is not vars(cached)]
    return sorted({leaf for leaf in numbers.leaves_of(keys) if type(leaf) is int})


class TracedCache:
    def __init__(self, cached: "_LruCache") -> None:
        functools.update_wrapper(self, cached.__wrapped__)
        self._cached = cached
        self._function = cached.__wrapped__
        self._integers_at_import = _integers_in_keys(cached)
        self.entries: list[_Entry] = []  # the least recently used first

    def __getattr__(self, name: str) -> object:
        return getattr(self._cached, name)

    def cache_clear(self) -> None:
        self._cached.cache_clear()
        self._integers_at_import, self.entries = [], []

    def __call__(self, *positional: object, **keywords: object) -> object:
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

    def _find(self, key: _Key, has_sizes: bool) -> _Entry | None:
        is_typed = self._cached.cache_parameters()["typed"]
        for entry in reversed(self.entries):
            if not (has_sizes or entry.has_sizes) and hash(key) != hash(entry.key):
                continue
            with recording.trial() as guards:
                is_equal = _are_equal(key, entry.key, is_typed)
            # An immutable result can be computed again, so no guard is needed that the keys match.
            if guards and _is_immutable(entry.result):
                continue
            if _are_equal(key, entry.key, is_typed) if guards else is_equal:
                return entry
        return None

    def _may_be_from_import(self, key: _Key) -> bool:
        sizes = filter(numbers.is_symbolic, numbers.leaves_of(key))
        known = self._integers_at_import
        return bool(known) and all(any(size == each for each in known) for size in sizes)

    def _ask_real_cache(
        self, positional: tuple[object, ...], keywords: dict[str, object]
    ) -> object:
        plain = numbers.pinned_values(keywords)
        hits = self._cached.cache_info().hits
        result = self._cached(*numbers.pinned(positional), **plain)
        if self._cached.cache_info().hits > hits and _is_immutable(result):
            # The cached result may hold the typical number of multiprocessors, which imports see.
            # A new call gives a formula in the number that the caller's device has.
            fresh = self._function(*positional, **keywords)
            if list(map(numbers.value_of, numbers.leaves_of(fresh))) == numbers.leaves_of(result):
                return fresh
        return result
