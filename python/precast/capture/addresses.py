"""The result of `data_ptr()` while a function is traced: a storage, and an offset in bytes."""

from numbers import Integral

from precast.base.addresses import Address
from precast.base.user_values import UserValue
from precast.capture import numbers, recording
from precast.capture.conditions import Condition
from precast.capture.numbers import Size, text_of
from precast.capture.views import Storage
from precast.messages import trace
from precast.sizes import formulas

WORKSPACE_ALIGNMENT = 256


def refuse_address(*arguments: object, **keywords: object) -> UserValue:
    recording.refuse(
        "uses the address of a tensor",
        "pass the tensor itself; an address can be tested for alignment, compared with another, "
        "moved by an offset, used in a key, and put into a tensor of pointers",
    )


def _is_callers(memory: Storage) -> bool:
    """The library itself places temporaries and a model's weights."""
    return memory.parameter is not None and memory.entry.weight is None


class TracedAddress(Address):
    def __init__(self, memory: Storage, offset: Size) -> None:
        super().__init__(self._is_multiple_of, refuse_address)
        self.memory, self.offset = memory, offset

    def pointer(self) -> trace.Pointer:
        return trace.Pointer(self.memory.index, text_of(self.offset))

    def __add__(self, offset: UserValue) -> "TracedAddress":
        is_integer: bool = isinstance(offset, Integral)
        return TracedAddress(self.memory, self.offset + offset) if is_integer else self.refuse()

    __radd__ = __add__

    def __sub__(self, other: UserValue) -> UserValue:
        if type(other) is TracedAddress and other.memory is self.memory:
            return self.offset - other.offset
        return self + -other if isinstance(other, Integral) else self.refuse()

    def __hash__(self) -> int:
        """Any two addresses may be equal, so a table must compare them."""
        return 0

    def __eq__(self, other: object) -> bool:
        if type(other) is not TracedAddress:
            return self.refuse() if isinstance(other, Integral) else False
        ours, theirs = self.memory, other.memory
        if ours is theirs:
            return bool(self.offset == other.offset)
        if not (_is_callers(ours) and _is_callers(theirs)):
            return False
        if ours.parameter != theirs.parameter:
            pair = trace.AddressPair(self.pointer(), other.pointer())
            if pair not in recording.current.unequal:
                recording.current.unequal.append(pair)
            return False
        # One is from an earlier call. From here on, both calls were given the same memory.
        recording.current.passed_again |= {ours.index, theirs.index}
        return bool(self.offset == other.offset)

    def _is_multiple_of(self, unit: int) -> bool:
        memory, offset = self.memory, self.offset
        if _is_callers(memory):
            start = formulas.name(memory.entry.parameter)
            address = formulas.make("+", start, numbers.formula_of(offset))
            holds = (memory.address + numbers.value_of(offset)) % unit == 0
            return bool(Condition(formulas.make("aligned", address, formulas.literal(unit)), holds))
        if unit > WORKSPACE_ALIGNMENT:
            recording.refuse(f"asks for an alignment of {unit}, and a workspace promises only 256")
        # It may later turn out to be an output, whose address the caller chooses.
        memory.entry.alignment = max(unit, memory.entry.alignment or 1)
        return bool(offset % unit == 0)
