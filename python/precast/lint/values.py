"""What the linter knows of an expression. A `Value` is the set of all that it may be."""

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
    name: str  # the full name, as in torch.nn.functional.relu


@dataclass(frozen=True)
class Module:
    """One of PyTorch's own, other than a container."""

    kind: str  # the name of its class
    not_tensors: tuple[str, ...] = ()  # attributes that are named like a weight, and are not one


@dataclass(eq=False)
class Container:
    any_element: "Value"  # all that an element may be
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
    owner: "Possibility"
    name: str


@dataclass(eq=False)
class Object:
    """A class of the file's own, or an instance. Other members are found in its bases."""

    bases: "Value"
    members: "dict[str, Value]"
    is_class: bool
    inherited: "Value" = frozenset()  # the PyTorch modules that an instance derives from


Possibility = Plain | Literal | Imported | Module | Container | Function | Bound | Method | Object
Value = frozenset[Possibility]


class Spread(frozenset[Possibility]):
    """One of an unknown number of items, as `*layers` gives. Later positions are unknown."""


NOTHING: Value = frozenset()
TENSOR: Value = frozenset([Plain.TENSOR])
HOST: Value = frozenset([Plain.HOST])


def one(each: Possibility) -> Value:
    return frozenset([each])


def either(values: Iterable[Value]) -> Value:
    return NOTHING.union(*values)


def sequence(items: list[Value]) -> Value:
    return one(Container(either(items), items))


def spread(element: Value) -> list[Value]:
    """Enough copies of the element to fill the parameters of any call."""
    return [Spread(element)] * 8


def with_bases(value: Value) -> Value:
    """An instance of a class that derives from `nn.Sequential`, say, is replaced by its layers."""
    return either((isinstance(t, Object) and t.inherited) or one(t) for t in value)


def elements_of(value: Value) -> Value:
    def elements(each: Possibility) -> Value:
        if isinstance(each, Container):
            return each.any_element
        return one(each) if each is Plain.TENSOR or isinstance(each, Module) else HOST

    return either(map(elements, with_bases(value)))


def holds_tensor(value: Value, depth: int = 4) -> bool:
    inner = (each.any_element for each in value if isinstance(each, Container) and depth > 0)
    return Plain.TENSOR in value or any(holds_tensor(part, depth - 1) for part in inner)


def literals_in(value: Value) -> list[object] | None:
    """None if the value may also be something other than a literal."""
    found = [each.value for each in value if isinstance(each, Literal)]
    return found if found and len(found) == len(value) else None
