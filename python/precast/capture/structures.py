"""Puts inputs such as `info.x` and `weights.0` together into the arguments that Python takes."""

import dataclasses
import inspect
import types
import typing
from collections.abc import Callable

from precast.base import sources
from precast.base.failures import Failure, wrong_declaration
from precast.base.user_values import UserValue
from precast.capture.host_arrays import HostArray
from precast.messages.common import Reference

_BUILT_IN: dict[str, type] = {"dict": dict, "list": list, "tuple": tuple}


class Members(dict[str | int, object]):
    """For an argument whose class is not known. Its members are both items and attributes."""

    def __getattribute__(self, name: str) -> object:
        return self[name] if name in self else super().__getattribute__(name)

    def __getattr__(self, name: str) -> object:
        raise AttributeError(f"this argument has no `{name}` in `signature`, `constants` or `none`")

    def __setattr__(self, name: str, value: object) -> None:
        self[name] = value


class _Branch(dict[str, object]):
    """An argument that is not yet made."""


def annotations_of(owner: UserValue) -> dict[str, object]:
    """Each is resolved by itself, because some may name a class that is never imported."""
    owner = inspect.unwrap(owner)
    module = inspect.getmodule(owner)
    resolved: dict[str, object] = {}
    for name, annotation in getattr(owner, "__annotations__", {}).items():
        holder = types.SimpleNamespace(__annotations__={name: annotation})
        try:
            resolved |= typing.get_type_hints(holder, vars(module) if module else {})
        except (NameError, TypeError, AttributeError):
            continue
    return resolved


def _class_in(annotation: object) -> type | None:
    origin = typing.get_origin(annotation)
    if origin in (typing.Union, types.UnionType):
        found = set(map(_class_in, typing.get_args(annotation))) - {None}
        return found.pop() if len(found) == 1 else None
    kind = origin or annotation
    is_known = isinstance(kind, type) and (
        kind in _BUILT_IN.values() or dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
    )
    return typing.cast(type, kind) if is_known else None


def _contents_of(value: UserValue) -> dict[object, object]:
    if isinstance(value, dict | list | tuple):
        return dict.copy(value) if isinstance(value, dict) else dict(enumerate(value))
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
    return dict(getattr(value, "__dict__", {}))


class Structures:
    """The arguments of one call."""

    def __init__(self, classes: dict[str, str | Reference], host_arrays: set[str]) -> None:
        self._classes, self._host_arrays = classes, host_arrays
        self._made: list[tuple[str, object, dict[object, object]]] = []

    def arguments(
        self, by_path: dict[str, object], annotations: Callable[[], dict[str, object]]
    ) -> dict[str, object]:
        root = _Branch()
        for path, value in by_path.items():
            *owners, last = path.split(".")
            branch: UserValue = root
            for name in owners:
                branch = branch.setdefault(name, _Branch()) if type(branch) is _Branch else None
            if type(branch) is not _Branch or last in branch:
                raise wrong_declaration(
                    f"`{path}` is given both as a whole and by its members",
                    name=path.replace(".", "_"),
                )
            branch[last] = value
        has_parts = self._host_arrays or any(type(value) is _Branch for value in root.values())
        hints = annotations() if has_parts else {}
        return {name: self._make(name, value, hints.get(name)) for name, value in root.items()}

    def _class_for(self, path: str, annotation: object) -> UserValue:
        declared = self._classes.get(path)
        if declared is None:
            return _class_in(annotation)
        return _BUILT_IN[declared] if isinstance(declared, str) else sources.resolve(declared)

    def _make(self, path: str, value: UserValue, annotation: object) -> object:
        kind = self._class_for(path, annotation)
        if type(value) is not _Branch:
            if kind not in (list, tuple):
                return value
            if type(value) is HostArray:
                return value.as_sequence(kind)
            if path in self._host_arrays and value is not None:  # a real one, in a test
                return kind(value.tolist())
            return kind(value) if type(value) is tuple and path in self._classes else value
        hints = annotations_of(kind) if kind else {}
        of_items = next(reversed([a for a in typing.get_args(annotation) if a is not ...]), None)
        members = {
            int(name) if name.isdigit() else name: self._make(
                f"{path}.{name}", each, hints.get(name, of_items if kind in (list, dict) else None)
            )
            for name, each in value.items()
        }
        made = _construct(path, kind, members)
        self._made.append((path, made, _contents_of(made)))
        return made

    def check_unchanged(self) -> None:
        """The caller of a Python function would see such a change, and that of a library cannot."""
        for path, made, before in self._made:
            after = _contents_of(made)
            for name in [*before, *after]:
                if name not in before or name not in after or before[name] is not after[name]:
                    raise Failure(
                        "refused",
                        f"it changes `{path}.{name}`, which its caller would not see in C",
                        hint="update a `mut` tensor in place, or return the new value",
                    )


def _construct(path: str, kind: UserValue, members: dict[str | int, object]) -> object:
    declaration = f"{path}.{next(iter(members))}".replace(".", "_")
    is_numbered = all(type(name) is int for name in members)
    if kind is dict or (kind is None and not is_numbered):
        return (kind or Members)(members)
    items = [members[index] for index in range(len(members)) if index in members]
    if (is_numbered or kind in (list, tuple)) and len(items) != len(members):
        raise wrong_declaration(
            f"the items of `{path}` must be numbered from 0, with none left out",
            f'for a dict, write classes = {{ "{path}" = "dict" }}',
            declaration,
        )
    if kind in (None, list, tuple):
        return (kind or list)(items)
    named = {name: value for name, value in members.items() if isinstance(name, str)}
    try:
        inspect.signature(kind).bind(*items, **named)
    except TypeError as error:
        raise wrong_declaration(
            f"`{path}` is a {kind.__name__}, and cannot be made: {error}",
            f"give each of its fields in `signature`, `constants` or `none`, as `{path}.NAME`",
            declaration,
        ) from None
    return kind(*items, **named)
