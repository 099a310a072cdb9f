"""Clocks and random numbers, which differ from one call to the next.

While a function is traced, user code reads a clock that Precast moves, and draws the system's
random bytes from a generator that Precast can rewind. That lets later calls find out whether a
launch depends on either, and name the line.
"""

import datetime
import functools
import importlib
import os
import pickle
import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import torch

from precast.base.failures import is_machinery
from precast.base.user_values import UserValue

# PyTorch has imported NumPy if there is one. NumPy itself imports this only when it is used.
_NUMPY = importlib.import_module("numpy.random") if "numpy" in sys.modules else None
# In seconds, from a millisecond to more than a year. None is a whole number of any time unit.
_CLOCK_STEPS = (0.0013, 1.37, 7.73, 83.9, 4177.3, 111_313.7, 3_456_791.1, 37_000_003.9)
_SECONDS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
_CALENDARS = ("localtime", "gmtime", "ctime")

# A module whose top level uses none of these names draws nothing when it is imported.
NAMES = frozenset(
    {*_SECONDS, "time_ns", "now", "today", "utcnow", "random", "urandom", "uuid", "secrets"}
    | {"rand", "randn", "randint", "randperm", "seed", "initial_seed"}
)


@dataclass(frozen=True)
class Source:
    name: str
    get_state: Callable[[], object]
    set_state: Callable[[UserValue], object]
    is_random: bool = True


class _Clock:
    def __init__(self) -> None:
        self.ahead = 0.0
        self.step = _CLOCK_STEPS[0]

    def read(self) -> float:
        """The seconds since the first reading. Time passes between any two readings."""
        self.ahead += self.step
        return self.ahead


_clock = _Clock()
_system_bytes = random.Random()


class _Patched:
    """Replaces a clock function. A plain function would become a method when a class holds it."""

    def __init__(
        self, original: Callable[..., UserValue], for_users: Callable[..., object]
    ) -> None:
        functools.update_wrapper(self, original)
        self._original, self._for_users = original, for_users

    def __call__(self, *arguments: object) -> object:
        if is_machinery(sys._getframe(1).f_code.co_filename):
            return self._original(*arguments)
        return self._for_users(self._original, *arguments)


@functools.cache
def _first_reading(original: Callable[..., UserValue], *arguments: object) -> UserValue:
    """The real clock is read only once, so that a call can be repeated exactly."""
    return original(*arguments)


def _seconds(original: Callable[..., UserValue], *arguments: object) -> object:
    return _first_reading(original, *arguments) + _clock.read()


def _nanoseconds(original: Callable[..., UserValue], *arguments: object) -> object:
    return _first_reading(original, *arguments) + int(_clock.read() * 1e9)


def _calendar(original: Callable[..., UserValue], moment: float | None = None) -> object:
    return original(_seconds(time.time) if moment is None else moment)


def _formatted(
    original: Callable[..., UserValue], form: str, moment: time.struct_time | None = None
) -> object:
    return original(form, moment or _calendar(time.localtime))


_DATETIME = datetime.datetime


class _PassesForDatetime(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, _DATETIME)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, _DATETIME)


class _Datetime(_DATETIME, metaclass=_PassesForDatetime):
    @classmethod
    def now(cls, tz: datetime.tzinfo | None = None) -> UserValue:
        return _first_reading(_DATETIME.now, tz) + datetime.timedelta(seconds=_clock.read())

    @classmethod
    def utcnow(cls) -> UserValue:
        return cls.now(datetime.timezone.utc).replace(tzinfo=None)

    @classmethod
    def today(cls) -> UserValue:
        return cls.now()


def _datetime_attribute(name: str) -> object:
    """A compiled module that is being imported, such as one of pandas, needs the real class."""
    if name != "datetime":
        raise AttributeError(f"module 'datetime' has no attribute {name!r}")
    is_importing = sys._getframe(1).f_code.co_filename.startswith("<frozen importlib")
    return _DATETIME if is_importing else _Datetime


def install() -> dict[int, object]:
    """Returns the replacements by the id of each original, for modules that imported it by name."""
    wrappers: dict[str, Callable[..., object]] = dict.fromkeys(_SECONDS, _seconds)
    wrappers |= {f"{name}_ns": _nanoseconds for name in _SECONDS}
    wrappers |= dict.fromkeys(_CALENDARS, _calendar) | {"strftime": _formatted}
    patches: list[tuple[ModuleType, str, object]] = [
        (time, name, _Patched(getattr(time, name), wrapper)) for name, wrapper in wrappers.items()
    ]
    patches += [
        (os, "urandom", _system_bytes.randbytes),
        (random, "_urandom", _system_bytes.randbytes),
    ]
    _system_bytes.seed()
    replacements = {id(getattr(owner, name)): patch for owner, name, patch in patches}
    for owner, name, patch in patches:
        setattr(owner, name, patch)
    vars(datetime).pop("datetime", None)
    vars(datetime)["__getattr__"] = _datetime_attribute
    return replacements | {id(_DATETIME): _Datetime}


def vary(call: int) -> None:
    """Changes the speed of the clock and PyTorch's seed, before a later call."""
    _clock.step = _CLOCK_STEPS[call % len(_CLOCK_STEPS)]
    torch.default_generator.manual_seed(call)


def is_generator(value: object) -> bool:
    kind = type(value)
    if kind.__module__.startswith("numpy.random"):
        return kind.__name__ in ("RandomState", "Generator")
    is_pythons = issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom)
    return is_pythons or kind is torch.Generator


def source_for(generator: UserValue, name: str) -> Source:
    if isinstance(generator, random.Random):
        return Source(name, generator.getstate, generator.setstate)
    if isinstance(generator, torch.Generator):
        return Source(
            name,
            lambda: generator.get_state().tolist(),
            lambda state: generator.set_state(torch.tensor(state, dtype=torch.uint8)),
        )
    bits = getattr(generator, "bit_generator", None) or generator._bit_generator
    return Source(
        name,
        lambda: pickle.dumps(bits.state),
        lambda state: setattr(bits, "state", pickle.loads(state)),
    )


def sources() -> list[Source]:
    """The clock, and the generators of random numbers that any code can reach."""
    generators = {
        "Python's random numbers": vars(random)["_inst"],
        "the system's random numbers": _system_bytes,
        "NumPy's random numbers": _NUMPY and _NUMPY.mtrand._rand,
        "PyTorch's random numbers or its seed": torch.default_generator,
    }
    clock = Source(
        "the clock",
        lambda: dict(vars(_clock)),
        vars(_clock).update,
        is_random=False,
    )
    return [clock, *(source_for(each, name) for name, each in generators.items() if each)]
