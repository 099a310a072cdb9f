"""Finds a program, says what it takes, and lowers it to CUDA C++ and launches."""

import inspect
import platform
import shlex
import sys
from collections.abc import Callable

import tilelang
from tilelang import tvm
from tilelang.autotuner.tuner import AutoTuneImpl
from tilelang.jit import JITImpl
from tvm import tirx

from precast.base import constants, sources
from precast.base.dtypes import torch_name
from precast.base.failures import Failure
from precast.base.user_values import UserValue
from precast.languages.tilelang import dynamic_sizes
from precast.languages.tilelang.capture import Program, Tuning
from precast.languages.tilelang.host import HostReader
from precast.languages.tilelang.interface import parameters_of
from precast.languages.tilelang.language import RELEASE
from precast.languages.tilelang.messages import DeclaredProgram, Interface, LoweredProgram
from precast.messages import nvcc
from precast.messages.common import Constant, Constants, DType, Target


def _decode(value: Constant) -> object:
    if isinstance(value, DType):
        return tilelang.language.dtype(torch_name(value.name))
    return constants.decode(value)


def _call(
    factory: Callable[..., object] | JITImpl | AutoTuneImpl,
    arguments: Constants,
    sizes: dict[str, object],
) -> object:
    build = factory.compile if isinstance(factory, JITImpl | AutoTuneImpl) else factory
    try:
        return build(**{name: _decode(value) for name, value in arguments.items()}, **sizes)
    except (TypeError, ValueError) as error:
        if not any(phrase in str(error) for phrase in ("required", "value for constexpr")):
            raise
        message = str(error).splitlines()[0]
        raise Failure("missing_constant", message, hint="add it to `constants`") from None


def _elaborate(factory: UserValue, request: DeclaredProgram) -> tuple[object, list[str]]:
    given = request.constants
    jit = factory.jit_impl if isinstance(factory, AutoTuneImpl) else factory
    parameters = (jit.signature if isinstance(jit, JITImpl) else inspect.signature(jit)).parameters
    tensors = jit.func.tensor_args if isinstance(jit, JITImpl) else {}
    names = [name for name in parameters if name not in tensors]
    missing = {
        n for n in names if n not in given and parameters[n].default is inspect.Parameter.empty
    }
    replaced = dynamic_sizes.replaced_arguments(
        jit.func.orig_func if isinstance(jit, JITImpl) else jit
    )
    sizes = {name: tilelang.language.dynamic(name) for name in request.sizes if name in missing}
    sizes |= dict.fromkeys(sorted(missing & replaced), dynamic_sizes.PLACEHOLDER)
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return _call(factory, given, sizes), list(given)
    if not tensors:
        return _call(factory, {name: given[name] for name in names if name in given}, sizes), names
    # In the eager style, the names of the `T.const` sizes are known only once it has run.
    found = _call(factory, given, sizes)
    templates = jit.func.p1_cache.values()
    return found, names + sorted({size[3] for t in templates for size in t.matcher.values()})


def _find_program(request: DeclaredProgram) -> tuple[Program, list[str]]:
    found = sources.resolve(request.source)
    names: list[str] = []
    if callable(found) and not isinstance(found, Program | tirx.PrimFunc):
        Program.made.clear()
        found, names = _elaborate(found, request)
        if not isinstance(found, Program | tirx.PrimFunc) and len(Program.made) == 1:
            found = Program.made[0]
    if isinstance(found, tirx.PrimFunc):
        found = tilelang.compile(found)
    if not isinstance(found, Program):
        raise Failure(
            "refused",
            f"`{request.source.name}` gives a {type(found).__name__}, not one program",
            hint="name a prim_func, or a function that returns one or compiles just one",
        )
    return found, names


def _source_for_nvcc(text: str, configs: dict[str, UserValue]) -> nvcc.Source:
    """With the options that TileLang would give nvcc, less the line information."""
    flags = ["-O3"]
    if configs.get("tl.enable_fast_math"):
        flags.append("--use_fast_math")
    if (level := configs.get("tl.ptxas_register_usage_level")) is not None:
        flags.append(f"--ptxas-options=--register-usage-level={int(level)}")
    folders = []
    words = iter(word for flag in configs["tl.device_compile_flags"] for word in shlex.split(flag))
    for word in words:
        if word.startswith("-I"):
            folders.append(word[2:] or next(words))
        else:
            flags.append(word)
    libraries = [tilelang.env.TILELANG_TEMPLATE_PATH, tilelang.env.CUTLASS_INCLUDE_DIR]
    return nvcc.Source(text, flags, folders, libraries)


def _tvm_target(target: Target) -> tvm.target.Target:
    return tvm.target.Target({"kind": "cuda", "arch": target.name.replace("compute_", "sm_")})


def find(request: DeclaredProgram, config: Constants | None) -> tuple[Program, list[str]]:
    """Also gives the names of the constants that it can take."""
    Tuning.wanted = config
    with _tvm_target(request.target):
        return _find_program(request)


def configs_of(request: DeclaredProgram) -> list[Constants]:
    find(request, {})  # an autotuner lists its configurations only if one is wanted
    return Tuning.offered


def interface_of(program: Program, constant_names: list[str]) -> Interface:
    return Interface([each.describe() for each in parameters_of(program.prim_func)], constant_names)


def lower(program: Program, gpu: Target) -> LoweredProgram:
    target = _tvm_target(gpu)
    parameters = parameters_of(program.prim_func)
    with tvm.transform.PassContext(opt_level=3, config=program.pass_configs), target:
        artifact = tilelang.lower(program.prim_func, target=target)
    kernels = {str(f.attrs["global_symbol"]): f for f in artifact.device_mod.functions.values()}
    reader = HostReader(parameters, kernels)
    (host,) = artifact.host_mod.functions.values()
    reader.read(host)
    return LoweredProgram(
        launches=reader.launches,
        temporaries=reader.temporaries,
        code=_source_for_nvcc(artifact.kernel_source, program.pass_configs),
        generators=[
            f"python {platform.python_version()}",
            f"torch {sys.modules['torch'].__version__}",
            f"tilelang {RELEASE.installed()}",
        ],
    )
