"""Loads the host function that Helion has generated, as if it stood in the kernel's own file."""

import ast
import functools
import os
import re
from collections.abc import Callable
from types import CodeType
from typing import cast

from precast.base import sources

# Helion writes such a comment above each statement.
_ORIGIN = re.compile(r"\s*# src\[(.+?):(\d+)(?:-\d+)?\]")


def _source_lines(text: str, source: CodeType) -> list[int]:
    """For each line of the text, the line of the user's file that it comes from."""
    lines, current, is_in_comment = [], source.co_firstlineno, False
    for line in text.splitlines():
        origin = _ORIGIN.match(line)
        if origin and not is_in_comment and origin[1] == os.path.basename(source.co_filename):
            current = int(origin[2])
        is_in_comment = origin is not None
        lines.append(current)
    return lines


@functools.cache
def load(text: str, source: CodeType) -> Callable[..., object]:
    """Errors and guards in the function then point at the user's lines. `source` is the kernel."""
    # Without these comments, a kernel's text does not change when other lines of its file do.
    code = "".join(line for line in text.splitlines(keepends=True) if not _ORIGIN.match(line))
    scope = sources.run_generated(code)
    future, *_, definition = ast.parse(text).body
    assert isinstance(definition, ast.FunctionDef), "the host function comes last"
    lines, header = _source_lines(text, source), definition.lineno
    for node in ast.walk(definition):
        if hasattr(node, "lineno"):
            is_header = node.lineno == header
            line = source.co_firstlineno if is_header else lines[node.lineno - 1]
            vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    exec(compile(ast.Module([future, definition], []), source.co_filename, "exec"), scope)
    return cast(Callable[..., object], scope[definition.name])
