"""Gives a test case the inputs of a call that `precast record` has saved."""

import functools
import hashlib
import json
from collections.abc import Container
from pathlib import Path

import torch

from precast.base.failures import Failure, wrong_declaration
from precast.base.user_values import UserValue
from precast.check import values
from precast.messages import codec, record
from precast.messages.common import ConstantArgument

_VERSION = 1


def _damaged(path: Path, reason: object) -> Failure:
    hint = f"remove the folder {path.parent}, and run `precast record` again"
    return wrong_declaration(f"{path} cannot be used: {reason}", hint)


@functools.cache
def _read_calls(path: Path) -> list[record.Call]:
    try:
        data = json.loads(path.read_bytes())
        version = data.get("version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > _VERSION:
            message = f"{path} has version {version}, and this Precast reads up to {_VERSION}"
            raise wrong_declaration(message, "use a newer Precast")
        return codec.decode(record.SavedCalls, data).calls
    except (OSError, ValueError, codec.BadMessage) as error:
        raise _damaged(path, error) from None


def _values_by_name(call: record.Call, arrays: Container[str]) -> dict[str, record.Value]:
    found = {each.name.replace(".", "_"): each.value for each in call.arguments}
    for name, value in list(found.items()):
        if isinstance(value, record.Integers) and name not in arrays:
            found |= {f"{name}_{i}": ConstantArgument(n) for i, n in enumerate(value.integers)}
    return found


def _sizes_of(value: record.Value) -> list[int] | None:
    if isinstance(value, record.Integers):
        return [len(value.integers)]
    return value.sizes if isinstance(value, record.Tensor) else None


def _content_of(tensor: record.Tensor, folder: Path) -> torch.Tensor:
    path, dtype = folder / Path(tensor.content).name, values.dtype_named(tensor.type)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise _damaged(path, error.strerror) from None
    if hashlib.sha256(content).hexdigest() != tensor.content:
        raise _damaged(path, "its content has changed")
    if not content:
        return torch.empty(tensor.sizes, dtype=dtype)
    return torch.frombuffer(bytearray(content), dtype=dtype).reshape(tensor.sizes)


def find(
    file: str, sizes: dict[str, list[int] | None], scalars: values.Scalars
) -> dict[str, UserValue] | None:
    """Returns the tensors of a call with these sizes and scalars, or None if there is none.

    `sizes` has None for a tensor that is absent.
    """
    path = Path(file)
    for call in sorted(_read_calls(path), key=lambda call: not call.is_saved):
        given = _values_by_name(call, sizes)
        has_same_sizes = all(_sizes_of(given[n]) == sizes[n] for n in sizes.keys() & given.keys())
        if not has_same_sizes or any(
            isinstance(value, ConstantArgument)
            and name in scalars
            and values.decode_constant(value.constant) != scalars[name]
            for name, value in given.items()
        ):
            continue
        inputs: dict[str, UserValue] = {}
        for name, value in given.items():
            if name in sizes and isinstance(value, record.Integers):
                inputs[name] = value.integers
            elif name in sizes and isinstance(value, record.Tensor) and value.content:
                inputs[name] = _content_of(value, path.parent)
        return inputs
    return None
