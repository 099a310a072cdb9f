"""The job that compiles one variant, and says how its binary is called."""

import base64
import dataclasses
import platform
import re
import sys
from typing import Any

import triton

from precast.base.channel import Message
from precast.base.failures import Failure
from precast.base.inputs import Recorder
from precast.base.target_device import gpu_target
from precast.languages.triton import constants, versions
from precast.languages.triton.errors import compile_failure
from precast.languages.triton.kernels import find_function, find_kernel
from precast.languages.triton.scratch import make_repeatable
from precast.languages.triton.writes import find_writes

_Path = tuple[int, ...]


class _Signature:
    """The arguments as Triton's compiler takes them. A path leads to an item of a nested tuple."""

    def __init__(self, function: Any, arguments: list[Message], backend: Any) -> None:
        self._function = function
        self._backend = backend
        self.constants: dict[_Path, Any] = {}
        self.attributes: dict[_Path, Any] = {}
        self._passed: list[tuple[_Path, Message]] = []
        self.types = {
            name: self._type_of((index,), arguments[index])
            for index, name in enumerate(function.arg_names)
        }

    def _type_of(self, path: _Path, argument: Message) -> Any:
        if "constant" in argument:
            self.constants[path] = constants.decode(argument["constant"])
            return "constexpr"
        if "items" in argument:
            items = [self._type_of((*path, i), item) for i, item in enumerate(argument["items"])]
            return constants.make_tuple(items, argument["fields"])
        self._passed.append((path, argument))
        if "descriptor" in argument:
            return (
                f"tensordesc<{argument['descriptor']}{argument['block']}{self._layout(argument)}>"
            )
        if argument["is_multiple_of_16"]:
            self.attributes[path] = self._backend.parse_attr("D")
        is_const = self._function.params[path[0]].is_const
        return argument["type"].replace("*", "*k") if is_const else argument["type"]

    def _layout(self, descriptor: Message) -> str:
        """A Gluon descriptor carries its layout in shared memory."""
        if not self._function.is_gluon():
            return ""
        from triton.experimental.gluon.language import NVMMASharedLayout

        dtype = constants.dtype_named(descriptor["descriptor"])
        layout = NVMMASharedLayout.get_default_for(descriptor["block"], dtype)
        if descriptor["swizzle_bytes"] >= 0:
            layout = dataclasses.replace(layout, swizzle_byte_width=descriptor["swizzle_bytes"])
        return f",{layout!r}"

    def pointers(self, slots: list[Message]) -> set[int]:
        """Which of the slots hold addresses."""
        paths = {path for path, given in self._passed if given.get("type", "*").startswith("*")}
        return {index for index, slot in enumerate(slots) if slot["path"] in paths}

    def slots(self, metadata: Any) -> list[Message]:
        lowerings = iter(getattr(metadata, "tensordesc_meta", None) or [])
        slots = []
        for path, argument in self._passed:
            parts: list[Message] = [{"part": "value"}]
            if "descriptor" in argument:
                parts = versions.descriptor_slots(len(argument["block"]), next(lowerings, None))
            slots += [{**part, "path": path} for part in parts]
        return slots


def _function_of(request: Message) -> tuple[Any, Message]:
    """The source itself or a kernel that it launches, and how `precast test` can find that."""
    if "kernel" in request:
        return find_function(request["kernel"]), {"kernel": request["kernel"]}
    if "trace" in request:
        from precast.capture.job import find_launched_kernel

        function, identity = find_launched_kernel(request["trace"], request["launch"])
        return function, {"local_name": function.fn.__qualname__, "identity": identity}
    return find_kernel(request["source"]).function, {"source": request["source"]}


def _recipe(request: Message, origin: Message, slots: list[Message], compiled: Any) -> Message:
    """What `precast test` needs to run the source in place of the binary."""
    return {
        **origin,
        "arguments": request["arguments"],
        "options": request["options"],
        "slots": [{key: s[key] for key in ("part", "path", "type") if key in s} for s in slots],
        "is_cooperative": bool(compiled.metadata.launch_cooperative_grid),
        "uses_tf32": ".tf32" in compiled.asm.get("ptx", ""),
    }


def compile_kernel(request: Message, recorder: Recorder) -> Message:
    function, origin = _function_of(request)
    target = gpu_target(request["target"])
    backend = triton.compiler.make_backend(target)
    signature = _Signature(function, request["arguments"], backend)
    options = {name: constants.decode(value) for name, value in request["options"].items()}
    options["debug"] = options.get("debug", function.debug) or triton.knobs.runtime.debug
    generators = [f"python {platform.python_version()}", f"triton {triton.__version__}"]
    if "torch" in sys.modules:
        generators.append(f"torch {sys.modules['torch'].__version__}")
    if target.backend == "cuda":
        assembler = versions.assembler(target.arch)
        recorder.add_program(assembler.path)
        generators.append(f"ptxas {assembler.version}")
        if target.arch >= 100:
            make_repeatable(assembler)

    source = versions.source_class(function)(
        function, signature.types, signature.constants, signature.attributes
    )

    def run_compiler() -> Any:
        return triton.compile(source, target, vars(backend.parse_options(options)))

    try:
        compiled = run_compiler()
    except Exception as error:
        raise compile_failure(error, function, run_compiler) from None
    metadata = compiled.metadata
    if feature := versions.unsupported_feature(metadata):
        raise Failure("refused", f"Precast cannot launch a kernel that uses {feature}")

    slots = signature.slots(metadata)
    writes = find_writes(compiled, backend)
    for index, operation in writes.operations.items():
        if index < len(slots):  # otherwise the check against the binary has more to say
            slots[index]["written_by"] = operation
    return {
        "function": metadata.name,
        "binary": base64.b64encode(compiled.kernel).decode(),
        "generators": generators,
        "ptx": re.sub(r"[ \t]+\n", "\n", compiled.asm["ptx"])
        if request["target"]["is_ptx"]
        else None,
        # Warp specialisation adds warps to those that were asked for.
        "threads": metadata.num_warps * metadata.warp_size,
        "cluster_blocks": metadata.num_ctas,
        "shared_bytes": metadata.shared,
        "tensor_memory_columns": getattr(metadata, "tmem_size", 0) or 0,
        "is_cooperative": bool(metadata.launch_cooperative_grid),
        "is_dependent_launch": bool(getattr(metadata, "launch_pdl", False)),
        "slots": slots + versions.hidden_slots(metadata),
        "has_hidden_accesses": not writes.is_whole
        or bool(writes.escaping & signature.pointers(slots)),
        "recipe": _recipe(request, origin, slots, compiled),
    }
