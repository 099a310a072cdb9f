"""A kernel as it is at one launch. `captures.py` writes this, and `restore.py` reads it.

The tool only passes it on. Outlines store its JSON or a hash of that, so the JSON must not change.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from typing import Annotated, cast

from precast.messages import codec
from precast.messages.codec import JsonValue, Key
from precast.messages.common import DType, Float, PythonObject, Reference


@dataclass
class Constexpr:
    value: Annotated[Value, Key("constexpr")]


@dataclass
class Tuple:
    items: Annotated[list[Value], Key("tuple")]


@dataclass
class List:
    items: Annotated[list[Value], Key("list")]


@dataclass
class Dict:
    pairs: list[list[Value]]  # each is a key and its value


@dataclass
class Module:
    name: Annotated[str, Key("import")]


@dataclass
class Instance:
    """An object as `copy` would make it: by a call, after which its attributes are set."""

    make: Value
    arguments: list[Value]
    state: dict[str, Value]


@dataclass
class NamedFunction:
    """A @jit function that its name leads to after an import."""

    module: str
    name: str
    source: str | None = None  # if the user's code has edited it
    # By "module:name". Only the kernel has these, and they include those of what it calls.
    globals: dict[str, Value] = field(default_factory=dict)


@dataclass
class JitOptions:
    debug: bool | int | None
    noinline: bool | int | None


@dataclass
class LocalFunction:
    """A function that is defined inside another. Its code is found by its name and its line."""

    closure: dict[str, Value]
    module: str
    name: str
    line: int
    defaults: list[Value]
    source: str | None = None  # if the user's code has edited it
    jit_class: Annotated[Reference | None, Key("class")] = None  # None only inside an `Opaque`
    # These two are given for a JITFunction.
    annotations: dict[str, str] | None = None
    options: JitOptions | None = None
    globals: dict[str, Value] = field(default_factory=dict)  # as in `NamedFunction`


Function = LocalFunction | NamedFunction


@dataclass
class Jit:
    function: Annotated[Function, Key("jit")]


@dataclass
class Opaque:
    """A value that cannot be made again. It is described only so that the hash depends on it."""

    name: Annotated[str, Key("opaque")]
    parts: JsonValue
    globals: dict[str, Value] = field(default_factory=dict)  # as in `NamedFunction`


# A plain float is an integer of more than 64 bits, after the tool has passed it on.
Scalar = None | bool | int | float | str | Float | DType | PythonObject
Value = Scalar | Constexpr | Tuple | List | Dict | Module | Instance | Jit | Opaque


def read_function(data: JsonValue) -> Function:
    """From the `captured` field of a message."""
    return cast(Function, codec.decode(cast(type, Function), data))


def digest_of(kernel: Function | Opaque) -> str:
    return hashlib.sha256(json.dumps(codec.encode(kernel), sort_keys=True).encode()).hexdigest()
