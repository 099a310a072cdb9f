"""The tables of the operators that capture handles itself. It decomposes every other one."""

from collections.abc import Callable
from typing import TypeVar

from precast.base.user_values import UserValue

# It takes an operator's arguments, and returns its results or NotImplemented.
Handler = Callable[..., UserValue]
_Handler = TypeVar("_Handler", bound=Handler)

# A key is a name in `torch.ops.aten`, perhaps with its overload, or it starts with "prims."
BASIC: dict[str, Handler] = {}  # views, allocations and copies
COMPUTATIONS: dict[str, Handler] = {}  # these need `fuse`, and come first


def _adding_to(table: dict[str, Handler], names: tuple[str, ...]) -> Callable[[_Handler], _Handler]:
    def register(handler: _Handler) -> _Handler:
        table.update(dict.fromkeys(names, handler))
        return handler

    return register


def basic(*names: str) -> Callable[[_Handler], _Handler]:
    return _adding_to(BASIC, names)


def computation(*names: str) -> Callable[[_Handler], _Handler]:
    return _adding_to(COMPUTATIONS, names)


def require(holds: object, message: str) -> None:
    """Rejects the arguments, as PyTorch would. A condition on sizes becomes a guard."""
    if not holds:
        raise RuntimeError(message)
