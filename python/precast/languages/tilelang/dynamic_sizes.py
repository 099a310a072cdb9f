"""Finds the arguments that a factory replaces before it reads them, as in `M = T.dynamic("M")`."""

import ast
import functools
import inspect
import textwrap
from collections.abc import Callable

# What a replaced argument is given, so that every call makes the same program.
PLACEHOLDER = 1


def _makes_dynamic_sizes(value: ast.expr) -> bool:
    if isinstance(value, ast.Tuple):
        return all(map(_makes_dynamic_sizes, value.elts))
    called = ast.unparse(value.func) if isinstance(value, ast.Call) else ""
    return called.rpartition(".")[2] in ("dynamic", "symbolic")


def _is_replaced(name: str, body: list[ast.stmt]) -> bool:
    for statement in body:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        if uses := [node for node in names if node.id in (name, "locals", "vars")]:
            return (
                isinstance(statement, ast.Assign)
                and _makes_dynamic_sizes(statement.value)
                and all(isinstance(node.ctx, ast.Store) for node in uses)
            )
    return False


def replaced_arguments(factory: Callable[..., object]) -> frozenset[str]:
    """Empty if its source cannot be read, or if a decorator could see the arguments first."""
    is_plain = inspect.isfunction(factory) and not hasattr(factory, "__wrapped__")
    return _read_source(factory) if is_plain else frozenset()


@functools.cache
def _read_source(factory: Callable[..., object]) -> frozenset[str]:
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(factory))).body[0]
    except (OSError, SyntaxError):
        return frozenset()
    if not isinstance(definition, ast.FunctionDef):
        return frozenset()
    names = inspect.signature(factory).parameters
    return frozenset(name for name in names if _is_replaced(name, definition.body))
