"""What calling or looking into each kind of thing does."""

import ast
import builtins
from dataclasses import replace

from precast.lint import allowed
from precast.lint.evaluation import Evaluator, Place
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
    Object,
    Plain,
    Scope,
    Thing,
    Value,
    either,
    elements_of,
    holds_tensor,
    literals_in,
    one,
    sequence,
)

_DEEPEST_RECURSION = 2
_COLLECTIONS = ("tuple", "list", "set", "reversed", "iter", "dict")
_MODULE_COLLECTIONS = ("ModuleList", "ModuleDict", "ParameterList", "ParameterDict", "Sequential")


def find_member(owner: Thing, name: str) -> Value | None:
    if not isinstance(owner, Object):
        return None
    if name in owner.members:
        return owner.members[name]
    found = [member for base in owner.bases if (member := find_member(base, name)) is not None]
    return either(found) if found else None


class Follower(Evaluator):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.has_kernel = self.has_launch = False
        self._running: list[ast.AST] = []

    def unbound_name(self, name: str) -> Value:
        modules = ["builtins"] if hasattr(builtins, name) else self.starred
        return frozenset(Imported(f"{module}.{name}") for module in modules) or HOST

    def decorate(self, decorator: Value, subject: Value, at: Place) -> Value:
        names = {thing.name for thing in decorator if isinstance(thing, Imported)}
        for kind in ("staticmethod", "classmethod", "property"):
            if f"builtins.{kind}" in names:
                return frozenset(replace(t, kind=kind) for t in subject if isinstance(t, Function))
        is_followed = any(isinstance(thing, Function | Object) for thing in decorator)
        if is_followed or any(map(_makes_kernels, names)):
            return self.call(decorator, [subject], {}, at)
        return subject

    def attribute(self, owner: Value, name: str, at: Place) -> Value:
        return either(self._attribute(thing, name, at) for thing in owner)

    def _attribute(self, owner: Thing, name: str, at: Place) -> Value:
        if isinstance(owner, Imported):
            return one(Imported(f"{owner.name}.{name}"))
        if isinstance(owner, Object):
            return self._member(owner, name, at)
        if owner is Plain.TENSOR and name in allowed.METADATA:
            return HOST
        if owner is Plain.TENSOR and name in allowed.VIEWING_ATTRIBUTES:
            return TENSOR
        if owner is Plain.MODULE and name.startswith(tuple(allowed.MODULE_TENSORS)):
            return TENSOR
        if owner is Plain.KERNEL:
            return one(Plain.LAUNCHER) if name == "run" else HOST
        is_open = owner in (Plain.TENSOR, Plain.MODULE) or isinstance(owner, Container)
        return one(Method(owner, name)) if is_open else HOST

    def _member(self, owner: Object, name: str, at: Place) -> Value:
        found = find_member(owner, name)
        if found is None and name == "apply" and owner.is_class:  # of an autograd.Function
            forward = find_member(owner, "forward") or NOTHING
            has_context = find_member(owner, "setup_context") is None
            return one(Bound(forward, (one(Object(NOTHING, {}, False)),) * has_context))
        instance = owner.members.get("super", one(owner))
        if found is None:
            return either(one(Method(thing, name)) for thing in instance)

        def bound(thing: Thing) -> Value:
            is_its_own = name in owner.members and not owner.is_class
            if not isinstance(thing, Function) or is_its_own or thing.kind == "staticmethod":
                return one(thing)
            if owner.is_class and thing.kind != "classmethod":
                return one(thing)
            method = one(Bound(one(thing), (instance,)))
            return self.call(method, [], {}, at) if thing.kind == "property" else method

        return either(map(bound, found))

    def call(self, callee: Value, given: list[Value], named: dict[str, Value], at: Place) -> Value:
        return either(self._call_one(thing, given, named, at) for thing in callee)

    def _call_one(
        self, callee: Thing, given: list[Value], named: dict[str, Value], at: Place
    ) -> Value:
        has_tensor = holds_tensor(either([*given, *named.values()]))
        if isinstance(callee, Function):
            return self._enter(callee, given, named)
        if isinstance(callee, Bound):
            return self.call(callee.callee, [*callee.arguments, *given], named, at)
        if isinstance(callee, Object) and callee.is_class:
            instance = Object(one(callee), {}, is_class=False)
            self.call(self._member(instance, "__init__", at), given, named, at)
            return one(instance)
        if isinstance(callee, Object):
            name = "__call__" if find_member(callee, "__call__") else "forward"
            return self.call(self._member(callee, name, at), given, named, at)
        if isinstance(callee, Method):
            return self._method(callee, given, has_tensor, at)
        if isinstance(callee, Imported):
            return self._imported(callee.name, given, has_tensor, at)
        if callee is Plain.FACTORY and not has_tensor:
            return one(Plain.LAUNCHER)
        if callee in (Plain.LAUNCHER, Plain.FACTORY):
            self.has_launch |= self.is_watching
            return TENSOR
        if callee is Plain.MODULE or isinstance(callee, Container):
            return self.report(at, "module", "calling an nn.Module computes with PyTorch")
        if has_tensor and callee is Plain.HOST:
            return self.report(
                at, "hidden", "a tensor is given to something that cannot be followed"
            )
        return NOTHING if isinstance(callee, Literal) else HOST

    def _enter(self, function: Function, given: list[Value], named: dict[str, Value]) -> Value:
        node, scope = function.node, Scope(function.scope)
        if self._running.count(node) >= _DEEPEST_RECURSION:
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
            scope.names[formal.kwarg.arg] = one(Container(rest | spread))
        self._running.append(node)
        if isinstance(node, ast.Lambda):
            scope.returned = self.value_of(node.body, scope)
        else:
            self.run(node.body, scope)
        self._running.pop()
        return scope.returned

    def _method(self, method: Method, given: list[Value], has_tensor: bool, at: Place) -> Value:
        owner, name = method.owner, method.name
        if owner is Plain.TENSOR:
            if name in allowed.WITHOUT_ARITHMETIC:
                return TENSOR
            return self.report(
                at, "torch", f"`.{name}()` computes with PyTorch, or reads a tensor's data"
            )
        if name in allowed.MODULE_METHODS:
            return one(owner)
        if isinstance(owner, Container):
            if name in ("append", "add", "insert", "setdefault", "extend", "update") and given:
                added = elements_of(given[-1]) if name in ("extend", "update") else given[-1]
                owner.anything, owner.items = owner.anything | added, None
            if name == "items":
                return one(Container(sequence([HOST, owner.anything])))
            return one(owner) if name in ("values", "copy") else owner.anything | either(given[1:])
        if name in ("parameters", "buffers"):
            return one(Container(TENSOR))
        if isinstance(owner, Object) and name in (
            "register_buffer",
            "register_parameter",
            "add_module",
        ):
            self._set_member(one(owner), given)
        elif has_tensor and name != "save_for_backward":
            return self.report(at, "module", f"`.{name}()` of a module computes with PyTorch")
        return HOST

    @staticmethod
    def _set_member(owners: Value, given: list[Value]) -> None:
        for owner in owners:
            if isinstance(owner, Object) and len(given) > 1:
                owner.members.update({str(name): given[1] for name in literals_in(given[0]) or []})

    def _imported(self, name: str, given: list[Value], has_tensor: bool, at: Place) -> Value:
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
        if package == "builtins":
            return self._builtin(leaf, given, has_tensor, at)
        if package == "torch":
            return self._torch(name, leaf, given, at)
        if name in ("triton.autotune", "triton.heuristics", "functools.wraps") and not _has_kernel(
            given
        ):
            return one(Imported("triton.autotune"))
        if package in ("triton", "copy", "typing"):
            return given[-1] if _has_kernel(given) or (given and package != "triton") else HOST
        if has_tensor:
            return self.report(at, "hidden", f"`{name}` is given a tensor, and cannot be followed")
        return HOST

    def _torch(self, name: str, leaf: str, given: list[Value], at: Place) -> Value:
        is_plain = name in (f"torch.{leaf}", f"torch.Tensor.{leaf}")
        if (is_plain and leaf in allowed.METADATA) or name.startswith(allowed.HOST_PREFIXES):
            return HOST
        if (is_plain and leaf in allowed.WITHOUT_ARITHMETIC) or leaf == "Parameter":
            return TENSOR
        if name.startswith("torch.nn.") and leaf in _MODULE_COLLECTIONS:
            return one(
                Container(either(elements_of(v) if leaf != "Sequential" else v for v in given))
            )
        if name.startswith("torch.nn.") and leaf[0].isupper():
            return one(Plain.MODULE)
        if name in ("torch.compile", "torch.jit.script") and given:
            return given[0]
        if name.startswith("torch.utils.cpp_extension."):
            return HOST
        return self.report(at, "torch", f"`{name}` computes with PyTorch")

    def _builtin(self, name: str, given: list[Value], has_tensor: bool, at: Place) -> Value:
        first = given[0] if given else NOTHING
        if name == "getattr" and len(given) > 1:
            names = literals_in(given[1])
            if names is None and first != HOST:
                return self.report(at, "hidden", "`getattr` with a computed name hides what is run")
            return either([*(self.attribute(first, str(n), at) for n in names or []), *given[2:]])
        if name == "setattr":
            self._set_member(first, given[1:])
            return HOST
        if name in _COLLECTIONS:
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
