"""All that Precast knows of Triton's internals where they differ between releases."""

import contextlib
import inspect
from typing import TYPE_CHECKING

import triton
from triton.backends.nvidia import compiler as nvidia_compiler

from precast.base.user_values import UserValue
from precast.languages.triton.messages import Slot, SlotPart
from precast.messages.worker import PackageStatus

if TYPE_CHECKING:
    from triton.backends.compiler import GPUTarget
    from triton.knobs import NvidiaTool
    from triton.runtime.jit import JITFunction
    from triton.tools.tensor_descriptor import TensorDescriptor

TESTED = ("3.6.0", "3.9.0")

# The device and the driver number three element types differently.
_DRIVER_ELEMENT_TYPES = {8: 10, 9: 8, 10: 9}


def warm_up() -> None:
    """Does once, before any fork, what Triton would otherwise do in every job."""
    from triton.compiler import code_generator  # noqa: F401
    from triton.runtime import cache

    # It would hash all of Triton, for a cache that lasts one job. The tool's own key covers Triton.
    cache.triton_key = lambda: triton.__version__


def warm_up_for(target: "GPUTarget") -> None:
    """Triton starts ptxas twice to ask for its version, and would do so in every job."""
    if target.backend != "cuda":
        return
    with contextlib.suppress(Exception):  # a job that needs it meets the failure again
        # Opening it makes it an input, so that a warm worker ends if it is replaced.
        open(assembler(target.arch).path, "rb").close()
        triton.compiler.make_backend(target).hash()


def assembler(architecture: int) -> "NvidiaTool":
    """The ptxas that is used for this architecture, with its `path` and `version`."""
    if inspect.signature(nvidia_compiler.get_ptxas).parameters:
        return nvidia_compiler.get_ptxas(architecture)
    return nvidia_compiler.get_ptxas()


def examine_installation() -> list[PackageStatus]:
    """For `precast doctor`."""
    is_tested = triton.__version__ in TESTED
    advice = "" if is_tested else f"this release is untested; {' and '.join(TESTED)} are tested"
    parts = [PackageStatus("triton", True, True, triton.__version__, advice)]
    try:
        found = {tool.path: tool.version for tool in map(assembler, (80, 90, 100))}
    except RuntimeError as error:
        return [*parts, PackageStatus("ptxas", True, False, str(error), "install Triton again")]
    return parts + [
        PackageStatus("ptxas", True, True, f"{version} ({path})") for path, version in found.items()
    ]


def source_class(function: "JITFunction") -> UserValue:
    if function.is_gluon():
        from triton.experimental.gluon._runtime import GluonASTSource

        return GluonASTSource
    return triton.compiler.ASTSource


def descriptor_class(function: "JITFunction") -> UserValue:
    if function.is_gluon():
        from triton.experimental.gluon.nvidia.hopper import TensorDescriptor
    else:
        from triton.tools.tensor_descriptor import TensorDescriptor
    return TensorDescriptor


def descriptor_slots(rank: int, lowering: dict[str, UserValue] | None) -> list[Slot]:
    """The kernel parameters that one host descriptor becomes. `lowering` is Triton's dict."""

    def per_axis(part: SlotPart, type_name: str) -> list[Slot]:
        return [Slot(part, axis=axis, type=type_name) for axis in range(rank)]

    if lowering is None:  # the target has no TMA, so the kernel computes the addresses itself
        head = [Slot("base"), *per_axis("shape", "i64"), *per_axis("stride", "i64")]
        head.append(Slot("pads_with_nan", type="i1"))
        from triton.tools.tensor_descriptor import TensorDescriptor

        if "round_f32_to_tf32" in TensorDescriptor.__dataclass_fields__:
            head.append(Slot("rounds_to_tf32", type="i1"))
    else:
        element_type: int = lowering["elem_type"]
        head = [
            Slot(
                "tensor_map",
                data_type=_DRIVER_ELEMENT_TYPES.get(element_type, element_type),
                swizzle=lowering["swizzle"],
                box=list(lowering["block_size"]),
                values_per_element=2 if lowering["fp4_padded"] else 1,
            )
        ]
    return head + per_axis("shape", "i32") + per_axis("stride", "i64")


def hidden_slots(metadata: UserValue) -> list[Slot]:
    """The parameters that Triton appends: scratch for the kernel, and for its profiler."""
    sizes = [getattr(metadata, f"{use}_scratch_size", 0) or 0 for use in ("global", "profile")]
    return [Slot("scratch", bytes_per_block=size) for size in sizes]


def unsupported_in_descriptor(descriptor: "TensorDescriptor") -> str | None:
    """Names a feature of this descriptor that Precast cannot encode, if it has one."""
    if type(descriptor).__name__ != "TensorDescriptor" or ".amd." in type(descriptor).__module__:
        return f"the type {type(descriptor).__module__}.{type(descriptor).__name__}"
    if getattr(descriptor, "round_f32_to_tf32", False):
        return "round_f32_to_tf32"
    layout = getattr(descriptor, "layout", None)
    if layout is not None and (layout.transposed or layout.fp4_padded):
        return "a transposed or padded layout"
    return None


def unsupported_feature(metadata: UserValue) -> str | None:
    """Names a feature of this compiled kernel that Precast cannot launch, if it has one."""
    if getattr(metadata, "instrumentation_mode", ""):
        return f"instrumentation ({metadata.instrumentation_mode})"
    if (getattr(metadata, "global_scratch_align", 1) or 1) > 256:
        return "scratch memory aligned to more than 256 bytes"
    return None
