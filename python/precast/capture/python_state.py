"""Finds the Python values that a function can keep from one call to the next.

Those are the attributes of its module, the globals of the code that it runs, and all that they lead
to: containers, objects, closures, default arguments and caches.
"""

import collections
import enum
import inspect
import itertools
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace

import torch

from precast.base.user_values import UserValue
from precast.capture import chance, numbers
from precast.capture.caches import TracedCache
from precast.capture.recording import is_users
from precast.capture.tensors import Tensor, view_of

_MOST_ITEMS = 512
_MOST_VARIABLES = 200_000
_MOST_DEPTH = 24
_MODULE_TABLES = ("_parameters", "_buffers", "_modules")
_MODULE_OWN = frozenset(vars(torch.nn.Module()))
_SCALARS = (bool, str, bytes, type(None), enum.Enum, torch.dtype)


@dataclass(frozen=True)
class Member:
    """One place in an object. A manifest can name it if `name` is a string."""

    name: str | int
    get: Callable[[], UserValue]
    put: Callable[[UserValue], object] | None = None


@cache
def may_hold_state(path: str) -> bool:
    """NumPy's only state is its random numbers, which `chance` watches."""
    return is_users(path) and f"{os.sep}numpy{os.sep}" not in path


def _in_table(table: UserValue, key: object, name: str | int) -> Member:
    return Member(name, partial(table.get, key), partial(table.__setitem__, key))


def _name_of_key(key: object, position: int) -> str | int:
    return key if type(key) is str and key.isidentifier() else position


def _of_function(function: FunctionType) -> Iterator[Member]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if cell != CellType():
            put = partial(setattr, cell, "cell_contents")
            yield Member(name, partial(getattr, cell, "cell_contents"), put)
    code, defaults = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[: code.co_argcount][code.co_argcount - len(defaults) :]
    for name, value in [
        *zip(names, defaults, strict=False),
        *(function.__kwdefaults__ or {}).items(),
    ]:
        yield Member(name, partial(lambda value: value, value))


def _of_class(kind: type) -> Iterator[Member]:
    for base in filter(_is_users_class, kind.__mro__):
        for name in [name for name in vars(base) if not name.startswith("__")]:
            yield Member(name, partial(vars(base).get, name), partial(setattr, base, name))


def _is_users_class(kind: type) -> bool:
    return _is_users_module(sys.modules.get(kind.__module__))


def _is_users_module(module: object) -> bool:
    path = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(path, str) and may_hold_state(path)


def _of_instance(value: UserValue) -> Iterator[Member]:
    attributes = getattr(value, "__dict__", {})
    if isinstance(value, torch.nn.Module):
        for table in (attributes[name] for name in _MODULE_TABLES if name in attributes):
            yield from (_in_table(table, name, name) for name in table)
    own = _MODULE_OWN if isinstance(value, torch.nn.Module) else ()
    yield from (_in_table(attributes, name, name) for name in attributes if name not in own)
    for member in _of_class(type(value)):
        if inspect.ismemberdescriptor(member.get()):  # from `__slots__`
            name = str(member.name)
            yield Member(
                name, partial(getattr, value, name, None), partial(object.__setattr__, value, name)
            )
        elif member.name not in attributes:
            yield member


def members_of(value: UserValue) -> Iterator[Member]:
    kind = type(value)
    if issubclass(kind, dict):
        keys = enumerate(itertools.islice(value, _MOST_ITEMS))
        yield from (_in_table(value, key, _name_of_key(key, at)) for at, key in keys)
    elif issubclass(kind, list | tuple | collections.deque):
        for at in range(min(len(value), _MOST_ITEMS)):
            put = None if issubclass(kind, tuple) else partial(operator.setitem, value, at)
            yield Member(
                str(at), partial(lambda at: value[at] if at < len(value) else None, at), put
            )
    elif kind is TracedCache:
        yield from (Member(at, partial(getattr, e, "result")) for at, e in enumerate(value.entries))
    elif kind is FunctionType:
        yield from _of_function(value) if may_hold_state(value.__code__.co_filename) else ()
        yield from (_in_table(vars(value), name, name) for name in vars(value))
    elif kind in (MethodType, partial, staticmethod, classmethod):
        for name in ("__self__", "__func__", "func", "args", "keywords"):
            yield Member(name, partial(getattr, value, name, None))
    elif issubclass(kind, ModuleType):
        names = vars(value) if _is_users_module(value) else {}
        for name, each in names.items():
            if not (name.startswith("__") or isinstance(each, ModuleType | type | FunctionType)):
                yield _in_table(names, name, name)
    elif issubclass(kind, type):
        yield from _of_class(value)
    elif (
        issubclass(kind, torch.nn.Module | SimpleNamespace | threading.local)
        or (_is_users_class(kind) and not hasattr(kind, "__getattr__"))
        or kind.__name__ in ("constexpr", "Heuristics", "Namespace")
    ):
        yield from _of_instance(value)


