"""Redirects the calls of a Python function, through whatever name or table they are made.

Replacing the name in its module would miss the references that already exist. So the function
object stays, and gets new code.
"""

from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType

from precast.base.user_values import UserValue


def _forwarding_code(original: CodeType) -> CodeType:
    """New code for a function must have as many free variables as its old code."""
    free = "".join(f"v{index}, " for index in range(len(original.co_freevars)))
    scope: dict[str, UserValue] = {}
    exec(
        f"def outer({free}):\n"
        "    def watched(*arguments, precast_hook, **keywords):\n"
        "        return precast_hook(*arguments, **keywords)\n"
        f"        ({free})\n"
        "    return watched",
        scope,
    )
    code: CodeType = scope["outer"](*original.co_freevars).__code__
    return code.replace(co_filename="<precast record>")


def redirect(function: FunctionType, hook: Callable[..., object]) -> None:
    """From now on, `function(...)` calls `hook(original, ...)`."""
    original = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
    )
    original.__kwdefaults__ = function.__kwdefaults__
    original.__annotations__ = function.__annotations__
    # By this attribute, `inspect` still finds the signature and the source.
    vars(function).setdefault("__wrapped__", original)
    function.__kwdefaults__ = {"precast_hook": partial(hook, original)}
    function.__code__ = _forwarding_code(function.__code__)
