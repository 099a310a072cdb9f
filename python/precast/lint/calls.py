"""Follows calls and attribute lookups, for each kind of value."""

import ast
import builtins
from dataclasses import replace

from precast.lint import allowed, containers, modules
from precast.lint.evaluation import Evaluator, Position
from precast.lint.values import (
    HOST,
    NOTHING,
    TENSOR,
    Bound,
    Container,
    Function,
    Imported,
    Literal,
    Method,
    Module,
    Object,
    Plain,
    Possibility,
    Scope,
    Spread,
    Value,
    either,
    elements_of,
    holds_tensor,
    literals_in,
    one,
    sequence,
    with_bases,
)

_DEEPEST_RECURSION = 2
_DEEPEST_NESTING = 12  # of different instances of one class
_REGISTERING = ("register_buffer", "register_parameter", "add_module", "register_module")


def find_member(owner: Possibility, name: str) -> Value | None:
    if not isinstance(owner, Object):
        return None
    if name in owner.members:
        return owner.members[name]
    found = [member for base in owner.bases if (member := find_member(base, name)) is not None]
    return either(found) if found else None


def torch_bases(owner: Possibility) -> list[str]:
    """The classes of `torch.nn` that it derives from, other than `Module`."""
    if isinstance(owner, Imported) and owner.name.startswith("torch.nn."):
        return [] if owner.name.endswith(".Module") else [owner.name]
    bases = owner.bases if isinstance(owner, Object) else NOTHING
    return [name for base in bases for name in torch_bases(base)]


