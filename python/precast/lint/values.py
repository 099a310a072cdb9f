"""What an expression may be. A value is a set of these, so that it can stand for several paths."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum


class Plain(Enum):
    TENSOR = "a tensor"
    HOST = "a number, a shape, a dtype or the like"
    KERNEL = "a Triton kernel"
    LAUNCHER = "a kernel with its grid, or a compiled one"
    FACTORY = "a TileLang function"


@dataclass(frozen=True)
class Literal:
    value: object


@dataclass(frozen=True)
class Imported:
    name: str  # whole, as in torch.nn.functional.relu


@dataclass(frozen=True)
class Module:
    """One of PyTorch's own, other than a container."""

    kind: str  # the name of its class
    not_tensors: tuple[str, ...] = ()  # attributes that are named like a weight, and are not one


@dataclass(eq=False)
class Container:
    anything: "Value"  # that an element may be
    items: "list[Value] | None" = None  # if their order is known
    kind: str = "list"  # or dict, Sequential, ModuleList and so on
    names: "dict[object, Value] | None" = None  # if every key is known

    def entries(self) -> "list[tuple[Value, Value]]":
        return [(one(Literal(key)), value) for key, value in (self.names or {}).items()]


@dataclass(eq=False)
class Scope:
    parent: "Scope | None" = None
    names: "dict[str, Value]" = field(default_factory=dict)
    returned: "Value" = frozenset()

    def find(self, name: str) -> "Value | None":
        if name in self.names:
            return self.names[name]
        return self.parent.find(name) if self.parent else None


@dataclass(frozen=True)
class Function:
    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    kind: str = "method"  # or staticmethod, classmethod or property


@dataclass(frozen=True)
class Bound:
    """A callee with some of its arguments, as a method or a `functools.partial` has."""

    callee: "Value"
    arguments: "tuple[Value, ...]"


@dataclass(frozen=True)
class Method:
    owner: "Thing"
    name: str


@dataclass(eq=False)
class Object:
    """A class of the file's own, or an instance. It finds what it lacks in its bases."""

    bases: "Value"
    members: "dict[str, Value]"
    is_class: bool
    inherited: "Value" = frozenset()  # what an instance is as one of PyTorch's modules


Thing = Plain | Literal | Imported | Module | Container | Function | Bound | Method | Object
Value = frozenset[Thing]


class Spread(frozenset[Thing]):
    """One of an unknown number of items, as `*layers` gives. It hides the positions beyond it."""


NOTHING: Value = frozenset()
TENSOR: Value = frozenset([Plain.TENSOR])
HOST: Value = frozenset([Plain.HOST])


def one(thing: Thing) -> Value:
    return frozenset([thing])


def either(values: Iterable[Value]) -> Value:
    return NOTHING.union(*values)


def sequence(items: list[Value]) -> Value:
    return one(Container(either(items), items))


def spread(element: Value) -> list[Value]:
    """Enough of them for any call."""
    return [Spread(element)] * 8


def with_bases(value: Value) -> Value:
    """An instance of a class that derives from `nn.Sequential`, say, is replaced by its layers."""
    return either((isinstance(t, Object) and t.inherited) or one(t) for t in value)


def elements_of(value: Value) -> Value:
    def elements(thing: Thing) -> Value:
        if isinstance(thing, Container):
            return thing.anything
        return one(thing) if thing is Plain.TENSOR or isinstance(thing, Module) else HOST

    return either(map(elements, with_bases(value)))


def holds_tensor(value: Value, depth: int = 4) -> bool:
    inner = (thing.anything for thing in value if isinstance(thing, Container) and depth > 0)
    return Plain.TENSOR in value or any(holds_tensor(part, depth - 1) for part in inner)


def literals_in(value: Value) -> list[object] | None:
    """Nothing unless it is sure to be one of them."""
    found = [thing.value for thing in value if isinstance(thing, Literal)]
    return found if found and len(found) == len(value) else None
