"""Makes a kernel's arguments from the types that it was compiled for."""

from collections.abc import Callable

from precast.base import constants
from precast.base.user_values import UserValue
from precast.languages.triton.messages import ArgumentType, DescriptorType, TupleType, ValueType
from precast.messages.common import ConstantArgument

PassedType = ValueType | DescriptorType


def assemble(
    passed: Callable[[list[int], PassedType], UserValue], path: list[int], argument: ArgumentType
) -> UserValue:
    """A kernel's argument. `passed` gives each part that is neither a constant nor a tuple."""
    if isinstance(argument, ConstantArgument):
        return constants.decode(argument.constant)
    if isinstance(argument, TupleType):
        items = [assemble(passed, [*path, i], item) for i, item in enumerate(argument.items)]
        return constants.make_tuple(items, argument.fields)
    return passed(path, argument)
