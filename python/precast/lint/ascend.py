"""Checks Triton-Ascend's rules against the numbers that are written in a file."""

import ast
import math
import operator
from collections.abc import Callable, Iterator

from precast.lint.evaluation import Position, position_of

MOST_PROGRAMS = 65535
_ROW_BYTES = 32
# A load's type is not in the source, so each rule assumes the size that is likeliest to pass.
_LEAST_BYTES, _MOST_BYTES = 2, 4
_ARITHMETIC: dict[type, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_FUNCTIONS: dict[str, Callable[..., int]] = {
    "cdiv": lambda a, b: -(-a // b),
    "next_power_of_2": lambda n: 1 << (n - 1).bit_length(),
    "constexpr": int,
    "min": min,
    "max": max,
}
_Names = dict[str, ast.expr]
_Finding = tuple[Position, tuple[str, str]]


def _callee_name(node: ast.AST) -> str:
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def _assignments(nodes: Iterator[ast.AST]) -> _Names:
    """The value of each name that is assigned exactly once."""
    found: dict[str, list[ast.expr]] = {}
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            pairs = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = list(zip(target.elts, node.value.elts, strict=False))
            for name, value in pairs:
                found.setdefault(ast.unparse(name), []).append(value)
    return {name: values[0] for name, values in found.items() if len(values) == 1}


class _Scope:
    def __init__(self, names: _Names) -> None:
        self.names = names

    def resolved(self, node: ast.expr, depth: int = 16) -> ast.expr:
        name = ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute) else ""
        return self.resolved(self.names[name], depth - 1) if name in self.names and depth else node

    def number(self, node: ast.expr, depth: int = 16) -> int | None:
        node = self.resolved(node)
        if isinstance(node, ast.Constant):
            return node.value if isinstance(node.value, int) else None
        function, parts = None, []
        if isinstance(node, ast.BinOp):
            function, parts = _ARITHMETIC.get(type(node.op)), [node.left, node.right]
        elif isinstance(node, ast.Call):
            function, parts = _FUNCTIONS.get(_callee_name(node)), node.args
        values = [self.number(part, depth - 1) if depth else None for part in parts]
        try:
            return int(function(*values)) if function and None not in values else None
        except (ArithmeticError, TypeError):
            return None

    def shape(self, node: ast.expr, depth: int = 24) -> list[int]:
        """The shape of a block, with 1 for each size that is not known."""
        node = self.resolved(node)
        if depth == 0:
            return []
        if isinstance(node, ast.Call) and _callee_name(node) == "arange":
            ends = [self.number(each) for each in node.args[:2]]
            return [ends[1] - ends[0] if len(ends) == 2 and ends[0] is not None and ends[1] else 1]
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple):
            inner = iter(self.shape(node.value, depth - 1))
            return [
                next(inner, 1) if isinstance(item, ast.Slice) else 1 for item in node.slice.elts
            ]
        if (
            isinstance(node, ast.Call)
            and _callee_name(node) == "to"
            and isinstance(node.func, ast.Attribute)
        ):
            return self.shape(node.func.value, depth - 1)
        parts = [
            self.shape(part, depth - 1)
            for part in ([node.left, node.right] if isinstance(node, ast.BinOp) else [])
        ]
        rank = max(map(len, parts), default=0)
        return [
            max(sizes)
            for sizes in zip(*([1] * (rank - len(part)) + part for part in parts), strict=True)
        ]

    def source_text(self, node: ast.expr, depth: int = 4) -> str:
        """The node's source, followed by the source of each name's value."""
        inner = (
            self.names[n.id]
            for n in ast.walk(node)
            if isinstance(n, ast.Name) and n.id in self.names
        )
        return " ".join(
            [ast.unparse(node), *(self.source_text(each, depth - 1) for each in inner if depth)]
        )


