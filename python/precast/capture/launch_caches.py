"""Lets a function keep its compiled kernels in a table whose keys hold sizes.

A size in a key normally needs a variant for each value, because the table may have a different
entry for each. A launch cache does not: a hit launches what a miss would. So a size does not get
that guard if the line that hashed it can reach a launch cache, and no other table of numbers.
"""

import dis
import functools
import itertools
from collections.abc import Iterator
from types import CodeType, FrameType

from precast.base.user_values import UserValue
from precast.capture import recording

_MOST_DEPTH = 4
_MOST_ITEMS = 64
_TABLES = (dict, set, frozenset)
_SEQUENCES = (list, tuple)


class LaunchedKernel:
    """The base class of what a launch returns."""


@functools.cache
def used_on_line(code: CodeType, line: int) -> tuple[frozenset[str], list[object]]:
    """The names of variables and attributes, and the constant sets."""
    spans = [range(start, end) for start, end, each in code.co_lines() if each == line]
    steps = [s for s in dis.get_instructions(code) if any(s.offset in span for span in spans)]
    loaded = [step.argval for step in steps if "LOAD_" in step.opname]
    # From Python 3.13 on, one instruction can load two variables.
    names = [name for each in loaded for name in (each if type(each) is tuple else [each])]
    return (
        frozenset(name for name in names if type(name) is str),
        [each for each in loaded if type(each) is frozenset],
    )


def _parts_of(value: UserValue, names: frozenset[str] | None) -> list[object]:
    """Its items, or else those of its attributes that have these names. None means all."""
    kind = type(value)
    if issubclass(kind, (dict, *_SEQUENCES)):
        items = dict.values(value) if issubclass(kind, dict) else value
        return list(itertools.islice(items, _MOST_ITEMS))
    if issubclass(kind, LaunchedKernel):
        return []
    owners = [value] if names is None else [value, *kind.__mro__]
    scopes = [getattr(owner, "__dict__", {}) for owner in owners]
    return [scope[name] for scope in scopes for name in names or list(scope) if name in scope]


def _reachable(roots: list[object], names: frozenset[str] | None) -> Iterator[object]:
    for _ in range(_MOST_DEPTH):
        yield from roots
        roots = [part for root in roots for part in _parts_of(root, names)]


def tables_in_reach(frame: FrameType) -> list[object]:
    if not recording.is_users(frame.f_code.co_filename):
        return []
    names, constants = used_on_line(frame.f_code, frame.f_lineno)
    scopes = (frame.f_locals, frame.f_globals)
    roots = [scope[name] for name in names for scope in scopes if name in scope]
    return constants + [
        each for each in _reachable(roots, names) if issubclass(type(each), _TABLES)
    ]


def _holds_number(key: object) -> bool:
    if issubclass(type(key), tuple | frozenset):
        return any(map(_holds_number, key))  # type: ignore[call-overload]
    return type(key) is not str


def _is_launch_cache(table: UserValue) -> bool:
    def holds_kernel(value: object) -> bool:
        return any(issubclass(type(each), LaunchedKernel) for each in _reachable([value], None))

    return issubclass(type(table), dict) and all(map(holds_kernel, dict.values(table)))


def _is_only_for_launch_caches(tables: list[UserValue]) -> bool:
    distinct = {id(table): table for table in tables}.values()
    of_numbers = [table for table in distinct if any(map(_holds_number, table))]
    return bool(of_numbers) and all(map(_is_launch_cache, of_numbers))


def drop_their_guards() -> None:
    """To be called when the function has returned, since its caches are then filled."""
    guards = recording.current.guards
    for key, guard in list(guards.items()):
        if guard.tables and _is_only_for_launch_caches(guard.tables):
            del guards[key]
