"""The job that compiles one variant, and says how its binary is called."""

import base64
import dataclasses
import platform
import re
import sys
from typing import TYPE_CHECKING

import triton

from precast.base import constants
from precast.base.failures import Failure
from precast.base.inputs import Recorder
from precast.base.target_device import gpu_target
from precast.base.user_values import UserValue
from precast.languages.triton import descriptions, recipes, run_time_constants, versions
from precast.languages.triton.argument_types import PassedType
from precast.languages.triton.errors import compile_failure
from precast.languages.triton.kernels import find_function, find_kernel
from precast.languages.triton.messages import (
    ArgumentType,
    Compile,
    CompiledKernel,
    DescriptorType,
    Slot,
    TupleType,
    ValueType,
)
from precast.languages.triton.scratch import make_repeatable, scratch_for_compile
from precast.languages.triton.writes import find_writes
from precast.messages.common import ConstantArgument, Image

if TYPE_CHECKING:
    from triton.backends.compiler import BaseBackend
    from triton.runtime.jit import JITFunction

_Path = tuple[int, ...]


class _Signature:
    """The arguments as Triton's compiler takes them. A path leads to an item of a nested tuple."""

    def __init__(
        self, function: "JITFunction", arguments: list[ArgumentType], backend: "BaseBackend"
    ) -> None:
        self._function = function
        self._backend = backend
        self.constants: dict[_Path, object] = {}
        self.attributes: dict[_Path, object] = {}
        self._passed: list[tuple[_Path, PassedType]] = []
        self.types = {
            name: self._type_of((index,), arguments[index])
            for index, name in enumerate(function.arg_names)
        }

    def _type_of(self, path: _Path, argument: ArgumentType) -> str | tuple[object, ...]:
        if isinstance(argument, ConstantArgument):
            self.constants[path] = constants.decode(argument.constant)
            return "constexpr"
        if isinstance(argument, TupleType):
            items = [self._type_of((*path, i), item) for i, item in enumerate(argument.items)]
            return constants.make_tuple(items, argument.fields)
        self._passed.append((path, argument))
        if isinstance(argument, DescriptorType):
            return f"tensordesc<{argument.element_type}{argument.block}{self._layout(argument)}>"
        if argument.is_multiple_of_16:
            self.attributes[path] = self._backend.parse_attr("D")
        is_const = self._function.params[path[0]].is_const
        return argument.type.replace("*", "*k") if is_const else argument.type

    def _layout(self, descriptor: DescriptorType) -> str:
        """A Gluon descriptor carries its layout in shared memory."""
        if not self._function.is_gluon():
            return ""
        from triton.experimental.gluon.language import NVMMASharedLayout

        dtype = constants.dtype_named(descriptor.element_type)
        layout = NVMMASharedLayout.get_default_for(descriptor.block, dtype)
        if descriptor.swizzle_bytes >= 0:
            layout = dataclasses.replace(layout, swizzle_byte_width=descriptor.swizzle_bytes)
        return f",{layout!r}"

    def is_pointer(self, path: _Path) -> bool:
        return any(
            isinstance(given, DescriptorType) or given.type.startswith("*")
            for passed, given in self._passed
            if passed == path
        )

    def pointers(self, slots: list[Slot]) -> set[int]:
        """Which of the slots hold addresses."""
        return {index for index, slot in enumerate(slots) if self.is_pointer(tuple(slot.path))}

    def slots(self, metadata: UserValue) -> list[Slot]:
        lowerings = iter(getattr(metadata, "tensordesc_meta", None) or [])
        slots = []
        for path, argument in self._passed:
            parts = [Slot("value")]
            if isinstance(argument, DescriptorType):
                parts = versions.descriptor_slots(len(argument.block), next(lowerings, None))
            slots += [dataclasses.replace(part, path=list(path)) for part in parts]
        return slots


def _find_function(request: Compile, recipe: recipes.Recipe) -> "JITFunction":
    """The source itself or a kernel that it launches. Notes in the recipe how to find it again."""
    if request.generated is not None:
        recipe.kernel = request.generated
    elif request.captured is not None:
        recipe.kernel = descriptions.read_function(request.captured)
    if recipe.kernel is not None:
        return find_function(recipe.kernel)
    if request.retrace is not None:
        from precast.languages.triton.recorder import find_launched_kernel  # imports PyTorch

        function, recipe.identity = find_launched_kernel(request.retrace)
        recipe.local_name = function.fn.__qualname__
        return function
    recipe.source = request.source
    return find_kernel(request.source).function


