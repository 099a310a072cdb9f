"""Checks that includes and imports point only down the tables of layers below.

Usage: check_layers.py [ROOT]

A file belongs to the longest entry that its path starts with. `*` stands for each folder by itself.
Entries on one line may not use each other.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

CPP_LAYERS = """
    cli
    compat generate record tune
    check languages/*
    build
    export/programs
    export/kernel export/function
    export
    compiler
    compiler/codegen
    compiler/schedule
    compiler/passes
    compiler/loops
    compiler/graph
    languages/registry
    languages
    lock toolchain tune/results
    emit worker
    emit/bindings cache
    emit/c binary manifest
    program
    expr messages
    base cpu_driver observer target_device
"""
PYTHON_LAYERS = """
    worker
    generate record check/verify
    check
    interpreter lint tilelib languages/registry
    languages/*
    capture
    generation sizes
    base
    messages
"""


class Layers:
    def __init__(self, table: str, folder: Path) -> None:
        self._depths: dict[str, int] = {}
        for depth, line in enumerate(table.strip().splitlines()):
            for entry in line.split():
                folders = [p.relative_to(folder) for p in folder.glob(entry) if p.is_dir()]
                for name in map(str, folders) if entry.endswith("*") else [entry]:
                    self._depths[name] = depth

    def entry_of(self, path: str) -> str | None:
        entries = [entry for entry in self._depths if f"{path}/".startswith(f"{entry}/")]
        return max(entries, key=len, default=None)

    def objection(self, user: str, used: str) -> str | None:
        """Both are paths with no suffix."""
        ours, theirs = self.entry_of(user), self.entry_of(used)
        if ours is None or theirs is None:
            return (
                f"{user if ours is None else used} is in no layer; add it to {Path(__file__).name}"
            )
        if ours != theirs and self._depths[ours] >= self._depths[theirs]:
            return f"{ours} may not use {theirs}, which is not in a lower layer"
        return None


def includes_of(file: Path, root: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        found = re.match(r'\s*#\s*include "(.*)\.\w+"', line)
        if found is None or found[1].startswith("runtime/") or "/" not in found[1]:
            continue
        # A language's generated messages belong to that language.
        language = found[1].replace("messages/", "languages/")
        is_languages = (root / "python/precast" / language / "messages.py").exists()
        yield number, language if is_languages else found[1]


def imports_of(file: Path, package: str) -> Iterator[tuple[int, str]]:
    """Also the modules that are named in a string, to be imported later."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package.rsplit(".", node.level - 1)[0] if node.level else ""
            names = [".".join(filter(None, [start, node.module, a.name])) for a in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names = re.findall(r"^(precast\.\w+(?:\.\w+)+)(?::\w+)?$", node.value)
        for name in names:
            if name.startswith("precast."):
                yield node.lineno, name.removeprefix("precast.").replace(".", "/")


def objections(root: Path) -> Iterator[str]:
    source, python = root / "src", root / "python/precast"
    layers = Layers(CPP_LAYERS, source)
    for file in sorted(source.rglob("*.[ch]*")):
        user = str(file.relative_to(source).with_suffix(""))
        for number, used in includes_of(file, root):
            if objection := layers.objection(user, used):
                yield f"{file}:{number}: {objection}"
    layers = Layers(PYTHON_LAYERS, python)
    for file in sorted(python.rglob("*.py")):
        user = str(file.relative_to(python).with_suffix(""))
        package = ".".join(file.relative_to(python.parent).parent.parts)
        for number, used in imports_of(file, package):
            if objection := layers.objection(user, used):
                yield f"{file}:{number}: {objection}"


if __name__ == "__main__":
    found = list(dict.fromkeys(objections(Path(*sys.argv[1:]))))
    sys.exit("\n".join(found) if found else 0)
