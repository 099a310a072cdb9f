"""The lint job. It follows the construction of `ModelNew`, and then its forward."""

import ast
import importlib.util
from pathlib import Path

from precast.lint import ascend
from precast.lint.calls import CallFollower, find_member, torch_bases
from precast.lint.evaluation import Position
from precast.lint.values import HOST, TENSOR, Container, Function, Object, Scope, Value, one
from precast.messages.common import Place
from precast.messages.lint import Finding, Report, Request

_NUMBER_TYPES = {"int", "float", "bool", "str"}


def _input(parameter: ast.arg, default: ast.expr | None) -> Value:
    """A tensor, unless its annotation or its default says otherwise."""
    names = {n.id for n in ast.walk(parameter) if isinstance(n, ast.Name)} - {"Optional"}
    is_number = isinstance(default, ast.UnaryOp) or getattr(default, "value", None) is not None
    if (names and names <= _NUMBER_TYPES) or (is_number and not names):
        return HOST
    return one(Container(TENSOR)) if names & {"list", "List", "tuple", "Tuple"} else TENSOR


def _inputs_of(forward: ast.arguments) -> tuple[list[Value], dict[str, Value]]:
    positional = [*forward.posonlyargs, *forward.args]
    defaults = [None] * (len(positional) - len(forward.defaults)) + forward.defaults
    given = list(map(_input, positional, defaults))[1:] + [TENSOR] * (8 if forward.vararg else 0)
    pairs = zip(forward.kwonlyargs, forward.kw_defaults, strict=True)
    return given, {parameter.arg: _input(parameter, default) for parameter, default in pairs}


def _findings_in(source: str, is_for_ascend: bool) -> dict[Position, tuple[str, str]]:
    tree = ast.parse(source)
    follower, module = CallFollower(source), Scope()
    follower.run(tree.body, module)
    classes = [t for t in module.names.get("ModelNew", ()) if isinstance(t, Object) and t.is_class]
    if not classes:
        return {(1, 0): ("model", "there is no class `ModelNew`")}
    for model in classes:
        forwards = [t.node for t in find_member(model, "forward") or () if isinstance(t, Function)]
        if forwards:
            forward = _definition_of(forwards[0], tree)
            at, inputs = (forward.lineno, forward.col_offset), _inputs_of(forward.args)
        elif any(name.endswith(".Sequential") for name in torch_bases(model)):
            lines = [node.lineno for node in _written_models(tree)]
            at, inputs = (max(lines, default=1), 0), ([TENSOR], {})
        else:
            return {(1, 0): ("model", "`ModelNew` has no `forward`")}
        follower.is_in_forward = False
        instance = follower.call(one(model), [], {"**": HOST}, at)
        follower.is_in_forward = True
        for _ in range(2):  # one call may store a value that the next one uses
            follower.call(instance, *inputs, at)
    if not follower.has_launch and not (forwards and _returns_only_views(forward)):
        lack = "`forward` launches no kernel" if follower.has_kernel else "the file has no kernel"
        follower.findings[at] = ("no-launch", lack)
    return (dict(ascend.findings_in(tree)) if is_for_ascend else {}) | follower.findings


def _returns_only_views(forward: ast.FunctionDef | ast.Lambda) -> bool:
    """Whether each result is made by `as_strided`, as `precast generate` writes a view."""

    def is_view(value: ast.expr | None) -> bool:
        if isinstance(value, ast.Tuple):
            return all(map(is_view, value.elts))
        return isinstance(value, ast.Call) and getattr(value.func, "attr", "") == "as_strided"

    returns = [node for node in ast.walk(forward) if isinstance(node, ast.Return)]
    return bool(returns) and all(is_view(node.value) for node in returns)


def _written_models(tree: ast.Module) -> list[ast.ClassDef]:
    return [n for n in ast.walk(tree) if isinstance(n, ast.ClassDef) and n.name == "ModelNew"]


def _definition_of(
    found: ast.FunctionDef | ast.Lambda, tree: ast.Module
) -> ast.FunctionDef | ast.Lambda:
    """A decorator of the file's own may have put a wrapper in its place."""
    models = _written_models(tree)
    written = [n for model in models for n in model.body if isinstance(n, ast.FunctionDef)]
    return next((node for node in reversed(written) if node.name == "forward"), found)


def _listed_findings(path: str, is_for_ascend: bool) -> list[Finding]:
    try:
        findings = _findings_in(
            importlib.util.decode_source(Path(path).read_bytes()), is_for_ascend
        )
    except SyntaxError as error:
        if error.lineno is None:
            return [Finding("unreadable", f"{path} cannot be read: {error.msg}")]
        at = (error.lineno, max((error.offset or 1) - 1, 0))
        findings = {at: ("syntax", f"it does not parse: {error.msg}")}
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        return [Finding("unreadable", f"{path} cannot be read: {error}")]
    return [
        Finding(rule, message, Place(path, line, column))
        for (line, column), (rule, message) in sorted(findings.items())
    ]


def lint_files(request: Request) -> Report:
    return Report([_listed_findings(path, request.is_for_ascend) for path in request.files])
