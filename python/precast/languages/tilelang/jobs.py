"""The jobs that find a program, say what it takes, and lower it to CUDA C++ and launches."""

import inspect
import json
import platform
import shlex
import sys
from typing import Any

import tilelang
from tilelang import tvm
from tilelang.autotuner.tuner import AutoTuneImpl
from tilelang.jit import JITImpl
from tvm import tirx

from precast.base import sources
from precast.base.channel import Message
from precast.base.dtypes import torch_name
from precast.base.failures import Failure
from precast.languages.tilelang import release
from precast.languages.tilelang.capture import Program, Tuning
from precast.languages.tilelang.host import HostReader
from precast.languages.tilelang.interface import parameters_of
from precast.languages.triton import constants


def _decode(value: Any) -> Any:
    if isinstance(value, dict) and "dtype" in value:
        return tilelang.language.dtype(torch_name(value["dtype"]))
    return constants.decode(value)


def _call(factory: Any, arguments: Message) -> Any:
    build = factory.compile if isinstance(factory, JITImpl | AutoTuneImpl) else factory
    try:
        return build(**{name: _decode(value) for name, value in arguments.items()})
    except (TypeError, ValueError) as error:
        if not any(phrase in str(error) for phrase in ("required", "value for constexpr")):
            raise
        message = str(error).splitlines()[0]
        raise Failure("missing_constant", message, hint="add it to `constants`") from None


def _elaborate(factory: Any, given: Message) -> tuple[Any, list[str]]:
    jit = factory.jit_impl if isinstance(factory, AutoTuneImpl) else factory
    parameters = (jit.signature if isinstance(jit, JITImpl) else inspect.signature(jit)).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return _call(factory, given), list(given)
    tensors = jit.func.tensor_args if isinstance(jit, JITImpl) else {}
    names = [name for name in parameters if name not in tensors]
    if not tensors:
        return _call(factory, {name: given[name] for name in names if name in given}), names
    # In the eager style, the names of the `T.const` sizes are known only once it has run.
    found = _call(factory, given)
    templates = jit.func.p1_cache.values()
    return found, names + sorted({size[3] for t in templates for size in t.matcher.values()})


def _find_program(request: Message) -> tuple[Program, list[str]]:
    """Also gives the names of the constants that it can take."""
    found = sources.resolve(request["source"])
    names: list[str] = []
    if callable(found) and not isinstance(found, Program | tirx.PrimFunc):
        Program.made.clear()
        found, names = _elaborate(found, request["constants"])
        if not isinstance(found, Program | tirx.PrimFunc) and len(Program.made) == 1:
            found = Program.made[0]
    if isinstance(found, tirx.PrimFunc):
        found = tilelang.compile(found)
    if not isinstance(found, Program):
        raise Failure(
            "refused",
            f"`{request['source']['name']}` gives a {type(found).__name__}, not one program",
            hint="name a prim_func, or a function that returns one or compiles just one",
        )
    return found, names


def _nvcc_options(configs: Message) -> Message:
    """What TileLang would give nvcc, less the line information."""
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
    return {"flags": flags, "include_folders": folders, "library_folders": libraries}


def _lower(program: Program, target: Any) -> Message:
    parameters = parameters_of(program.prim_func)
    with tvm.transform.PassContext(opt_level=3, config=program.pass_configs), target:
        artifact = tilelang.lower(program.prim_func, target=target)
    kernels = {str(f.attrs["global_symbol"]): f for f in artifact.device_mod.functions.values()}
    reader = HostReader(parameters, kernels)
    (host,) = artifact.host_mod.functions.values()
    reader.read(host)
    return {
        "launches": reader.launches,
        "temporaries": reader.temporaries,
        "cuda": {"text": artifact.kernel_source, **_nvcc_options(program.pass_configs)},
        "generators": [
            f"python {platform.python_version()}",
            f"torch {sys.modules['torch'].__version__}",
            f"tilelang {release.installed()}",
        ],
    }


def run(request: Message) -> Message:
    architecture = request["target"]["name"].replace("compute_", "sm_")
    target = tvm.target.Target({"kind": "cuda", "arch": architecture})
    if "trace" in request:
        from precast.capture import job, tilelang_calls

        job.run_again(request["trace"])
        return _lower(tilelang_calls.called[request["call"]], target)
    is_listing = request["job"] == "tilelang.configs"
    Tuning.wanted = {} if is_listing else json.loads(request["config"] or "null")
    with target:
        program, names = _find_program(request)
    if is_listing:
        return {"configs": Tuning.offered}
    parameters = [parameter.describe() for parameter in parameters_of(program.prim_func)]
    lowered = _lower(program, target) if request["job"] == "tilelang.lower" else {}
    return {"parameters": parameters, "constants": names, **lowered}
