"""The interpreter cannot run Gluon. For a Gluon kernel of the library, it runs a Triton one."""

import ast
import functools
import runpy
from pathlib import Path

from triton.runtime.jit import JITFunction

from precast.interpreter.limits import needs_gpu

_LIBRARY = Path(__file__).parents[3] / "kernels/hopper_attention.py"


@functools.cache
def _library() -> dict[str, JITFunction]:
    found = runpy.run_path(str(_LIBRARY), run_name="precast_kernels")
    return {name: each for name, each in found.items() if isinstance(each, JITFunction)}


def _only_forwards(function: JITFunction) -> bool:
    match function.parse().body[0].body:
        case [ast.Expr(ast.Call(ast.Name(), arguments, keywords))]:
            values = [*arguments, *(keyword.value for keyword in keywords)]
            return all(isinstance(each, ast.Name | ast.Constant) for each in values)
    return False


def interpretable(function: JITFunction) -> JITFunction:
    """A kernel that has been edited is no longer the library's, and needs a GPU."""
    if not function.is_gluon() or _only_forwards(function):
        return function
    name, scope = f"{function.__name__}_in_triton", function.__globals__
    others = {key: each for key, each in _library().items() if key != name}
    if name not in _library() or any(
        getattr(scope.get(key), "src", None) != each.src for key, each in others.items()
    ):
        needs_gpu("a Gluon kernel")
    return _library()[name]
