"""Follows statements and expressions on every path, taken or not."""

import ast
from abc import ABC, abstractmethod

from precast.lint import containers
from precast.lint.modules import is_tensor_name
from precast.lint.values import (
    HOST,
    NOTHING,
    TENSOR,
    Container,
    Function,
    Imported,
    Literal,
    Object,
    Plain,
    Scope,
    Value,
    either,
    elements_of,
    holds_tensor,
    one,
    sequence,
    spread,
    with_bases,
)

Position = tuple[int, int]  # a line, and a column in bytes
_LOOPS = (ast.For, ast.While)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)


def position_of(node: ast.expr) -> Position:
    """For an attribute, the position of its name. This helps in a long chain of method calls."""
    if isinstance(node, ast.Attribute):
        return node.end_lineno or 1, (node.end_col_offset or 0) - len(node.attr.encode())
    return node.lineno, node.col_offset


class Evaluator(ABC):
    def __init__(self, source: str) -> None:
        self._lines = source.encode().splitlines()
        self.findings: dict[Position, tuple[str, str]] = {}
        self.is_in_forward = False  # code that runs before the forward may use PyTorch
        self.starred: list[str] = []

    @abstractmethod
    def call(
        self, callee: Value, given: list[Value], named: dict[str, Value], at: Position
    ) -> Value: ...

    @abstractmethod
    def attribute(self, owner: Value, name: str, at: Position) -> Value: ...

    @abstractmethod
    def unbound_name(self, name: str) -> Value: ...

    @abstractmethod
    def decorate(self, decorator: Value, decorated: Value, at: Position) -> Value: ...

    def report(self, at: Position, rule: str, message: str) -> Value:
        if self.is_in_forward:
            self.findings.setdefault(at, (rule, message))
        return TENSOR

    def run(self, statements: list[ast.stmt], scope: Scope) -> None:
        for statement in statements:
            self._statement(statement, scope)

    def _run_branches(self, branches: list[list[ast.stmt]], scope: Scope) -> None:
        before, endings = scope.names, []
        for branch in branches:
            scope.names = dict(before)
            self.run(branch, scope)
            if not (branch and isinstance(branch[-1], ast.Return | ast.Raise)):
                endings.append(scope.names)
        names = {name for ending in endings for name in ending}
        scope.names = before | {n: either(e.get(n, NOTHING) for e in endings) for n in names}

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            self._import(node, scope)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            self._define(node, scope)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            value = self.value_of(node.value, scope)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self.assign(target, value, scope)
        elif isinstance(node, ast.AugAssign):
            self.assign(node.target, self._operate([node.target, node.value], scope), scope)
        elif isinstance(node, ast.Delete):
            for target in node.targets:
                if isinstance(target, ast.Subscript | ast.Attribute):
                    for owner in self._containers_in(target.value, scope):
                        owner.items = None
        elif isinstance(node, ast.Return) and node.value:
            scope.returned |= self.value_of(node.value, scope)
        elif isinstance(node, ast.If):
            self._test(node.test, scope)
            self._run_branches([node.body, node.orelse], scope)
        elif isinstance(node, _LOOPS):
            for _ in range(3):  # so that what one iteration assigns reaches the next
                if isinstance(node, ast.For):
                    self.assign(node.target, elements_of(self.value_of(node.iter, scope)), scope)
                else:
                    self._test(node.test, scope)
                self._run_branches([node.body, node.orelse], scope)
        else:
            self._parts(node, scope)

    def _parts(self, node: ast.AST, scope: Scope) -> None:
        """Follows the parts of `with`, `try`, `match`, `assert` and any other node."""
        for _, part in ast.iter_fields(node):
            parts = part if isinstance(part, list) else [part]
            if parts and isinstance(parts[0], ast.stmt):
                self._run_branches([parts] if isinstance(node, ast.With) else [parts, []], scope)
                continue
            for child in parts:
                if isinstance(child, ast.expr):
                    self.value_of(child, scope)
                elif isinstance(child, ast.AST):
                    self._parts(child, scope)

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                scope.names[alias.asname or name] = one(Imported(name))
            elif alias.name == "*":
                self.starred.append(node.module or "")
            else:
                whole = Imported(f"{node.module}.{alias.name}")
                scope.names[alias.asname or alias.name] = one(whole)

    def _define(self, node: ast.FunctionDef | ast.ClassDef, scope: Scope) -> None:
        value = one(Function(node, scope)) if isinstance(node, ast.FunctionDef) else NOTHING
        if isinstance(node, ast.ClassDef):
            body = Scope(scope)
            self.run(node.body, body)
            bases = either(self.value_of(base, scope) for base in node.bases)
            members, body.names = (
                body.names,
                {"super": bases},
            )  # methods do not see the class's names
            value = one(Object(bases, members, is_class=True))
        for decorator in reversed(node.decorator_list):
            value = self.decorate(self.value_of(decorator, scope), value, position_of(decorator))
        scope.names[node.name] = value

    def assign(self, target: ast.expr, value: Value, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope.names[target.id] = value
        elif isinstance(target, ast.Starred):
            self.assign(target.value, one(Container(value)), scope)
        elif isinstance(target, ast.Tuple | ast.List):
            for index, part in enumerate(target.elts):
                self.assign(part, containers.item_of(value, index, len(target.elts)), scope)
        elif isinstance(target, ast.Attribute):
            owners = self.value_of(target.value, scope)
            containers.set_attribute(owners, one(Literal(target.attr)), value)
        elif isinstance(target, ast.Subscript):
            self._subscript(target, scope)
            added = elements_of(value) if isinstance(target.slice, ast.Slice) else value
            for owner in self._containers_in(target.value, scope):
                is_by_key = owner.kind in containers.MAPPINGS
                key = self.value_of(target.slice, scope) if is_by_key else HOST
                containers.store(owner, key, added)

    def _containers_in(self, node: ast.expr, scope: Scope) -> list[Container]:
        return [t for t in with_bases(self.value_of(node, scope)) if isinstance(t, Container)]

    def _test(self, node: ast.expr, scope: Scope, is_whole: bool = True) -> Value:
        """Follows a condition. A name inside `and` or `or` often tests for None, so it passes."""
        if isinstance(node, ast.BoolOp):
            return either(self._test(part, scope, is_whole=False) for part in node.values)
        count = len(self.findings)
        value = self.value_of(node, scope)
        is_weight = isinstance(node, ast.Attribute) and is_tensor_name(node.attr)
        is_named = is_weight or (is_whole and isinstance(node, ast.Name | ast.Subscript))
        # If the value may also be None or a number, the branch only tests which of them it is.
        if value == TENSOR and len(self.findings) == count and is_named:
            self.report(
                position_of(node), "host-read", "a branch reads a tensor's data on the host"
            )
        return value

    def _operator_after(self, node: ast.expr) -> Position:
        start = node.end_col_offset or 0
        for line in range(node.end_lineno or 1, len(self._lines) + 1):
            text = self._lines[line - 1]
            rest = text[start:].lstrip(b" \t)\\")
            if rest and not rest.startswith(b"#"):
                return line, len(text) - len(rest)
            start = 0
        return position_of(node)

    def _operate(self, operands: list[ast.expr], scope: Scope) -> Value:
        values = either(self.value_of(operand, scope) for operand in operands)
        if Plain.TENSOR in values:
            at = (
                self._operator_after(operands[0]) if len(operands) > 1 else position_of(operands[0])
            )
            return self.report(at, "operator", "an operator on a tensor computes with PyTorch")
        return containers.joined(values) or HOST

    def _subscript(self, node: ast.Subscript, scope: Scope) -> Value:
        owner, index = self.value_of(node.value, scope), self.value_of(node.slice, scope)
        if Plain.KERNEL in owner:
            self.call(
                frozenset(t for t in index if isinstance(t, Function)),
                [HOST],
                {},
                position_of(node),
            )
            return one(Plain.LAUNCHER)
        if Plain.TENSOR in owner and holds_tensor(index):
            return self.report(
                position_of(node), "operator", "indexing by a tensor computes with PyTorch"
            )
        if isinstance(node.slice, ast.Slice):
            return containers.sliced(owner, _constant_slice(node.slice))
        return containers.subscript(owner, index)

    def _call(self, node: ast.Call, scope: Scope) -> Value:
        if isinstance(node.func, ast.Name) and node.func.id == "super":
            bases = scope.find("super") or NOTHING
            instances = [t for t in scope.find("self") or () if isinstance(t, Object)]
            return either(one(Object(bases, {"super": one(t)}, False)) for t in instances) or HOST
        callee = self.value_of(node.func, scope)
        named = {k.arg or "**": self.value_of(k.value, scope) for k in node.keywords}
        return self.call(callee, self._unpacked(node.args, scope), named, position_of(node.func))

    def _unpacked(self, nodes: list[ast.expr], scope: Scope) -> list[Value]:
        values = []
        for node in nodes:
            value = self.value_of(node.value if isinstance(node, ast.Starred) else node, scope)
            if not isinstance(node, ast.Starred):
                values.append(value)
            else:
                known = containers.known_items(value)
                values += spread(elements_of(value)) if known is None else known
        return values

    def _dict(self, node: ast.Dict, scope: Scope) -> Value:
        sources = []
        for key, item in zip(node.keys, node.values, strict=True):
            value = self.value_of(item, scope)
            sources.append(
                sequence([sequence([self.value_of(key, scope), value])]) if key else value
            )
        return containers.make("dict", sources, {})

    def value_of(self, node: ast.expr, scope: Scope) -> Value:
        match node:
            case ast.Constant():
                return one(Literal(node.value))
            case ast.Name():
                found = scope.find(node.id)
                return self.unbound_name(node.id) if found is None else found
            case ast.Attribute():
                return self.attribute(
                    self.value_of(node.value, scope), node.attr, position_of(node)
                )
            case ast.Call():
                return self._call(node, scope)
            case ast.Subscript():
                return self._subscript(node, scope)
            case ast.BinOp():
                return self._operate([node.left, node.right], scope)
            case ast.UnaryOp(op=ast.Not()):
                return self._test(node.operand, scope) and HOST
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() as number)):
                return one(Literal(-number))
            case ast.UnaryOp():
                return self._operate([node.operand], scope)
            case ast.Compare(ops=ops) if not all(isinstance(op, ast.Is | ast.IsNot) for op in ops):
                return self._operate([node.left, *node.comparators], scope)
            case ast.BoolOp():
                return either(self.value_of(part, scope) for part in node.values)
            case ast.IfExp():
                self._test(node.test, scope)
                return self.value_of(node.body, scope) | self.value_of(node.orelse, scope)
            case ast.NamedExpr():
                self.assign(node.target, self.value_of(node.value, scope), scope)
                return scope.names[node.target.id]
            case ast.Lambda():
                return one(Function(node, scope))
            case ast.Tuple() | ast.List() | ast.Set():
                items = self._unpacked(node.elts, scope)
                is_open = any(isinstance(item, ast.Starred) for item in node.elts)
                return one(Container(either(items), None if is_open else items))
            case ast.Dict():
                return self._dict(node, scope)
            case ast.Yield(value=ast.expr() as item):
                scope.returned |= sequence(spread(self.value_of(item, scope)))
                return HOST
        if isinstance(node, _COMPREHENSIONS):
            inner = Scope(scope)
            for loop in node.generators:
                self.assign(loop.target, elements_of(self.value_of(loop.iter, inner)), inner)
                for condition in loop.ifs:
                    self._test(condition, inner)
            element = node.value if isinstance(node, ast.DictComp) else node.elt
            kind = "dict" if isinstance(node, ast.DictComp) else "list"
            return one(Container(self.value_of(element, inner), kind=kind))
        self._parts(node, scope)
        return HOST


def _constant_slice(node: ast.Slice) -> slice | None:
    try:
        ends = [part and ast.literal_eval(part) for part in (node.lower, node.upper, node.step)]
    except (ValueError, TypeError):
        return None
    is_valid = all(end is None or type(end) is int for end in ends) and ends[2] != 0
    return slice(*ends) if is_valid else None
