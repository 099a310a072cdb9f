"""Makes `kernel[grid](...)` on the host's tensors run in the interpreter."""

import functools
import math
import sys
import weakref
from collections.abc import Callable, Sequence

import torch
from triton.runtime.jit import JITFunction

from precast.base import constants
from precast.base.user_values import UserValue
from precast.interpreter.launch import descriptor_of, run_grid, value_of
from precast.interpreter.limits import Memory, Region, needs_gpu

_Grid = Sequence[int] | Callable[[dict[str, UserValue]], Sequence[int]]
_GRID_LIMITS = (2**31 - 1, 65535, 65535)
grid_runner: Callable[..., None] = run_grid  # `precast record` may skip kernels


class Limits:
    most_programs = 2**63  # an NPU has a lower limit


# A kernel can reach these without being passed them, through a wrapper or a table of pointers.
_addressed: "weakref.WeakSet[torch.UntypedStorage]" = weakref.WeakSet()


def _region_of(storage: torch.UntypedStorage, name: str) -> Region:
    return Region(storage.data_ptr(), storage.data_ptr() + storage.nbytes(), name)


def _noting_data_ptr(tensor: torch.Tensor) -> int:
    if not sys._getframe(1).f_globals.get("__name__", "").startswith(("precast.", "torch.")):
        _addressed.add(tensor.untyped_storage())
    with torch._C.DisableTorchFunction():
        return int(torch._C.TensorBase.data_ptr(tensor))


def _argument(value: UserValue, name: str, annotation: str, regions: list[Region]) -> object:
    if hasattr(value, "data_ptr"):
        if isinstance(value, torch.Tensor):
            regions.append(_region_of(value.untyped_storage(), f"`{name}`"))
        return value_of(f"*{constants.short_name(value.dtype)}", value.data_ptr())
    if isinstance(value, tuple):
        items = [_argument(item, name, "", regions) for item in value]
        return constants.make_tuple(items, list(getattr(value, "_fields", [])))
    if type(value).__name__ == "TensorDescriptor":
        base = _argument(value.base, name, "", regions)
        return descriptor_of(base, value.shape, value.strides, value.block_shape, value.padding)
    if isinstance(value, bool):
        return value_of(annotation or "i1", value)
    if isinstance(value, int):
        usual = "i32" if -(2**31) <= value < 2**31 else "i64" if value < 2**63 else "u64"
        return value_of(annotation or usual, value)
    return value_of(annotation or "fp32", value) if isinstance(value, float) else value


def _run(
    function: JITFunction, /, *positional: object, grid: _Grid, warmup: bool, **given: object
) -> "_Compiled":
    if warmup or given.get("launch_cooperative_grid"):
        needs_gpu("`warmup`" if warmup else "a cooperative launch")
    for hook in function.pre_run_hooks:
        hook(*positional, **given)
    named = {name: given[name] for name in function.arg_names if name in given}
    bound = function.signature.bind(*positional, **named)
    bound.apply_defaults()
    sizes = [*(grid(bound.arguments) if callable(grid) else grid), 1, 1][:3]
    if any(size > limit for size, limit in zip(sizes, _GRID_LIMITS, strict=True)):
        raise ValueError(f"the grid {tuple(sizes)} is larger than a GPU allows, {_GRID_LIMITS}")
    if math.prod(sizes) > Limits.most_programs:
        raise ValueError(f"the grid {tuple(sizes)} has more than {Limits.most_programs} programs")
    regions: list[Region] = []
    arguments = [
        value if p.is_constexpr else _argument(value, p.name, p.annotation_type, regions)
        for p, value in zip(function.params, bound.arguments.values(), strict=True)
    ]
    passed = {region.start for region in regions}
    others = (_region_of(storage, "a tensor whose address was taken") for storage in _addressed)
    regions += [region for region in others if region.start not in passed]
    grid_runner(function, arguments, sizes, Memory(regions))
    fixed = {p.name: bound.arguments[p.name] for p in function.params if p.is_constexpr}
    return _Compiled(function, fixed)


class _Compiled:
    """What a launch returns. A launch cache calls it again, with a value for every parameter."""

    def __init__(self, function: JITFunction, constexprs: dict[str, object]) -> None:
        self._function, self._constexprs = function, constexprs

    def __getitem__(self, grid: _Grid) -> Callable[..., object]:
        def launch(*values: object) -> object:
            named = dict(zip(self._function.arg_names, values, strict=True)) | self._constexprs
            return self._function.run(grid=grid, warmup=False, **named)

        return launch


def install() -> None:
    JITFunction.run = functools.partialmethod(_run)
    torch.Tensor.data_ptr = _noting_data_ptr