class Compilation:
    """A request, in the terms of Triton's compiler."""

    def __init__(self, request: Compile) -> None:
        self.recipe = recipes.Recipe(
            request.arguments, [], is_cooperative=False, uses_tf32=False, options=request.options
        )
        self.function = _find_function(request, self.recipe)
        self.target = gpu_target(request.target)
        self.backend = triton.compiler.make_backend(self.target)
        self.signature = _Signature(self.function, request.arguments, self.backend)
        self._options = constants.decode_all(request.options)
        is_debug = self._options.get("debug", self.function.debug)
        self._options["debug"] = is_debug or triton.knobs.runtime.debug
        # The types of the tl.constexpr parameters that are passed at run time, by their index.
        self.run_time_constants = {
            index: argument.type
            for index, argument in enumerate(request.arguments)
            if isinstance(argument, ValueType) and self.function.params[index].is_constexpr
        }
        if self.run_time_constants:
            run_time_constants.adapt_compiler()

    def source(self) -> UserValue:
        signature = self.signature
        return versions.source_class(self.function)(
            self.function, signature.types, signature.constants, signature.attributes
        )

    def parsed_options(self) -> UserValue:
        return self.backend.parse_options(self._options)

    def assumptions(
        self, compiled: "triton.compiler.CompiledKernel", slots: list[Slot]
    ) -> list[str]:
        names = {
            position: f"p{slot.path[0]}"
            for position, slot in enumerate(slots)
            if self.run_time_constants.get(slot.path[0]) == "i64"
        }
        if not names:
            return []
        text = compiled.asm["ttir" if "ttir" in compiled.asm else "ttgir"]
        return run_time_constants.find_conditions(text, compiled.metadata.name, names)


def compile_kernel(request: Compile, recorder: Recorder) -> CompiledKernel:
    with scratch_for_compile():
        return _compile(request, recorder)


def _compile(request: Compile, recorder: Recorder) -> CompiledKernel:
    compilation = Compilation(request)
    recipe, signature, target = compilation.recipe, compilation.signature, compilation.target
    generators = [f"python {platform.python_version()}", f"triton {triton.__version__}"]
    if "torch" in sys.modules:
        generators.append(f"torch {sys.modules['torch'].__version__}")
    if target.backend == "cuda":
        assembler = versions.assembler(target.arch)
        recorder.add_program(assembler.path)
        generators.append(f"ptxas {assembler.version}")
        if target.arch >= 100:
            make_repeatable(assembler)

    source = compilation.source()

    def run_compiler() -> "triton.compiler.CompiledKernel":
        return triton.compile(source, target, vars(compilation.parsed_options()))

    try:
        compiled = run_compiler()
    except Exception as error:
        failure = compile_failure(error, compilation.function, run_compiler)
        names = [compilation.function.arg_names[i] for i in compilation.run_time_constants]
        if names and not failure.problem.is_lasting:
            failure.problem.hint = run_time_constants.hint_for_failure(names)
        raise failure from None
    metadata = compiled.metadata
    if feature := versions.unsupported_feature(metadata):
        raise Failure("refused", f"Precast cannot launch a kernel that uses {feature}")

    slots = signature.slots(metadata)
    writes = find_writes(compiled, compilation.backend)
    for index, operation in writes.operations.items():
        if index < len(slots):  # otherwise the check against the binary has more to say
            slots[index].written_by = operation
    recipe.slots = [recipes.Slot(slot.part, slot.path, slot.type) for slot in slots]
    recipe.is_cooperative = bool(metadata.launch_cooperative_grid)
    recipe.uses_tf32 = ".tf32" in compiled.asm.get("ptx", "")
    ptx = re.sub(r"[ \t]+\n", "\n", compiled.asm["ptx"]) if request.target.is_ptx else ""
    return CompiledKernel(
        function=metadata.name,
        image=Image(base64.b64encode(compiled.kernel).decode(), ptx, generators),
        # Warp specialisation adds warps to those that were asked for.
        threads=metadata.num_warps * metadata.warp_size,
        cluster_blocks=metadata.num_ctas,
        shared_bytes=metadata.shared,
        tensor_memory_columns=getattr(metadata, "tmem_size", 0) or 0,
        is_cooperative=recipe.is_cooperative,
        is_dependent_launch=bool(getattr(metadata, "launch_pdl", False)),
        has_hidden_accesses=not writes.is_whole
        or bool(writes.escaping & signature.pointers(slots)),
        slots=slots + versions.hidden_slots(metadata),
        recipe=recipe,
        assumptions=compilation.assumptions(compiled, slots),
    )
