"""Runs Helion kernels as the reference of `precast test`, without autotuning them."""

import functools

from helion.runtime.kernel import BoundKernel
from helion.runtime.ref_mode import RefMode

import helion
from precast.base.user_values import UserValue

_BIND = helion.Kernel.bind


def _first_config(bound: UserValue) -> UserValue:
    return (bound.kernel.configs or [None])[0] or bound.config_spec.default_config()


def _bind_eagerly(kernel: UserValue, arguments: tuple[object, ...]) -> UserValue:
    kernel.settings.ref_mode = RefMode.EAGER
    return _BIND(kernel, arguments)


@functools.cache
def install(device: str) -> None:
    """On the CPU, Helion runs a kernel's own source with PyTorch, and generates no code."""
    if device == "cpu":
        helion.Kernel.bind = _bind_eagerly
    else:
        BoundKernel._user_provided_config = _first_config