def _grid_findings(
    grid: ast.expr, kernel: ast.FunctionDef, scope: _Scope
) -> Iterator[tuple[str, str]]:
    grid = scope.resolved(grid)
    grid = grid.body if isinstance(grid, ast.Lambda) else grid
    sizes = [scope.number(size) for size in getattr(grid, "elts", [])]
    if (count := math.prod(size or 1 for size in sizes)) > MOST_PROGRAMS:
        yield (
            "ascend-grid",
            f"this grid has at least {count} programs, and may have {MOST_PROGRAMS}",
        )
        return
    calls, source_text = {_callee_name(node) for node in ast.walk(kernel)}, scope.source_text(grid)
    right, wrong = ("num_aicore", "num_vectorcore")[:: 1 if "dot" in calls else -1]
    is_written_out = "num_programs" in calls and len(sizes) == 1 and (sizes[0] or 0) > 1
    if right not in source_text and (
        is_written_out or wrong in source_text or "multi_processor_count" in source_text
    ):
        having = "with" if "dot" in calls else "without"
        yield (
            "ascend-cores",
            f"a kernel {having} tl.dot takes its count of cores from the device's `{right}`",
        )


def _block_findings(
    kernel: ast.FunctionDef, scope: _Scope, buffer_bytes: int
) -> Iterator[_Finding]:
    by_loop: dict[ast.AST, int] = {}
    for owner in (node for node in ast.walk(kernel) if isinstance(node, ast.For | ast.FunctionDef)):
        direct = (n for s in owner.body if not isinstance(s, ast.For) for n in ast.walk(s))
        for node in (n for n in direct if isinstance(n, ast.Call) and n.args):
            if _callee_name(node) in ("zeros", "full"):
                sizes = [scope.number(size) or 1 for size in getattr(node.args[0], "elts", [])]
                by_loop[owner] = by_loop.get(owner, 0) + math.prod(sizes) * (
                    4 if "32" in ast.unparse(node) else _LEAST_BYTES
                )
            if _callee_name(node) not in ("load", "store"):
                continue
            shape = scope.shape(node.args[0])
            by_loop[owner] = by_loop.get(owner, 0) + math.prod(shape) * _LEAST_BYTES
            if shape and shape[-1] > 1 and shape[-1] * _MOST_BYTES % _ROW_BYTES:
                yield (
                    position_of(node),
                    (
                        "ascend-row",
                        f"a row of {shape[-1]} elements is no multiple of {_ROW_BYTES} bytes",
                    ),
                )
    if (needed := max(by_loop.values(), default=0)) > buffer_bytes:
        message = (
            f"its blocks take at least {needed} bytes, and the on-chip buffer has {buffer_bytes}"
        )
        yield (kernel.lineno, kernel.col_offset), ("ascend-buffer", message)


def findings_in(tree: ast.Module, buffer_bytes: int = 192 << 10) -> Iterator[_Finding]:
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    kernels = {
        f.name: f for f in functions if any("jit" in ast.unparse(d) for d in f.decorator_list)
    }
    shared = _assignments(iter(tree.body)) | {
        k: v for k, v in _assignments(ast.walk(tree)).items() if k.startswith("self.")
    }
    for caller in functions:
        scope = _Scope(shared | _assignments(ast.walk(caller)))
        for launch in ast.walk(caller):
            if not (isinstance(launch, ast.Call) and isinstance(launch.func, ast.Subscript)):
                continue
            if (kernel := kernels.get(ast.unparse(launch.func.value))) is None:
                continue
            for finding in _grid_findings(launch.func.slice, kernel, scope):
                yield position_of(launch), finding
            parameters = [each.arg for each in kernel.args.args]
            given = dict(zip(parameters[::-1], kernel.args.defaults[::-1], strict=False))
            given |= dict(zip(parameters, launch.args, strict=False)) | {
                k.arg or "": k.value for k in launch.keywords
            }
            known: _Names = {
                name: ast.Constant(scope.number(value)) for name, value in given.items()
            }
            yield from _block_findings(
                kernel, _Scope(shared | known | _assignments(ast.walk(kernel))), buffer_bytes
            )