def _summary(value: UserValue) -> object:
    """Two values have equal summaries if they differ at most in their members."""
    kind = type(value)
    if numbers.is_symbolic(value) or kind in (int, float):
        return numbers.text_of(value)
    if issubclass(kind, _SCALARS):
        return kind, value
    if kind is Tensor:
        return view_of(value).memory.parameter, value.dtype, list(map(numbers.text_of, value.shape))
    if issubclass(kind, dict | list | tuple | set | collections.deque):
        return kind, len(value)
    if kind is TracedCache:
        return kind, len(value.entries)
    if kind is torch.Tensor or kind.__module__ == "numpy":
        is_small = getattr(value, "nbytes", sys.maxsize) <= 8 * _MOST_ITEMS
        return kind, is_small and not getattr(value, "is_meta", False) and repr(value.tolist())
    if kind is itertools.count:
        return repr(value)
    # The position of any other iterator cannot be read, so it always counts as changed.
    return object() if hasattr(kind, "__next__") and not hasattr(kind, "fileno") else kind


@dataclass(frozen=True)
class Path:
    """How to reach a variable. `module` is None if it starts at `self` or at the function."""

    module: str | None
    names: tuple[str | int, ...]

    @property
    def named_part(self) -> str:
        return ".".join(map(str, itertools.takewhile(lambda n: type(n) is str, self.names)))

    def __str__(self) -> str:
        """As a manifest writes it."""
        if self.module is None:
            return self.named_part
        file = os.path.relpath(getattr(sys.modules[self.module], "__file__", ""))
        is_in_project = not file.startswith("..") and "-packages" not in file
        return f"{file if is_in_project else self.module}:{self.named_part}"


@dataclass
class Variable:
    label: str
    value: UserValue
    summary: object
    summarise: Callable[[], object]  # gives the summary of its current value
    put: Callable[[UserValue], object] | None
    source: chance.Source | None = None

    def restore(self) -> None:
        if self.put is not None:
            self.put(self.value)


class Snapshot:
    def __init__(self) -> None:
        self.variables: dict[Path, Variable] = {}
        self._seen: dict[int, object] = {}
        for source in chance.sources():
            self._add_source(Path(None, (source.name,)), source)

    def _add_source(self, path: Path, source: chance.Source) -> None:
        state = source.get_state()
        self.variables[path] = Variable(
            source.name, state, state, source.get_state, source.set_state, source
        )

    def add_globals(self, scope: dict[str, UserValue], names: list[str]) -> None:
        if getattr(sys.modules.get(scope.get("__name__", "")), "__dict__", None) is scope:
            for name in names:
                if name in scope and not name.startswith("__"):
                    self.add(Path(scope["__name__"], (name,)), _in_table(scope, name, name))

    def add(self, path: Path, member: Member) -> None:
        """Breadth first, so that a value is known by its shortest path."""
        queue = collections.deque([(path, member)])
        while queue and len(self.variables) < _MOST_VARIABLES:
            path, member = queue.popleft()
            if path in self.variables:
                continue
            value = member.get()
            if chance.is_generator(value):
                self._add_source(path, chance.source_for(value, f"the random numbers of `{path}`"))
                continue
            summarise = partial(_summary_of, member)
            self.variables[path] = Variable("", value, _summary(value), summarise, member.put)
            if id(value) in self._seen or len(path.names) >= _MOST_DEPTH:
                continue
            self._seen[id(value)] = value
            start = Path(value.__name__, ()) if type(value) is ModuleType else path
            queue += [(Path(start.module, (*start.names, m.name)), m) for m in members_of(value)]

    def changes_from(self, earlier: "Snapshot") -> list[Path]:
        return [
            path
            for path, variable in self.variables.items()
            if path not in earlier.variables or earlier.variables[path].summary != variable.summary
        ]

    def label(self, path: Path) -> str:
        return self.variables[path].label or f"`{path}`"

    def restore(self) -> None:
        for variable in self.variables.values():
            if variable.put is not None and variable.summarise() != variable.summary:
                variable.restore()


def _summary_of(member: Member) -> object:
    return _summary(member.get())
