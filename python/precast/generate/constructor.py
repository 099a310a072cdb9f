"""Makes the source of `ModelNew` without its `forward`, from the source of the task's `Model`."""

import ast
import inspect
from collections.abc import Sequence

from precast.base.failures import Failure

_Definition = ast.FunctionDef | ast.ClassDef


def _used_in(node: ast.AST) -> set[str]:
    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    return names | {each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)}


def _defined_by(node: ast.stmt) -> set[str]:
    if isinstance(node, _Definition):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    return {
        e.id for e in ast.walk(node) if isinstance(e, ast.Name) and isinstance(e.ctx, ast.Store)
    }


def _needed(body: list[ast.stmt], wanted: set[str]) -> list[ast.stmt]:
    """The statements that define those names, and every name that they need."""
    while True:
        kept = [node for node in body if _defined_by(node) & wanted]
        used = wanted.union(*map(_used_in, kept))
        if used == wanted:
            return kept
        wanted = used


def _keep_construction(definition: ast.ClassDef) -> None:
    fields = {
        name
        for node in definition.body
        if not isinstance(node, _Definition)
        for name in _defined_by(node)
    }
    definition.body = _needed(definition.body, {"__init__", *fields}) or [ast.Pass()]


def _checks(model_class: type, arguments: Sequence[object]) -> list[ast.stmt]:
    bound = inspect.signature(model_class).bind(*arguments)
    bound.apply_defaults()
    lines = []
    for name, value in bound.arguments.items():
        try:
            ast.literal_eval(repr(value))
        except (ValueError, SyntaxError):
            continue
        lines.append(f"assert {name} == {value!r}, 'the kernels are generated for this value'")
    return ast.parse("\n".join(lines)).body


def source_of_constructor(
    text: str, model_class: type, arguments: Sequence[object]
) -> tuple[list[str], str]:
    """Returns the import statements, and the rest of the source."""
    tree = ast.parse(text)
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    model = next((node for node in reversed(classes) if node.name == "Model"), None)
    if model is None:
        raise Failure("task", "the task does not define `Model` with a class statement of its own")
    for definition in classes:
        _keep_construction(definition)
    init = next(
        (n for n in model.body if isinstance(n, ast.FunctionDef) and n.name == "__init__"), None
    )
    if init is None:
        passed_on = (
            "def __init__(self, *arguments, **keywords):\n super().__init__(*arguments, **keywords)"
        )
        source = passed_on if arguments else "def __init__(self):\n super().__init__()"
        [made] = ast.parse(source).body
        assert isinstance(made, ast.FunctionDef)
        init = made
        model.body = [*(node for node in model.body if not isinstance(node, ast.Pass)), init]
    else:
        has_docstring = ast.get_docstring(init) is not None
        init.body[:has_docstring] = _checks(model_class, arguments)
    init.body.insert(0, ast.parse("torch.manual_seed(0)").body[0])
    kept = _needed(tree.body, {"Model"})
    kept.append(kept.pop(kept.index(model)))
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == "Model":
            node.id = "ModelNew"
    model.name = "ModelNew"
    imports = [node for node in kept if isinstance(node, ast.Import | ast.ImportFrom)]
    rest = [ast.unparse(node) for node in kept if node not in imports]
    return list(map(ast.unparse, imports)), "\n\n\n".join(rest)
