"""Lists, dicts and PyTorch's containers of modules: making, indexing and changing them."""

from precast.lint import allowed
from precast.lint.values import (
    HOST,
    NOTHING,
    TENSOR,
    Container,
    Literal,
    Method,
    Module,
    Object,
    Spread,
    Value,
    either,
    elements_of,
    literals_in,
    one,
    sequence,
    with_bases,
)

MAPPINGS = ("dict", "ModuleDict", "ParameterDict")
OF_MODULES = ("Sequential", "ModuleList", "ModuleDict")
OF_TORCH = (*OF_MODULES, "ParameterList", "ParameterDict")

_ADDING = ("append", "add", "insert", "setdefault", "__setitem__")
_NAMING = ("add_module", "register_module", "__setattr__")
_MERGING = ("extend", "update", "__iadd__")
_REORDERING = ("pop", "popitem", "remove", "reverse", "sort", "clear", "move_to_end", "__delitem__")
_READING = ("items", "keys", "values", "get", "copy", "children", "modules")
_OF_ANY_MODULE = ("__init__", "__call__", "forward", "apply", "parameters", "buffers")
_METHODS = _ADDING + _NAMING + _MERGING + _REORDERING + _READING + _OF_ANY_MODULE


def _only_container(value: Value) -> Container | None:
    possibilities = list(with_bases(value))
    return (
        possibilities[0]
        if len(possibilities) == 1 and isinstance(possibilities[0], Container)
        else None
    )


def known_items(value: Value) -> list[Value] | None:
    container = _only_container(value)
    return container.items if container and container.kind not in MAPPINGS else None


def item_of(value: Value, index: int, length: int | None = None) -> Value:
    """`length` is how many items there must be, as when they are unpacked."""

    def item(container: Container) -> Value:
        items = container.items or []
        if not -len(items) <= index < len(items) or length not in (None, len(items)):
            return container.any_element
        passed = items[: index + 1] if index >= 0 else items[index:]
        return container.any_element if Spread in map(type, passed) else items[index]

    possibilities = with_bases(value)
    return either(
        item(t) if isinstance(t, Container) else elements_of(one(t)) for t in possibilities
    )


def entry_of(container: Container, key: Value) -> Value:
    names = literals_in(key)
    if names is None or container.names is None or not container.names.keys() >= set(names):
        return container.any_element
    return either(container.names[name] for name in names)


def subscript(value: Value, index: Value) -> Value:
    (position, *others) = literals_in(index) or [None]
    found = []
    for each in with_bases(value):
        if isinstance(each, Container) and each.kind in MAPPINGS:
            found.append(entry_of(each, index))
        elif type(position) is int and not others:
            found.append(item_of(one(each), position))
        else:
            found.append(elements_of(one(each)))
    return either(found)


def sliced(value: Value, part: slice | None) -> Value:
    def cut(container: Container) -> Container:
        if part is None or container.items is None or Spread in map(type, container.items):
            return Container(container.any_element, kind=container.kind)
        return Container(either(container.items[part]), container.items[part], container.kind)

    return frozenset(cut(t) if isinstance(t, Container) else t for t in with_bases(value))


def joined(operands: Value) -> Value:
    """The result of `+` or `*`, or nothing if no operand is a container."""
    parts = [each for each in with_bases(operands) if isinstance(each, Container)]
    any_element = either(part.any_element for part in parts)
    return frozenset(Container(any_element, kind=kind) for kind in {part.kind for part in parts})


def store(container: Container, key: Value, value: Value) -> None:
    container.any_element, container.items = container.any_element | value, None
    names = literals_in(key)
    if names is None:
        container.names = None
    elif container.names is not None:
        container.names |= {name: container.names.get(name, NOTHING) | value for name in names}


def _update(container: Container, source: Value) -> None:
    """Adds the entries of a mapping, or of a sequence of key and value pairs."""
    for each in with_bases(source):
        if isinstance(each, Container) and each.kind in MAPPINGS:
            if each.names is None:
                store(container, HOST, each.any_element)
            for key, value in each.entries():
                store(container, key, value)
        else:
            for pair in known_items(one(each)) or [elements_of(one(each))]:
                store(container, item_of(pair, 0, 2), item_of(pair, 1, 2))


