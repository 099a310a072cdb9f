"""Rewrites a kernel's source, so that `language.py` decides where Triton differs from Python."""

import ast
from types import CodeType

from triton.runtime.jit import JITFunction

from precast.languages.triton.kernels import definition_of

LANGUAGE = "_precast_language"


def _helper(name: str, at: ast.AST, *arguments: ast.expr) -> ast.Call:
    function = ast.Attribute(ast.Name(LANGUAGE, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), []), at)


def _deferred(value: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), value)


class _Rewriter(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list, node.returns, node.args.defaults = [], None, []
        for parameter in node.args.args:
            parameter.annotation = None
        node.body = [self.visit(statement) for statement in node.body]
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        node.value = _helper("assigned", node, node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        assignment = ast.copy_location(
            ast.Assign([node.target], node.value or ast.Constant(0)), node
        )
        if ast.unparse(node.annotation).endswith("constexpr"):
            return self.generic_visit(assignment)
        return self.visit_Assign(assignment)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        before = ast.parse(ast.unparse(node.target), mode="eval").body
        for part in ast.walk(before):
            ast.copy_location(part, node)
        value = ast.copy_location(ast.BinOp(before, node.op, node.value), node)
        return self.visit_Assign(ast.copy_location(ast.Assign([node.target], value), node))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        call = _helper("call", node, node.func, *node.args)
        call.keywords = node.keywords
        return call

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            return node
        return _helper("attribute", node, node.value, ast.Constant(node.attr))

    def visit_List(self, node: ast.List) -> ast.AST:
        return self.generic_visit(ast.copy_location(ast.Tuple(node.elts, node.ctx), node))

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        self.generic_visit(node)
        return _helper("plain", node, node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        is_or = ast.Constant(isinstance(node.op, ast.Or))
        return _helper("logical", node, is_or, *map(_deferred, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _helper("negated", node, node.operand) if isinstance(node.op, ast.Not) else node


def rewritten(function: JITFunction) -> CodeType:
    """Code that defines the function, with the lines of its own file."""
    path, line, _ = definition_of(function)
    tree = ast.increment_lineno(ast.parse(function.src), line - 1)
    return compile(ast.fix_missing_locations(_Rewriter().visit(tree)), path, "exec")
