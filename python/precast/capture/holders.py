"""The Python variables that hold a caller's tensor: weights, and those that `state` binds.

A function may assign another tensor to such a variable. Its contents must then be copied to the
caller's tensor. Tracing uses this module with fake tensors, and `precast test` with real ones.
"""

from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import torch

from precast.base import sources
from precast.base.failures import unknown_name, wrong_declaration
from precast.base.user_values import UserValue
from precast.capture import modules, recording
from precast.capture.caches import LRU_CACHE, TracedCache
from precast.capture.interception import rebind_globals
from precast.capture.python_state import Member, members_of
from precast.messages.common import Reference
from precast.messages.trace import BoundState

_NO_KEY = object()


@dataclass(frozen=True)
class Holder:
    name: str  # of the C parameter
    label: str
    get: Callable[[], UserValue]
    put: Callable[[torch.Tensor | None], object]


class _OneEntry(MutableMapping[object, torch.Tensor | None]):
    """Replaces a dict or a cached function that would make its tensor on first use."""

    def __init__(self, label: str) -> None:
        self.tensor: torch.Tensor | None = None
        self.key: object = _NO_KEY
        self._label = label

    def _use(self, key: object) -> None:
        if self.key is not _NO_KEY and self.key != key:
            recording.refuse(
                f"asks {self._label} for a second entry, and `state` binds it to one input",
                "give each entry a variable of its own, or name it as in `TABLE.key`",
            )
        self.key = key

    def __call__(self, *positional: object, **keywords: object) -> torch.Tensor | None:
        return self[positional, keywords]

    def __getitem__(self, key: object) -> torch.Tensor | None:
        self._use(key)
        return self.tensor

    def __setitem__(self, key: object, tensor: torch.Tensor | None) -> None:
        self._use(key)
        self.tensor = tensor

    def __delitem__(self, key: object) -> None:
        self[key] = None

    def __iter__(self) -> Iterator[object]:
        return iter([self.key])

    def __len__(self) -> int:
        return 1


def _of_attribute(name: str, label: str, owner: object, attribute: str) -> Holder:
    def put(tensor: torch.Tensor | None) -> None:
        # An nn.Module would accept only a Parameter in place of one.
        member = next((m for m in members_of(owner) if m.name == attribute), None)
        (member.put if member and member.put else partial(setattr, owner, attribute))(tensor)

    return Holder(name, label, partial(getattr, owner, attribute, None), put)


def of_weights(module: torch.nn.Module, weights: dict[str, torch.Tensor]) -> list[Holder]:
    """One for each attribute that holds one of these tensors. A tied weight has several."""
    names = {id(tensor): name for name, tensor in weights.items()}
    holders = []
    for path, table, key in modules.slots_of(module):
        if id(table[key]) in names:
            owner = module.get_submodule(path.rpartition(".")[0])
            holders.append(_of_attribute(names[id(table[key])], f"`self.{path}`", owner, key))
    return holders


def _member(owner: object, name: str, label: str, may_be_new: bool) -> Member:
    if isinstance(owner, ModuleType) and name in vars(owner):
        return Member(name, partial(getattr, owner, name), partial(setattr, owner, name))
    members = {member.name: member for member in members_of(owner)}
    if name in members:
        return members[name]
    if may_be_new and isinstance(owner, dict):
        return Member(name, partial(owner.get, name), partial(owner.__setitem__, name))
    if may_be_new and hasattr(owner, "__dict__") and not isinstance(owner, ModuleType):
        return Member(name, partial(getattr, owner, name, None), partial(setattr, owner, name))
    known = [each for each in members if isinstance(each, str)]
    message = f"`state` names {label}, but there is no `{name}`"
    declaration = label.strip("`").rpartition(":")[2]
    raise unknown_name(message, name, known, declaration)


def label_of(variable: Reference) -> str:
    container = variable.file or variable.module
    return f"`{container}:{variable.name}`" if container else f"`{variable.name}`"


def bind(state: BoundState, module: torch.nn.Module | None, tensor: torch.Tensor | None) -> Holder:
    """Puts the tensor where the function keeps its own, so that it never makes one."""
    variable = state.variable
    label, names = label_of(variable), variable.name.split(".")
    if variable.file or variable.module:
        owner = sources.module_of(variable)
    elif module is None:
        raise wrong_declaration(
            f"`state` names {label}, but the function is no nn.Module", name=variable.name
        )
    else:
        owner, names = module, names[1:]
    for name in names[:-1]:
        owner = _member(owner, name, label, may_be_new=False).get()
    member = _member(owner, names[-1], label, may_be_new=True)
    holder = _holder_in(member, state.input, label)
    holder.put(tensor)
    return holder


def _holder_in(member: Member, name: str, label: str) -> Holder:
    held = member.get()
    if type(held) is list and len(held) <= 1:
        put = lambda tensor: held.__setitem__(slice(None), [tensor])  # noqa: E731
        return Holder(name, label, lambda: held[0] if len(held) == 1 else None, put)
    is_table = isinstance(held, dict | _OneEntry) or type(held) in (LRU_CACHE, TracedCache)
    if member.put is None or not (is_table or held is None or isinstance(held, torch.Tensor)):
        raise wrong_declaration(
            f"`state` cannot put a tensor in {label}, which is a {type(held).__name__}",
            "name a variable that holds the tensor or None, a dict, a list or a cached function",
            label.strip("`").rpartition(":")[2],
        )
    if not is_table:
        return Holder(name, label, member.get, member.put)
    entry = _OneEntry(label)
    member.put(entry)
    rebind_globals(lambda value: entry if value is held else value)
    return Holder(name, label, partial(getattr, entry, "tensor"), partial(setattr, entry, "tensor"))
