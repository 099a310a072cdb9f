"""Turns exceptions into problems that point at the user's own file and line."""

import os
import sys
import traceback
from dataclasses import replace

from precast.messages.common import Place, Problem, ProblemKind

_OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_EXTRAS = {"triton": "triton==3.6.0", "torch": "torch==2.11.0"}
_COMPILERS = ["triton", "torch", "tvm_ffi"]


class Failure(BaseException):
    """A failure with a message for the user. `except Exception` in user code cannot catch it."""

    def __init__(
        self,
        kind: ProblemKind,
        message: str,
        hint: str = "",
        details: str = "",
        place: Place | None = None,
    ) -> None:
        super().__init__(message)
        self.problem = Problem(kind, message, hint, details, place)

    @staticmethod
    def of(problem: Problem) -> "Failure":
        failure = Failure(problem.kind, problem.message)
        failure.problem = problem
        return failure


def place(path: str, line: int, column: int | None = None) -> Place:
    """Returns a place in a file. The column defaults to where the line's text starts."""
    if column is None:
        import linecache

        text = linecache.getline(path, line)
        column = len(text) - len(text.lstrip())
    relative = os.path.relpath(path)
    return Place(path if relative.startswith("..") else relative, line, column)


def add_compiler(package: str, requirement: str) -> None:
    """No error will point into this package. If it is missing, the error names the requirement."""
    _COMPILERS.append(package)
    if requirement:
        _EXTRAS[package] = requirement


def is_machinery(path: str) -> bool:
    """Returns whether the file belongs to Precast, a compiler or Python, and not to the user."""
    packages = (getattr(sys.modules.get(name), "__path__", []) for name in _COMPILERS)
    folders = (_OUR_FOLDER, *(folder for package in packages for folder in package))
    in_library = path.startswith(os.path.dirname(os.__file__)) and "-packages" not in path
    return path.startswith(("<", *(folder + os.sep for folder in folders))) or in_library


def _user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not is_machinery(frame.filename)]


def _callers(frames: list[traceback.FrameSummary]) -> str:
    """Lists the innermost callers, and the outermost, which is most likely the user's code."""
    lines = [f"from {place(f.filename, 1).file}:{f.lineno}" for f in reversed(frames)]
    return "\n".join(lines[:9] + lines[9:][-1:])


def missing_package(name: str, is_source: bool = False) -> Failure:
    python = sys.executable
    hint = "install it there, set PRECAST_PYTHON, or add its folder to `[python] path`"
    if name in _EXTRAS:
        hint = f"run `{python} -m pip install {_EXTRAS[name]}`, or set PRECAST_PYTHON"
    message = f"{python} has no package `{name}`"
    return Failure.of(Problem("missing_package", message, hint, is_source=is_source))


def wrong_declaration(message: str, hint: str = "", name: str = "") -> Failure:
    """Blames the manifest. `name` is the entry that the error points at."""
    return Failure.of(Problem("declaration", message, hint, declaration=name))


def unknown_name(
    message: str, name: str, known: list[str], declaration: str | None = None
) -> Failure:
    """The tool suggests the nearest of the known names."""
    problem = Problem("unknown_name", message, name=name, known=known, declaration=declaration)
    return Failure.of(problem)


def describe_exception(error: BaseException) -> Problem:
    frames = _user_frames(error)
    where = place(frames[-1].filename, frames[-1].lineno or 1) if frames else None
    if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
        error = missing_package(error.name)
    # Python does not say which file it is, so the error points at the import.
    if isinstance(error, SyntaxError | ValueError) and "contain null bytes" in str(error):
        message = "an imported file has zero bytes, as one saved as UTF-16 does"
        error = Failure("python", message, hint="save it as UTF-8")
    if isinstance(error, Failure):
        problem = error.problem
        if problem.place is not None:
            return replace(problem)
        return replace(problem, place=where, details=problem.details or _callers(frames[:-1]))

    message = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        where = place(error.filename, error.lineno, max((error.offset or 1) - 1, 0))
        message = f"{type(error).__name__}: {error.msg}"
    else:
        frames = frames[:-1]
    summary, _, rest = message.partition("\n")
    details = f"{rest}\n{_callers(frames)}"
    if where is None:
        details = "".join(traceback.format_exception(error)[-6:])
    return Problem("python", summary, details=details, place=where)
