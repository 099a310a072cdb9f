"""Writes a C++ header for each module of messages. python/precast/messages has the rules.

Usage: generate_messages.py PYTHON_FOLDER OUT_FOLDER
"""

import dataclasses
import importlib
import json
import sys
import typing
from pathlib import Path
from types import ModuleType

sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv[1])

from precast.messages.codec import CppType, Field, fields_of, is_union  # noqa: E402

NONE = type(None)
SCALARS: dict[object, str] = {
    bool: "bool",
    int: "int64_t",
    float: "double",
    str: "std::string",
    NONE: "std::monostate",
}
KEYWORDS = {"bool", "int", "float", "double", "char", "class", "default", "operator", "template"}
KEYWORDS |= {"auto", "const", "constexpr", "delete", "export", "new", "register", "signed", "this"}


def identifier(name: str) -> str:
    return name.replace("-", "_").replace(".", "_") + "_" * (name in KEYWORDS)


def identity(hint: object) -> object:
    """Equal unions are one type, however they were written."""
    return frozenset(typing.get_args(hint)) if is_union(hint) else hint


@dataclasses.dataclass
class Header:
    name: str
    module: ModuleType

    @property
    def namespace(self) -> str:
        return "precast::messages" + ("" if self.name == "common" else f"::{self.name}")


class Generator:
    def __init__(self, headers: list[Header]) -> None:
        self._named: dict[object, tuple[Header, str, object]] = {}
        for header in headers:
            text = "\n" + Path(str(header.module.__file__)).read_text()
            for name, value in vars(header.module).items():
                is_alias = f"\n{name} = " in text and typing.get_origin(value) is not None
                if is_alias or (f"\nclass {name}" in text and dataclasses.is_dataclass(value)):
                    self._named[identity(value)] = (header, name, value)

    def write(self, header: Header) -> str:
        self._header, self._includes = header, {"codec"}
        self._definitions: dict[str, str] = {}
        own = [(name, hint) for owner, name, hint in self._named.values() if owner is header]
        for name, hint in own:
            self._define(name, hint)
        structs = [name for name, hint in own if is_union(hint) or isinstance(hint, type)]
        return "\n".join(
            [
                f"// Generated from {header.module.__name__}; do not edit.",
                "#pragma once",
                *(f'#include "messages/{name}.hpp"' for name in sorted(self._includes)),
                f"namespace {header.namespace} {{",
                *(f"struct {name};" for name in structs),
                *self._definitions.values(),
                "}\n",
            ]
        )

    def _define(self, name: str, hint: object) -> None:
        """After all that it holds by value. A list or a dict needs only a declaration."""
        if name in self._definitions:
            return
        parts = typing.get_args(hint)
        if isinstance(hint, type):
            text = self._struct(name, hint)
        elif is_union(hint):
            self._check_alternatives(name, parts)
            base = f"std::variant<{', '.join(self._spell(part) for part in parts)}>"
            text = f"struct {name} : {base} {{ using Variant = {base}; using Variant::Variant; }};"
        elif typing.get_origin(hint) is typing.Literal:
            text = (
                f"enum class {name} {{ {', '.join(map(identifier, parts))} }};\n"
                f"constexpr std::array<std::string_view, {len(parts)}> names_of({name}) "
                f"{{ return {{{', '.join(map(json.dumps, parts))}}}; }}"
            )
        else:
            text = f"using {name} = {self._spell(hint)};"
        self._definitions[name] = text

    @staticmethod
    def _check_alternatives(name: str, parts: tuple[object, ...]) -> None:
        taken: set[str] = set()
        for part in filter(dataclasses.is_dataclass, parts):
            fields = fields_of(part)
            if fields[0].default is not dataclasses.MISSING or taken & {f.key for f in fields}:
                sys.exit(f"{name}: {part} cannot be told from the others by its first field")
            taken.add(fields[0].key)

    def _struct(self, name: str, message: type) -> str:
        fields = fields_of(message)
        lines = [f"struct {name} {{"]
        if hasattr(message, "job"):
            lines.append(f"  static constexpr std::string_view job = {json.dumps(message.job)};")
        for field in fields:
            lines.append(
                f"  {self._spell(field.type)} {identifier(field.name)}{self._start(field)};"
            )
        lines.append(f"  bool operator==(const {name}&) const = default;")
        lines.append("  static void for_each_field([[maybe_unused]] const auto& visit) {")
        for field in fields:
            is_required = json.dumps(field.default is dataclasses.MISSING)
            lines.append(
                f'    visit("{field.key}", &{name}::{identifier(field.name)}, {is_required});'
            )
        return "\n".join([*lines, "  }", "};"])

    def _start(self, field: Field) -> str:
        if field.default is dataclasses.MISSING:
            return ""
        if typing.get_origin(field.type) is typing.Literal:
            return f" = {self._spell(field.type)}::{identifier(str(field.default))}"
        is_scalar = isinstance(field.default, bool | int | float | str)
        return f" = {json.dumps(field.default)}" if is_scalar else "{}"

    def _spell(self, hint: object, is_by_value: bool = True) -> str:
        origin, parts = typing.get_origin(hint), typing.get_args(hint)
        if origin is typing.Annotated:
            given = [note.name for note in parts if isinstance(note, CppType)]
            return given[0] if given else self._spell(parts[0], is_by_value)
        if origin is list:
            return f"std::vector<{self._spell(parts[0], False)}>"
        if origin is dict:
            return f"std::map<std::string, {self._spell(parts[1], False)}>"
        if identity(hint) in self._named:
            owner, name, named = self._named[identity(hint)]
            if owner is not self._header:
                self._includes.add(owner.name)
            elif is_by_value or origin is typing.Literal:
                self._define(name, named)
            return f"::{owner.namespace}::{name}"
        if is_union(hint) and NONE in parts:
            rest = typing.Union[tuple(part for part in parts if part is not NONE)]  # noqa: UP007
            return f"std::optional<{self._spell(rest)}>"
        if hint not in SCALARS:
            sys.exit(f"{self._header.module.__name__}: {hint} needs a name of its own")
        return SCALARS[hint]


def main(python: Path, out: Path) -> None:
    shared = (python / "precast/messages").glob("*.py")
    paths = {path.stem: path for path in shared if path.stem not in ("__init__", "codec")}
    paths |= {path.parent.name: path for path in python.glob("precast/languages/*/messages.py")}
    headers = [
        Header(name, importlib.import_module(".".join(path.relative_to(python).parts)[:-3]))
        for name, path in sorted(paths.items())
    ]
    generator = Generator(headers)
    out.mkdir(parents=True, exist_ok=True)
    for header in headers:
        path, text = out / f"{header.name}.hpp", generator.write(header)
        if not path.exists() or path.read_text() != text:  # so that nothing is rebuilt needlessly
            path.write_text(text)


main(Path(sys.argv[1]), Path(sys.argv[2]))
