"""Describes a kernel as it is at one launch: its source, its closure and the globals that it reads.

`restore.py` makes the same kernel from that description in another process, to compile it or to
interpret it. A run-time size that the kernel captures is turned into a plain number here, which
makes it a guard.
"""

import ast
import contextlib
import enum
import functools
import inspect
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from types import CellType, CodeType, FunctionType, ModuleType
from typing import cast

import triton.language as tl
from triton.runtime.jit import JITCallable, JITFunction

from precast.base import constants
from precast.base.failures import Failure, is_machinery
from precast.base.user_values import UserValue
from precast.languages.triton import descriptions
from precast.languages.triton.descriptions import Jit, LocalFunction, NamedFunction, Opaque, Value
from precast.languages.triton.restore import jit_function_in
from precast.messages.common import DType, PythonObject, Reference

_MOST_VALUES = 20_000
_MOST_DEPTH = 40
_PLAIN = (bool, int, float, str, type(None))
_SCALARS = (*_PLAIN, enum.Enum)
_is_machinery = functools.cache(is_machinery)


@dataclass
class Captured:
    description: descriptions.Function | Opaque | None = None  # set by `capture`
    # False if another process can get this kernel only by running the function that launches it.
    is_portable: bool = True
    attributes: list[tuple[object, str, object]] = field(default_factory=list)
    cells: list[tuple[CellType, object]] = field(default_factory=list)

    @property
    def digest(self) -> str:
        assert self.description is not None
        return descriptions.digest_of(self.description)

    def reinstate(self) -> None:
        """Gives every captured variable the value that it had at the launch."""
        for owner, name, value in self.attributes:
            setattr(owner, name, value)
        for cell, value in self.cells:
            cell.cell_contents = value

    @contextlib.contextmanager
    def reinstated(self, kernel: JITFunction) -> Iterator[JITFunction]:
        present = Captured(
            attributes=[(owner, name, getattr(owner, name)) for owner, name, _ in self.attributes],
            cells=[(cell, cell.cell_contents) for cell, _ in self.cells],
        )
        self.reinstate()
        try:
            yield kernel
        finally:
            present.reinstate()


