"""Places Triton's compile errors in the user's files. Triton gives a line within a function."""

import gc
from typing import Any

from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.jit import JITFunction

from precast.channel import Message
from precast.failures import Failure, is_machinery, place
from precast.frontends.triton.kernels import definition_of


def _place_of(error: Any, kernel: Any) -> Message | None:
    # An error holds its function's text, the very same object, but not the function.
    functions = [kernel, *(o for o in gc.get_objects() if issubclass(type(o), JITFunction))]
    for function in functions:
        if function.src is error.src:
            path, line, indent = definition_of(function)
            if is_machinery(path):
                return None
            offset = getattr(error.node, "lineno", 1) - 1
            return place(path, line + offset, indent + getattr(error.node, "col_offset", 0))
    return None


def _from_front_end(error: BaseException, kernel: Any) -> Failure:
    chain = [error]
    while (cause := chain[-1].__cause__) is not None:
        chain.append(cause)
    own = [link for link in chain if isinstance(link, CompilationError)]
    places = [found for link in own if (found := _place_of(link, kernel))]
    innermost = chain[-1]
    text = getattr(innermost, "error_message", None) or f"{type(innermost).__name__}: {innermost}"
    is_assertion = isinstance(innermost, CompileTimeAssertionFailure)
    if is_assertion:
        text = f"static_assert failed: {own[-1].error_message or ''}".rstrip(": ")
    message, _, rest = text.strip().partition("\n")
    callers = [f"called from {p['file']}:{p['line']}" for p in reversed(places[:-1])]
    return Failure(
        "kernel",
        message,
        details="\n".join([rest, *callers]),
        is_lasting=is_assertion,
        **(places[-1] if places else place(*definition_of(kernel))),
    )


def compile_failure(error: Exception, kernel: Any) -> Failure:
    """`is_lasting` marks what rules out an autotune configuration, as it does in the JIT."""
    if isinstance(error, CompilationError):
        return _from_front_end(error, kernel)
    lines = str(error).strip().splitlines() or [""]
    is_refusal = isinstance(error, PTXASError) and "Internal Triton PTX codegen error" in lines[0]
    return Failure(
        "kernel" if isinstance(error, PTXASError) else "compiler",
        f"{type(error).__name__}: {lines[0]}",
        details="\n".join(line for line in lines[1:13] if not line.startswith("Repro command")),
        is_lasting=is_refusal or isinstance(error, OutOfResources),
        **place(*definition_of(kernel)),
    )
