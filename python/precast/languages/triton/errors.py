"""Places Triton's compile errors in the user's files. Triton gives a line within a function."""

import gc
import os
import re
import traceback
from collections.abc import Callable

import triton
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.jit import JITFunction

from precast.base.failures import Failure, is_machinery, place
from precast.languages.triton.failing_line import find_failing_line
from precast.languages.triton.kernels import definition_of
from precast.messages.common import Place, Problem

_STAGE = re.compile("^make_|<lambda>")  # the functions of a back end that turn one IR into the next


def _place_of(error: CompilationError, kernel: JITFunction) -> Place | None:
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


def _place_of_kernel(kernel: JITFunction) -> Place | None:
    """None for a kernel of Precast's own, for which the tool names the line that launched it."""
    path, line, indent = definition_of(kernel)
    return None if is_machinery(path) else place(path, line, indent)


def _from_compilation_error(error: BaseException, kernel: JITFunction) -> Failure:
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
    callers = [f"called from {p.file}:{p.line}" for p in reversed(places[:-1])]
    where = places[-1] if places else _place_of_kernel(kernel)
    details = "\n".join([rest, *callers])
    return Failure.of(
        Problem("kernel", message, details=details, place=where, is_lasting=is_assertion)
    )


def _is_compilers_own(error: Exception) -> bool:
    """Whether a back end or the verifier failed on the IR that Triton made from the source."""
    backends = os.path.dirname(triton.backends.__file__) + os.sep
    return str(error) == "error encountered during parsing" or any(
        frame.filename.startswith(backends) and _STAGE.search(frame.name)
        for frame in traceback.extract_tb(error.__traceback__)
    )


def _words_of_ptxas(error: Exception) -> list[str]:
    """Without the name and line of its temporary file."""
    summary = str(error).removeprefix("PTXAS error: ").partition("\n")[0]
    said = re.findall(r"^ptxas.*?(?:error|fatal) *: (.*)", str(error), re.MULTILINE)
    return [f"ptxas: {line}" for line in said if "aborted due to errors" not in line] or [summary]


def compile_failure(
    error: Exception, kernel: JITFunction, compile_again: Callable[[], object]
) -> Failure:
    """`is_lasting` marks what rules out an autotune configuration, as it does in the JIT.

    `compiler_words` marks a failure of the compiler itself. If it is empty, the tool takes them
    from what the job printed.
    """
    if isinstance(error, CompilationError):
        return _from_compilation_error(error, kernel)
    lines = str(error).strip().splitlines() or [""]
    is_ptxas = isinstance(error, PTXASError)
    is_refusal = is_ptxas and "Internal Triton PTX codegen error" in lines[0]
    problem = Problem(
        "kernel" if is_ptxas else "compiler",
        f"{type(error).__name__}: {lines[0]}",
        details="\n".join(lines[1:13]),
        place=_place_of_kernel(kernel),
        is_lasting=is_refusal or isinstance(error, OutOfResources),
    )
    if not isinstance(error, OutOfResources) and _is_compilers_own(error):
        if not is_ptxas or ", line " in str(error):  # too many registers, say, is no line's fault
            problem.place = find_failing_line(compile_again) or problem.place
        problem.compiler_words = _words_of_ptxas(error) if is_ptxas else []
    return Failure.of(problem)
