"""Runs cuTile's front end, and then tileiras."""

import base64
import dataclasses
import hashlib
import re
import tempfile

import cuda.tile as ct
from cuda.tile import _compile, _exception
from cuda.tile._cext import TileContext
from cuda.tile._context import TileContextConfig
from cuda.tile.compilation import CallingConvention, KernelSignature

from precast.base import constants
from precast.base.failures import Failure, is_machinery, place
from precast.base.user_values import UserValue
from precast.languages.cutile import tileiras
from precast.languages.cutile.language import RELEASE
from precast.languages.cutile.messages import ArgumentType, Compile, CompiledKernel
from precast.languages.cutile.signatures import constraints_for
from precast.languages.cutile.writes import find_uses
from precast.messages.common import Constants, Image, Problem, Target

DEPENDENT_LAUNCH = "launch_pdl"
OPTIONS = ("num_ctas", "occupancy", "opt_level", "num_worker_warps", DEPENDENT_LAUNCH)


def _failure(error: Exception, kernel: UserValue) -> Failure:
    """Points at the innermost line of the user's code, or else at the kernel."""
    code, location = kernel._pyfunc.__code__, getattr(error, "loc", None)
    while location is not None and is_machinery(location.filename or "<"):
        location = location.call_site
    if location is None:
        where = place(code.co_filename, code.co_firstlineno)
    else:
        where = place(location.filename, location.line, location.col)
    summary, _, details = str(getattr(error, "message", error)).partition("\n")
    if isinstance(error, _exception.TileCompilerError):
        return Failure("compiler", "tileiras has failed", details=error.message, place=where)
    return Failure.of(Problem("kernel", summary, details=details, place=where, is_lasting=True))


def _run(
    kernel: UserValue,
    arguments: list[ArgumentType],
    options: Constants,
    target: Target,
    **wanted: object,
) -> UserValue:
    hints = constants.decode_all({k: v for k, v in options.items() if k != DEPENDENT_LAUNCH})
    symbol = re.sub(r"\W", "_", kernel._pyfunc.__name__, flags=re.ASCII)
    try:
        parameters = constraints_for(kernel, arguments)
        return _compile.compile_tile(
            kernel._annotated_function,
            [KernelSignature(parameters, CallingConvention.cutile_python_v3(), symbol)],
            sm_arch=f"sm_{target.architecture}",
            compiler_options=dataclasses.replace(kernel._compiler_options, **hints),
            debug_info="none",  # it would put paths into the binary
            **wanted,
        )
    except (ct.TileError, TypeError, ValueError) as error:
        raise _failure(error, kernel) from None


def identity_of(
    kernel: UserValue, arguments: list[ArgumentType], options: Constants, target: Target
) -> str:
    """A hash of the kernel's code, which covers every value that it reads. It needs no tileiras."""
    result = _run(
        kernel,
        arguments,
        options,
        target,
        bytecode_version=_compile._SUPPORTED_VERSIONS[-1],
        return_bytecode=True,
        return_cubin=False,
    )
    level = kernel._compiler_options.opt_level_for_target(f"sm_{target.architecture}")
    return hashlib.sha256(result.bytecode + bytes([level])).hexdigest()


def compile_kernel(kernel: UserValue, request: Compile) -> CompiledKernel:
    generators = [f"{RELEASE.distribution} {RELEASE.installed()}", f"tileiras {tileiras.release()}"]
    with tempfile.TemporaryDirectory() as folder:
        settings = TileContextConfig(
            temp_dir=folder,
            compiler_timeout_sec=None,
            enable_crash_dump=False,
            cache_dir=None,  # Precast's own cache must see every file that the compiler reads
            cache_size_limit=0,
        )
        result = _run(
            kernel,
            request.arguments,
            request.options,
            request.target,
            context=TileContext(config=settings),
            return_final_ir=True,
        )
    apart = constraints_for(kernel, request.arguments, may_alias=False)
    arrays, has_hidden_accesses = find_uses(result.final_ir[0], apart)
    return CompiledKernel(
        function=result.kernel_signatures[0].symbol,
        image=Image(base64.b64encode(result.cubin).decode(), "", generators),
        arrays=arrays,
        is_dependent_launch=bool(request.options.get(DEPENDENT_LAUNCH)),
        has_hidden_accesses=has_hidden_accesses,
    )