class CallFollower(Evaluator):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.has_kernel = self.has_launch = False
        self._running: list[tuple[object, Value]] = []  # each callee, and the instance it is for

    def unbound_name(self, name: str) -> Value:
        modules = ["builtins"] if hasattr(builtins, name) else self.starred
        return frozenset(Imported(f"{module}.{name}") for module in modules) or HOST

    def decorate(self, decorator: Value, decorated: Value, at: Position) -> Value:
        names = {each.name for each in decorator if isinstance(each, Imported)}
        for kind in ("staticmethod", "classmethod", "property"):
            if f"builtins.{kind}" in names:
                return frozenset(
                    replace(t, kind=kind) for t in decorated if isinstance(t, Function)
                )
        is_followed = any(isinstance(each, Function | Object) for each in decorator)
        if is_followed or any(map(_makes_kernels, names)):
            return self.call(decorator, [decorated], {}, at)
        return decorated

    def attribute(self, owner: Value, name: str, at: Position) -> Value:
        return either(self._attribute(each, name, at) for each in owner)

    def _attribute(self, owner: Possibility, name: str, at: Position) -> Value:
        if isinstance(owner, Imported):
            return one(Imported(f"{owner.name}.{name}"))
        if isinstance(owner, Object):
            return self._member(owner, name, at)
        if owner is Plain.TENSOR and name in allowed.METADATA:
            return HOST
        if owner is Plain.TENSOR and name in allowed.VIEWING_ATTRIBUTES:
            return TENSOR
        if isinstance(owner, Module):
            return modules.attribute_of(owner, name)
        if isinstance(owner, Container) and owner.kind in containers.OF_TORCH:
            return containers.attribute_of(owner, name)
        if owner is Plain.KERNEL:
            return one(Plain.LAUNCHER) if name == "run" else HOST
        is_open = owner is Plain.TENSOR or isinstance(owner, Container)
        return one(Method(owner, name)) if is_open else HOST

    def _member(self, owner: Object, name: str, at: Position) -> Value:
        found = find_member(owner, name)
        if found is None and name == "apply" and owner.is_class:  # of an autograd.Function
            forward = find_member(owner, "forward") or NOTHING
            has_context = find_member(owner, "setup_context") is None
            return one(Bound(forward, (one(Object(NOTHING, {}, False)),) * has_context))
        instance = owner.members.get("super", one(owner))
        if found is None:
            is_own = name in _REGISTERING or name in allowed.MODULE_METHODS
            inherited = NOTHING if is_own else with_bases(instance) - instance
            methods = either(one(Method(each, name)) for each in instance)
            return self.attribute(inherited, name, at) or methods

        def bound(member: Possibility) -> Value:
            is_its_own = name in owner.members and not owner.is_class
            if not isinstance(member, Function) or is_its_own or member.kind == "staticmethod":
                return one(member)
            if owner.is_class and member.kind != "classmethod":
                return one(member)
            method = one(Bound(one(member), (instance,)))
            return self.call(method, [], {}, at) if member.kind == "property" else method

        return either(map(bound, found))

    def call(
        self, callee: Value, given: list[Value], named: dict[str, Value], at: Position
    ) -> Value:
        return either(self._call_one(each, given, named, at) for each in callee)

    def _call_one(
        self, callee: Possibility, given: list[Value], named: dict[str, Value], at: Position
    ) -> Value:
        has_tensor = holds_tensor(either([*given, *named.values()]))
        if isinstance(callee, Function):
            return self._enter(callee, given, named)
        if isinstance(callee, Bound):
            return self.call(callee.callee, [*callee.arguments, *given], named, at)
        if isinstance(callee, Object) and callee.is_class:
            inherited = either(self._imported(name, [], {}, at) for name in torch_bases(callee))
            instance = Object(one(callee), {}, is_class=False, inherited=inherited)
            self.call(self._member(instance, "__init__", at), given, named, at)
            return one(instance)
        if isinstance(callee, Object):
            name = "__call__" if find_member(callee, "__call__") else "forward"
            return self.call(self._member(callee, name, at), given, named, at)
        if isinstance(callee, Method):
            return self._method(callee, given, named, at)
        if isinstance(callee, Imported):
            return self._imported(callee.name, given, named, at)
        if callee is Plain.FACTORY and not has_tensor:
            return one(Plain.LAUNCHER)
        if callee in (Plain.LAUNCHER, Plain.FACTORY):
            self.has_launch |= self.is_in_forward
            return TENSOR
        if isinstance(callee, Module | Container):
            return self._forward(callee, either([*given[:1], *named.values()]), at)
        if has_tensor and callee is Plain.HOST:
            return self.report(
                at, "hidden", "a tensor is given to something that cannot be followed"
            )
        return NOTHING if isinstance(callee, Literal) else HOST

    def _forward(self, module: Module | Container, value: Value, at: Position) -> Value:
        if module.kind == "Identity":
            return value
        if module.kind in allowed.VIEWING_MODULES:
            return TENSOR
        if isinstance(module, Module) or module.kind != "Sequential":
            name = f"nn.{module.kind}" if module.kind[0].isupper() else "nn.Module"
            return self.report(at, "module", f"calling an {name} computes with PyTorch")
        if (module, NOTHING) in self._running:
            return value
        self._running.append((module, NOTHING))
        if module.items is not None and Spread not in map(type, module.items):
            for layer in module.items:
                value = self.call(layer, [value], {}, at)
        else:  # any layer may follow any other
            for _ in range(3):
                before, value = value, value | self.call(module.any_element, [value], {}, at)
                if value == before:
                    break
        self._running.pop()
        return value

    def _enter(self, function: Function, given: list[Value], named: dict[str, Value]) -> Value:
        node, scope = function.node, Scope(function.scope)
        # A forward that runs inside itself is no recursion if it is another instance's.
        first = given[0] if given and self.is_in_forward else NOTHING
        call = (node, frozenset(each for each in first if isinstance(each, Object)))
        depth = sum(callee is node for callee, _ in self._running)
        if self._running.count(call) >= _DEEPEST_RECURSION or depth >= _DEEPEST_NESTING:
            return NOTHING
        formal = node.args
        positional = [*formal.posonlyargs, *formal.args]
        defaults = [None] * (len(positional) - len(formal.defaults)) + formal.defaults
        spread = elements_of(named.get("**", NOTHING))
        pairs = zip(
            [*positional, *formal.kwonlyargs], [*defaults, *formal.kw_defaults], strict=True
        )
        for index, (parameter, default) in enumerate(pairs):
            value = (
                given[index]
                if index < min(len(given), len(positional))
                else named.get(parameter.arg)
            )
            if value is None:
                value = spread | (self.value_of(default, function.scope) if default else NOTHING)
            scope.names[parameter.arg] = value
        if formal.vararg:
            scope.names[formal.vararg.arg] = sequence(given[len(positional) :])
        if formal.kwarg:
            rest = either(value for name, value in named.items() if name != "**")
            scope.names[formal.kwarg.arg] = one(Container(rest | spread, kind="dict"))
        self._running.append(call)
        if isinstance(node, ast.Lambda):
            scope.returned = self.value_of(node.body, scope)
        else:
            self.run(node.body, scope)
        self._running.pop()
        return scope.returned

    def _method(
        self, method: Method, given: list[Value], named: dict[str, Value], at: Position
    ) -> Value:
        owner, name = method.owner, method.name
        arguments = [*given, *named.values()]
        if owner is Plain.TENSOR:
            if name in allowed.WITHOUT_ARITHMETIC:
                return TENSOR
            return self.report(
                at, "torch", f"`.{name}()` computes with PyTorch, or reads a tensor's data"
            )
        if name in allowed.MODULE_METHODS:
            return one(owner)
        if isinstance(owner, Module | Container) and name in ("forward", "__call__"):
            return self._call_one(owner, given, named, at)
        if isinstance(owner, Container):
            return containers.call_method(owner, name, given, named)
        if name in ("parameters", "buffers"):
            return one(Container(TENSOR))
        if isinstance(owner, Object) and name in ("children", "named_children"):
            children = containers.modules_in(either(owner.members.values()))
            return containers.call_method(Container(children), name, [], {})
        if isinstance(owner, Object) and name in _REGISTERING and len(arguments) > 1:
            containers.set_attribute(one(owner), arguments[0], arguments[1])
        elif holds_tensor(either(arguments)) and name != "save_for_backward":
            return self.report(at, "module", f"`.{name}()` of a module computes with PyTorch")
        return HOST

    def _imported(
        self, name: str, given: list[Value], named: dict[str, Value], at: Position
    ) -> Value:
        has_tensor = holds_tensor(either([*given, *named.values()]))
        package, leaf = name.partition(".")[0], name.rpartition(".")[2]
        if name in allowed.HIDDEN_CODE:
            return self.report(at, "hidden", f"`{leaf}` hides what is run")
        if _makes_kernels(name):
            self.has_kernel = True
            if package == "triton":
                return one(Plain.KERNEL if given else Imported(name))
            return one(
                Plain.LAUNCHER if leaf == "compile" else Plain.FACTORY if given else Imported(name)
            )
        if name == "functools.partial" and given:
            return one(Bound(given[0], tuple(given[1:])))
        if name in ("builtins.dict", "collections.OrderedDict", "typing.OrderedDict"):
            return containers.make("dict", given, named)
        if package == "builtins":
            return self._builtin(leaf, given, has_tensor, at)
        if package == "torch":
            return self._torch(name, given, named, at)
        if name in ("triton.autotune", "triton.heuristics", "functools.wraps") and not _has_kernel(
            given
        ):
            return one(Imported("triton.autotune"))
        if package in ("triton", "copy", "typing"):
            return given[-1] if _has_kernel(given) or (given and package != "triton") else HOST
        if has_tensor:
            return self.report(at, "hidden", f"`{name}` is given a tensor, and cannot be followed")
        return HOST

    def _torch(self, name: str, given: list[Value], named: dict[str, Value], at: Position) -> Value:
        leaf = name.rpartition(".")[2]
        is_plain = name in (f"torch.{leaf}", f"torch.Tensor.{leaf}")
        if (is_plain and leaf in allowed.METADATA) or name.startswith(allowed.HOST_PREFIXES):
            return HOST
        if (is_plain and leaf in allowed.WITHOUT_ARITHMETIC) or leaf == "Parameter":
            return TENSOR
        if name.startswith("torch.nn.") and leaf in containers.OF_TORCH:
            return containers.make(leaf, given, named)
        if name.startswith("torch.nn.") and leaf[0].isupper():
            return one(modules.make_module(leaf, given, named))
        if name in ("torch.compile", "torch.jit.script") and given:
            return given[0]
        if name.startswith("torch.utils.cpp_extension."):
            return HOST
        return self.report(at, "torch", f"`{name}` computes with PyTorch")

    def _builtin(self, name: str, given: list[Value], has_tensor: bool, at: Position) -> Value:
        first = given[0] if given else NOTHING
        if name == "getattr" and len(given) > 1:
            names = literals_in(given[1])
            if names is None and first and all(isinstance(each, Module) for each in first):
                return TENSOR | either(one(Method(each, "forward")) for each in first)
            if names is None and first != HOST:
                return self.report(at, "hidden", "`getattr` with a computed name hides what is run")
            return either([*(self.attribute(first, str(n), at) for n in names or []), *given[2:]])
        if name == "setattr" and len(given) > 2:
            containers.set_attribute(first, given[1], given[2])
            return HOST
        if name in ("tuple", "list"):
            return containers.make("list", given, {})
        if name in ("set", "reversed", "iter"):
            return one(Container(elements_of(first)))
        if name in ("zip", "enumerate"):
            columns = [HOST, elements_of(first)] if name == "enumerate" else map(elements_of, given)
            return one(Container(sequence(list(columns))))
        if name == "map":
            return one(Container(self.call(first, [elements_of(v) for v in given[1:]], {}, at)))
        if name == "next":
            return elements_of(first)
        if has_tensor and name not in allowed.HARMLESS_BUILTINS:
            return self.report(
                at, "torch", f"`{name}` of a tensor computes with PyTorch, or reads its data"
            )
        return HOST


def _makes_kernels(name: str) -> bool:
    is_tilelang = name.startswith("tilelang.") and name.endswith((".jit", ".prim_func", ".compile"))
    return is_tilelang or name in allowed.KERNEL_DECORATORS


def _has_kernel(given: list[Value]) -> bool:
    return bool(given) and Plain.KERNEL in given[-1]