def fill(container: Container, given: list[Value], named: dict[str, Value]) -> None:
    """Fills the container as its constructor would."""
    if container.kind in OF_TORCH:  # their keywords are not keys
        given, named = [*given, *named.values()], {}
    mapping = _only_container(given[0]) if len(given) == 1 else None
    if container.kind == "Sequential" and not (mapping and mapping.kind in MAPPINGS):
        container.any_element, container.items = either(given), list(given)
    elif container.kind == "Sequential" or container.kind in MAPPINGS:
        for source in given:
            _update(container, source)
        _update(container, named.get("**", NOTHING))
        for key in (key for key in named if key != "**"):
            store(container, one(Literal(key)), named[key])
        if container.kind == "Sequential" and container.names is not None:
            container.items = list(container.names.values())
    elif given:
        items = known_items(given[0])
        container.any_element, container.items = elements_of(given[0]), items and list(items)


def make(kind: str, given: list[Value], named: dict[str, Value]) -> Value:
    container = Container(NOTHING, kind=kind, names={})
    fill(container, given, named)
    return one(container)


def modules_in(value: Value) -> Value:
    """The part of a value that `nn.Module` would register as a child."""
    return frozenset(
        each
        for each in value
        if isinstance(each, Module)
        or (isinstance(each, Object) and not each.is_class)
        or (isinstance(each, Container) and each.kind in OF_MODULES)
    )


def attribute_of(owner: Container, name: str) -> Value:
    """For PyTorch's containers, whose named elements are also attributes."""
    if name == "_modules":
        return one(owner)
    if (
        name in _METHODS
        or name in allowed.MODULE_METHODS
        or name.startswith(("named_", "register_"))
    ):
        return one(Method(owner, name))
    return HOST if name == "training" else entry_of(owner, one(Literal(name)))


def set_attribute(owners: Value, name: Value, value: Value) -> None:
    """A computed name is kept as "*", since `children()` still leads to the value."""
    for owner in owners:
        if isinstance(owner, Object):
            for text in map(str, literals_in(name) or ["*"]):
                owner.members[text] = owner.members.get(text, NOTHING) | value
            if modules_in(value):
                set_attribute(owner.inherited, name, modules_in(value))
        elif isinstance(owner, Container) and owner.kind in OF_TORCH and value != HOST:
            store(owner, name, value)


def call_method(owner: Container, name: str, given: list[Value], named: dict[str, Value]) -> Value:
    arguments = [*given, *named.values()]
    if name == "__init__":
        fill(owner, given, named)
    elif name == "update":
        for source in (*given, make("dict", [], named)):
            _update(owner, source)
    elif name in _MERGING and arguments:
        store(owner, HOST, elements_of(arguments[-1]))
    elif name in _ADDING + _NAMING and arguments:
        has_key = name in _NAMING or owner.kind in MAPPINGS
        store(owner, given[0] if has_key and given else HOST, either(arguments[-1:]))
    elif name in _REORDERING:
        owner.items = None
    return _result_of_method(owner, name, given)


def _result_of_method(owner: Container, name: str, given: list[Value]) -> Value:
    if name in ("items", "named_children"):
        return one(Container(sequence([HOST, owner.any_element])))
    if name in ("values", "children"):
        return one(Container(owner.any_element, owner.items and list(owner.items)))
    if name == "modules":
        return one(Container(owner.any_element | one(owner)))
    if name in ("named_parameters", "named_buffers"):
        return one(Container(sequence([HOST, TENSOR])))
    if name in ("keys", "parameters", "buffers"):
        return one(Container(HOST if name == "keys" else TENSOR))
    if name in ("copy", "apply") or (owner.kind in OF_TORCH and name in _ADDING + _MERGING):
        return one(owner)
    return owner.any_element | either(given[1:])
