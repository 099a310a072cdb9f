"""What an expression may be. A value is a set of these, so that it can stand for several paths."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum


class Plain(Enum):
    TENSOR = "a tensor"
    HOST = "a number, a shape, a dtype or the like"
    MODULE = "one of PyTorch's modules"
    KERNEL = "a Triton kernel"
    LAUNCHER = "a kernel with its grid, or a compiled one"
    FACTORY = "a TileLang function"


@dataclass(frozen=True)
class Literal:
    value: object


@dataclass(frozen=True)
class Imported:
    name: str  # whole, as in torch.nn.functional.relu


@dataclass(eq=False)
class Container:
    anything: "Value"  # that an element may be
    items: "list[Value] | None" = None  # if their order is known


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


Thing = Plain | Literal | Imported | Container | Function | Bound | Method | Object
Value = frozenset[Thing]

NOTHING: Value = frozenset()
TENSOR: Value = frozenset([Plain.TENSOR])
HOST: Value = frozenset([Plain.HOST])


def one(thing: Thing) -> Value:
    return frozenset([thing])


def either(values: Iterable[Value]) -> Value:
    return NOTHING.union(*values)


def sequence(items: list[Value]) -> Value:
    return one(Container(either(items), items))


def elements_of(value: Value) -> Value:
    kept = (Plain.TENSOR, Plain.MODULE)
    return either(
        thing.anything if isinstance(thing, Container) else one(thing) if thing in kept else HOST
        for thing in value
    )


def holds_tensor(value: Value, depth: int = 4) -> bool:
    inner = (thing.anything for thing in value if isinstance(thing, Container) and depth > 0)
    return Plain.TENSOR in value or any(holds_tensor(part, depth - 1) for part in inner)


def literals_in(value: Value) -> list[object] | None:
    """Nothing unless it is sure to be one of them."""
    found = [thing.value for thing in value if isinstance(thing, Literal)]
    return found if found and len(found) == len(value) else None
