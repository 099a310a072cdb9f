"""The result of `data_ptr()` for a tensor with no memory. Code can test only its alignment."""

from collections.abc import Callable
from typing import NoReturn

from precast.base.user_values import UserValue


class Address:
    def __init__(self, is_aligned: Callable[[int], bool], refuse: Callable[[], NoReturn]) -> None:
        self._is_aligned = is_aligned
        self.refuse = refuse

    def __mod__(self, unit: object) -> "_Remainder":
        if type(unit) is not int or unit <= 0 or unit & (unit - 1):
            self.refuse()
        return _Remainder(lambda _: self._is_aligned(unit), self.refuse)

    def __and__(self, mask: object) -> "_Remainder":
        return self.__mod__(mask + 1 if type(mask) is int else mask)

    def _refuse(self, *others: UserValue) -> UserValue:
        self.refuse()

    __eq__ = __bool__ = __hash__ = __index__ = __add__ = __radd__ = __sub__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __repr__ = __mul__ = __floordiv__ = __rshift__ = _refuse


class _Remainder(Address):
    def __eq__(self, other: object) -> bool:
        if type(other) is not int or other != 0:
            self.refuse()
        return self._is_aligned(0)

    def __bool__(self) -> bool:
        return not self._is_aligned(0)

    __hash__ = Address.__hash__
