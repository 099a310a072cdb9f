"""Runs Helion kernels as the reference of `precast test`, without autotuning them."""

import functools

import helion
import torch
from helion.runtime.kernel import BoundKernel
from helion.runtime.ref_mode import RefMode

from precast.base.user_values import UserValue

_BIND = helion.Kernel.bind
_ATEN = torch.library.Library("aten", "IMPL")


def _first_config(bound: UserValue) -> UserValue:
    return (bound.kernel.configs or [None])[0] or bound.config_spec.default_config()


def _bind_eagerly(kernel: UserValue, arguments: tuple[object, ...]) -> UserValue:
    kernel.settings.ref_mode = RefMode.EAGER
    return _BIND(kernel, arguments)


def _widening_product(left: torch.Tensor, right: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return left.to(dtype) @ right.to(dtype)


@functools.cache
def install(device: str) -> None:
    """On the CPU, Helion runs a kernel's own source with PyTorch, and generates no code."""
    if device == "cpu":
        helion.Kernel.bind = _bind_eagerly
        for name in (
            "mm.dtype",
            "bmm.dtype",
        ):  # Helion uses these, and PyTorch has them only for GPUs
            _ATEN.impl(name, _widening_product, "CPU")
    else:
        BoundKernel._user_provided_config = _first_config
