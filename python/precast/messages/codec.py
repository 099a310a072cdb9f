"""Turns messages into JSON and back, and checks them on the way in.

It uses the standard library alone, because a worker runs in the user's own Python.
"""

import dataclasses
import functools
import json
import types
import typing
from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

_Message = TypeVar("_Message")
_Decoder = Callable[[object], object]


@dataclasses.dataclass(frozen=True)
class Key:
    """Annotates a field whose name in JSON differs from its own."""

    name: str


@dataclasses.dataclass(frozen=True)
class CppType:
    name: str


JsonValue = Annotated[object, CppType("Json")]
Index = Annotated[int, CppType("size_t")]
Int32 = Annotated[int, CppType("int32_t")]
UInt32 = Annotated[int, CppType("uint32_t")]
UInt64 = Annotated[int, CppType("uint64_t")]


class BadMessage(Exception):
    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path = ""

    def within(self, step: str) -> "BadMessage":
        self.path = step + self.path
        return self

    def __str__(self) -> str:
        return f"{self.path or 'the message'} {self.args[0]}"


class Field(typing.NamedTuple):
    name: str
    key: str
    type: object
    default: object  # `dataclasses.MISSING` if it is required


@functools.cache
def fields_of(message_type: type) -> list[Field]:
    hints = typing.get_type_hints(message_type, include_extras=True)
    fields = []
    for field in dataclasses.fields(message_type):
        hint, make_default = hints[field.name], field.default_factory
        keys = [note.name for note in getattr(hint, "__metadata__", ()) if isinstance(note, Key)]
        default = field.default if make_default is dataclasses.MISSING else make_default()
        fields.append(Field(field.name, keys[0] if keys else field.name, hint, default))
    return fields


def is_union(hint: object) -> bool:
    return typing.get_origin(hint) in (typing.Union, types.UnionType)


def _members(message: object) -> dict[str, object]:
    kind: type = type(message)
    members = {}
    for name, key, _, default in fields_of(kind):
        value = getattr(message, name)
        if type(value) is not type(default) or value != default:
            members[key] = value
    return members


def to_text(message: object, sort_keys: bool = False) -> str:
    return json.dumps(
        message, default=_members, allow_nan=False, ensure_ascii=False, sort_keys=sort_keys
    )


def encode(message: object) -> object:
    """Returns the message as plain dicts and lists."""
    return json.loads(to_text(message))


def decode(message_type: type[_Message], data: object) -> _Message:
    """Raises BadMessage, which names the field that is wrong."""
    return typing.cast(_Message, _decoder(message_type)(data))


def _expect(kind: type[_Message], data: object) -> _Message:
    if type(data) is not kind:
        raise BadMessage(f"should be a {kind.__name__}, and is a {type(data).__name__}")
    return data


def _decode_part(decoder: _Decoder, data: object, step: str | int) -> object:
    try:
        return decoder(data)
    except BadMessage as error:
        raise error.within(f"[{step}]" if isinstance(step, int) else f".{step}") from None


@functools.cache
def _field_decoders(message_type: type) -> dict[str, tuple[str, _Decoder, bool]]:
    return {
        field.key: (field.name, _decoder(field.type), field.default is dataclasses.MISSING)
        for field in fields_of(message_type)
    }


def _decode_message(message_type: type, data: object) -> object:
    members, decoders = _expect(dict, data), _field_decoders(message_type)
    values = {}
    for key, (name, decoder, is_required) in decoders.items():
        if key in members:
            values[name] = _decode_part(decoder, members[key], key)
        elif is_required:
            raise BadMessage(f"lacks `{key}`")
    if len(values) < len(members):
        raise BadMessage(f"has an unknown field `{min(members.keys() - decoders.keys())}`")
    return message_type(**values)


def _fits(hint: object, data: object) -> bool:
    """Returns whether the data selects this alternative of a union."""
    origin = typing.get_origin(hint)
    if origin is Annotated:
        return _fits(typing.get_args(hint)[0], data)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return isinstance(data, dict) and fields_of(hint)[0].key in data
    return type(data) is (str if origin is Literal else origin or hint)


def _union_decoder(alternatives: tuple[object, ...]) -> _Decoder:
    decoders = [(hint, _decoder(hint)) for hint in alternatives]
    if len(alternatives) == 2 and type(None) in alternatives:
        present = next(decoder for hint, decoder in decoders if hint is not type(None))
        return lambda data: None if data is None else present(data)

    def decode_alternative(data: object) -> object:
        for hint, decoder in decoders:
            if _fits(hint, data):
                return decoder(data)
        raise BadMessage("has none of the forms that it may have")

    return decode_alternative


def _decode_choice(choices: tuple[object, ...], data: object) -> object:
    if data not in choices:
        raise BadMessage(f"cannot be {data!r}")
    return data


def _decoder(hint: object) -> _Decoder:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _decoder(parts[0])
    if origin is Literal:
        return functools.partial(_decode_choice, parts)
    if is_union(hint):
        return _union_decoder(parts)
    if origin is list:
        item = _decoder(parts[0])
        return lambda data: [_decode_part(item, x, i) for i, x in enumerate(_expect(list, data))]
    if origin is dict:
        item = _decoder(parts[1])
        return lambda data: {k: _decode_part(item, x, k) for k, x in _expect(dict, data).items()}
    assert isinstance(hint, type), hint
    if hint is object:
        return lambda data: data
    if hint is float:
        return lambda data: float(data) if type(data) is int else _expect(float, data)
    if dataclasses.is_dataclass(hint):
        return functools.partial(_decode_message, hint)
    return functools.partial(_expect, hint)
