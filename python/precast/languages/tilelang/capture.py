"""Replaces TileLang's compile step, so that user code can reach it with no GPU."""

import copy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NoReturn

from tilelang.autotuner.tuner import AutoTuneImpl

from precast.base import constants
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.languages.tilelang.language import RELEASE
from precast.messages.common import Constants

if TYPE_CHECKING:
    from tvm import tirx


def _refuse_running(*arguments: object) -> NoReturn:
    raise Failure(
        "refused",
        "this needs a compiled TileLang kernel, and kernels are imported without a GPU",
        hint='move it under `if __name__ == "__main__":`',
    )


@dataclass(eq=False)
class Program:
    """What `tilelang.compile` was given, in place of the kernel that it returns."""

    prim_func: "tirx.PrimFunc"
    out_idx: list[int]
    pass_configs: dict[str, UserValue]

    made: ClassVar[list["Program"]] = []
    on_call: ClassVar[Callable[..., object]] = _refuse_running

    def __call__(self, *arguments: object) -> object:
        return Program.on_call(self, *arguments)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        _refuse_running()


def _listed(value: UserValue) -> list[UserValue]:
    return [] if value is None else [value] if isinstance(value, str | int) else list(value)


def _capture(
    func: "tirx.PrimFunc",
    out_idx: int | list[int] | None,
    pass_configs: dict[str, UserValue] | None,
    compile_flags: str | list[str] | None,
    **ignored: object,
) -> Program:
    """The manifest names the target, and there is no host code for a back end to run."""
    RELEASE.require()
    configs = {getattr(key, "value", key): value for key, value in (pass_configs or {}).items()}
    flags = "tl.device_compile_flags"
    configs[flags] = [str(flag) for flag in _listed(configs.get(flags)) + _listed(compile_flags)]
    outputs = [int(index) % len(func.params) for index in _listed(out_idx)]
    Program.made.append(Program(func, outputs, configs))
    return Program.made[-1]


class Tuning:
    """The configurations of the autotuner that was last called."""

    offered: ClassVar[list[Constants]] = [{}]
    wanted: ClassVar[Constants | None] = None


def _row_of(config: dict[str, UserValue]) -> Constants:
    def name_of(key: object) -> str:
        return str(getattr(key, "value", key))

    passes = {name_of(key): value for key, value in (config.get("pass_configs") or {}).items()}
    settings = {key: value for key, value in config.items() if key != "pass_configs"} | passes
    return {
        key: str(value) if isinstance(value, str) else constants.encode(value)
        for key, value in settings.items()
    }


def _use_first_configuration(
    tuner: AutoTuneImpl, /, *positional: object, **given: UserValue
) -> object:
    """Uses the first one that agrees with the arguments, unless a tuning file names another."""
    wants_kernel = given.pop("__return_kernel", False)
    configs = tuner.configs(*positional, **given) if callable(tuner.configs) else tuner.configs
    fixed = dict(zip(tuner.jit_impl.signature.parameters, positional, strict=False)) | given
    agreeing = [c for c in configs if all(fixed.get(key, v) == v for key, v in c.items())]
    agreeing = agreeing or [configs[0]]
    if Tuning.wanted is not None:
        Tuning.offered = list(map(_row_of, agreeing))
    is_offered = Tuning.wanted in Tuning.offered
    config = dict(agreeing[Tuning.offered.index(Tuning.wanted or {}) if is_offered else 0])
    jit = copy.copy(tuner.jit_impl)
    jit.pass_configs = {**(jit.pass_configs or {}), **(config.pop("pass_configs", None) or {})}
    given |= {key: value for key, value in config.items() if key not in fixed}
    return (jit.compile if wants_kernel else jit)(*positional, **given)


def install() -> None:
    vars(sys.modules["tilelang.jit"])["cached"] = _capture
    AutoTuneImpl.__call__ = _use_first_configuration