@functools.cache
def _names_in_source(source: str) -> tuple[list[str], list[str]]:
    """The free variables and the attribute names of a @jit function."""
    nodes = list(ast.walk(ast.parse(source)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
    local |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    attributes |= {  # for `getattr`
        node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    return sorted({name.id for name in names} - local), sorted(attributes)


def _names_in_code(code: CodeType) -> list[str]:
    inner = (_names_in_code(each) for each in code.co_consts if isinstance(each, CodeType))
    return sorted(set(code.co_names).union(*inner))


def _python_function(function: object) -> UserValue:
    return function.fn if isinstance(function, JITCallable) else function


def _is_users(module_name: str | None) -> bool:
    path = getattr(sys.modules.get(module_name or ""), "__dict__", {}).get("__file__")
    return isinstance(path, str) and not _is_machinery(path)


@functools.cache
def _is_edited(lines_in_file: tuple[str, ...], source: str) -> bool:
    text = textwrap.dedent("".join(lines_in_file))
    start = re.search(r"^def\s", text, re.MULTILINE)
    return start is None or text[start.start() :] != source


def _name_of(value: object) -> Reference | None:
    """The module and the name that lead to a function or a class after a fresh import."""
    named = _python_function(value)
    module, name = getattr(named, "__module__", None), getattr(named, "__qualname__", "")
    found: object = sys.modules.get(module or "")
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is not value and not (
        isinstance(value, JITFunction) and jit_function_in(found) is value
    ):
        return None
    is_nested = type(named) is FunctionType and named.__code__.co_flags & inspect.CO_NESTED
    if is_nested and _is_users(module) and isinstance(value, JITCallable):
        return None  # a function has assigned it to a global
    return Reference(name, module=module or "")


def _reduced(value: UserValue) -> tuple[object, tuple[object, ...], dict[str, object]] | None:
    """The callable, arguments and attributes from which `copy` would make the object again."""
    if hasattr(value, "__setstate__") or hasattr(value, "data_ptr"):
        return None
    if (type(value).__module__, type(value).__name__) in (("torch", "finfo"), ("torch", "iinfo")):
        return type(value), (getattr(sys.modules["torch"], value.dtype),), {}
    try:
        parts: list[UserValue] = [*value.__reduce_ex__(2), None]
        make, arguments, state, *items = parts
    except Exception:
        return None
    is_plain = callable(make) and not any(items) and isinstance(state, dict | None)
    return (make, arguments, state or {}) if is_plain else None


class _Describer:
    def __init__(self) -> None:
        self.captured = Captured()
        self.globals: dict[str, Value] = {}
        self._visited: set[int] = set()
        self._open: list[int] = []
        self._count = 0

    def _opaque(self, value: object, parts: object = None) -> Opaque:
        self.captured.is_portable = False
        return Opaque(getattr(value, "__qualname__", type(value).__qualname__), parts)

    def value(self, value: UserValue, attributes: list[str]) -> Value:
        """`attributes` are the names that may be read from it, if it is a module or a class."""
        if type(value) is int:  # of any size
            return value
        if isinstance(value, _SCALARS):
            try:
                return cast(descriptions.Scalar, constants.encode(value))
            except Failure:
                if not isinstance(value, enum.Enum):
                    raise
                return self._opaque(value, [value.name, self.value(value.value, attributes)])
        self._count += 1
        if id(value) in self._open or len(self._open) > _MOST_DEPTH or self._count > _MOST_VALUES:
            return self._opaque(value)
        self._open.append(id(value))
        try:
            return self._compound(value, attributes)
        finally:
            self._open.pop()

    def _values(self, values: Iterable[object], attributes: list[str]) -> list[Value]:
        return [self.value(value, attributes) for value in values]

    def _compound(self, value: UserValue, attributes: list[str]) -> Value:
        kind = type(value)
        if kind is tl.constexpr:
            return descriptions.Constexpr(self.value(value.value, attributes))
        if kind is tl.dtype:
            return DType(str(constants.short_name(value)))
        if kind in (tuple, list) or kind.__name__ in ("Size", "Shape"):
            items = self._values(value, attributes)
            return descriptions.List(items) if kind is list else descriptions.Tuple(items)
        if kind is dict:
            return descriptions.Dict([self._values(pair, attributes) for pair in value.items()])
        if isinstance(value, ModuleType):
            self._capture_attributes(value, Reference("", module=value.__name__), attributes)
            is_imported = sys.modules.get(value.__name__) is value
            return (
                descriptions.Module(value.__name__)
                if is_imported
                else self._opaque(value, self._members(value, attributes))
            )
        if isinstance(value, type):
            return self._class(value, attributes)
        if kind is FunctionType or (isinstance(value, JITCallable) and hasattr(value, "fn")):
            return self.function(value)
        if name := _name_of(value):
            return PythonObject(name)
        return self._instance(value, attributes)

    def _members(self, owner: object, names: Iterable[str]) -> dict[str, Value]:
        names = list(names)
        members = getattr(owner, "__dict__", {})
        return {name: self.value(members[name], names) for name in names if name in members}

    def _instance(self, value: UserValue, attributes: list[str]) -> Value:
        if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
            return cast(PythonObject, constants.encode(value))
        if (reduced := _reduced(value)) is None:
            items = list(value) if isinstance(value, tuple | list) else []
            items += sorted(value, key=repr) if isinstance(value, set | frozenset) else []
            items += value.items() if isinstance(value, dict) else []
            parts = [self._members(value, attributes), self._values(items, attributes)]
            return self._opaque(value, parts)
        make, arguments, state = reduced
        return descriptions.Instance(
            self.value(make, attributes),
            self._values(arguments, attributes),
            {name: self.value(item, attributes) for name, item in state.items()},
        )

    def _class(self, value: type, attributes: list[str]) -> Value:
        name = _name_of(value)
        methods = []
        if _is_users(value.__module__) and not issubclass(value, enum.Enum):
            # An instance may travel to a function that never names the class.
            members = [*vars(value).values(), *getattr(value, "hash_attrs", ())]
            members = [getattr(member, "__func__", member) for member in members]
            methods = [m for m in members if isinstance(m, FunctionType | JITCallable)]
            for method in methods:
                self._capture_globals(method)
            if name is not None:
                self._capture_attributes(value, name, attributes)
        if name is not None:
            return PythonObject(name)
        closures = [self._closure(method) for method in methods]
        return self._opaque(value, [self._members(value, attributes), closures])

    def function(self, function: UserValue) -> Jit | PythonObject | Opaque:
        python = _python_function(function)
        self._capture_globals(function)
        is_jit = python is not function
        source = function.src if is_jit and _is_users(python.__module__) else None
        if source is not None and not _is_edited(tuple(function.raw_src), source):
            source = None
        if name := _name_of(function):
            return (
                Jit(NamedFunction(name.module, name.name, source)) if is_jit else PythonObject(name)
            )
        module = sys.modules.get(python.__module__)
        local = LocalFunction(
            module=python.__module__,
            name=python.__qualname__,
            line=python.__code__.co_firstlineno,
            closure=self._closure(function),
            defaults=self._values(python.__defaults__ or (), []),
            source=source,
        )
        is_in_module = (
            getattr(module, "__dict__", None) is python.__globals__
            and python.__code__.co_filename == getattr(module, "__file__", None)
            and python.__name__ == python.__code__.co_name == python.__qualname__.rpartition(".")[2]
        )
        kind = _name_of(type(function)) if is_jit else None
        if not (is_in_module and kind) or getattr(function, "_repr", None):
            return self._opaque(function, replace(local, source=getattr(function, "src", "")))
        if isinstance(function, JITFunction):
            local.annotations = {p.name: p.annotation for p in function.params if p.annotation}
            local.options = descriptions.JitOptions(function.debug, function.noinline)
        local.jit_class = kind
        return Jit(local)

    @staticmethod
    def _names_in(function: JITCallable | FunctionType) -> tuple[list[str], list[str]]:
        if isinstance(function, JITCallable):
            return _names_in_source(function.src)
        names = _names_in_code(function.__code__)
        return names, names

    def _closure(self, function: JITCallable | FunctionType) -> dict[str, Value]:
        python = _python_function(function)
        attributes = self._names_in(function)[1]
        closure = {}
        for name, cell in zip(python.__code__.co_freevars, python.__closure__ or (), strict=True):
            if cell != CellType():
                self.captured.cells.append((cell, cell.cell_contents))
                closure[name] = self.value(cell.cell_contents, attributes)
        return closure

    def _capture_globals(self, function: JITCallable | FunctionType) -> None:
        python = _python_function(function)
        if id(function) in self._visited or _is_machinery(python.__code__.co_filename):
            return
        self._visited.add(id(function))
        scope: dict[str, UserValue] = python.__globals__
        names, attributes = self._names_in(function)
        names = [n for n in names if n in scope and n not in python.__code__.co_freevars]
        module = sys.modules.get(scope.get("__name__", ""))
        # A function may be reached again from its own globals, which is no cycle of values.
        outer, self._open = self._open, []
        for name in names:
            if getattr(module, "__dict__", None) is scope:
                self._capture(module, Reference(name, module=scope["__name__"]), attributes)
            else:
                self.captured.is_portable = False
                self.globals[f"{python.__qualname__}:{name}"] = self.value(scope[name], attributes)
        self._open = outer

    def _capture_attributes(self, owner: object, where: Reference, attributes: list[str]) -> None:
        if not _is_users(where.module):
            return
        for name in attributes:
            found = inspect.getattr_static(owner, name, self)
            is_descriptor = isinstance(owner, type) and hasattr(type(found), "__get__")
            if found is not self and not is_descriptor and not name.startswith("__"):
                path = f"{where.name}.{name}".lstrip(".")
                self._capture(owner, Reference(path, module=where.module), attributes)

    def _capture(self, owner: object, where: Reference, attributes: list[str]) -> None:
        name = where.name.rpartition(".")[2]
        value = getattr(owner, name)
        described = self.value(value, attributes)
        is_from_import = described in (
            Jit(NamedFunction(where.module, where.name)),
            PythonObject(where),
        ) or (isinstance(value, ModuleType) and value.__name__ in ("triton", "triton.language"))
        if not is_from_import:
            self.globals[f"{where.module}:{where.name}"] = described
            self.captured.attributes.append((owner, name, value))


def capture(kernel: JITFunction, arguments: Iterable[object]) -> Captured:
    """`arguments` has one for each parameter. A function among them reads globals too."""
    describer = _Describer()
    found = describer.function(kernel)
    for parameter, value in zip(kernel.params, arguments, strict=True):
        is_constant = parameter.is_constexpr or isinstance(value, JITCallable | tl.constexpr)
        if is_constant and not isinstance(value, _PLAIN):
            describer.value(value, _names_in_source(kernel.src)[1])
    assert not isinstance(found, PythonObject), "a kernel is a @jit function"
    description = found.function if isinstance(found, Jit) else found
    description.globals = dict(sorted(describer.globals.items()))
    describer.captured.description = description
    return describer.captured
