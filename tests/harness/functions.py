"""Calls an exported function, with tensors that are made from the comments in its header."""

import ctypes
import re
from dataclasses import dataclass

import torch

_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}
_DTYPES |= {"fp64": torch.float64, "i1": torch.bool}
_DTYPES |= {f"i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)}
_TENSOR = re.compile(
    r"(input|output|updated in place), (\w+)\[(.*?)\](?: strides\((.*)\))?(, or NULL)?"
)
_POISON = 255  # NaN in every float type


def _numbers(formulas, values):
    return eval(f"[{formulas}]", {"cdiv": lambda a, b: -(-a // b)}, values)


@dataclass
class TensorParameter:
    role: str
    dtype: torch.dtype
    sizes: str
    strides: str | None

    def make(self, values, device, shift):
        """Returns a poisoned tensor that starts `shift` elements past an aligned address."""
        sizes = _numbers(self.sizes, values)
        layout = torch.empty(sizes, device="meta")
        strides = _numbers(self.strides, values) if self.strides else layout.stride()
        reach = (
            torch.empty_strided(sizes, strides, dtype=torch.int8, device="meta")
            .untyped_storage()
            .size()
        )
        memory = torch.empty(reach + shift, dtype=self.dtype, device=device)
        memory.view(torch.uint8).fill_(_POISON)
        return memory.as_strided(sizes, strides, shift)


class Function:
    def __init__(self, library, name):
        self.library, self.name = library, name
        before = library.header.partition(f"\nint {library.name}_{name}(")[0]
        notes = dict(re.findall(r"@param (\w+) (.*)", before.rpartition("/**")[2]))
        self.parameters = list(notes)
        self.tensors = {
            parameter: TensorParameter(found[1], _DTYPES[found[2]], found[3], found[4])
            for parameter, note in notes.items()
            if (found := _TENSOR.fullmatch(note))
        }
        self.dimensions = [p for p, note in notes.items() if re.match("from|one of|always", note)]
        self._fixed = {p: int(note[7:]) for p, note in notes.items() if note.startswith("always")}

    def arguments(self, values, device, shift=0):
        """`values` has the dimensions and scalars, and None for the tensors to leave out."""
        arguments = {**self._fixed, **values}
        for name, parameter in self.tensors.items():
            if name not in arguments:
                tensor = arguments[name] = parameter.make(arguments, device, shift)
                if parameter.role != "output":
                    scale = 1 if tensor.is_floating_point() else 9
                    tensor.copy_(scale * torch.randn(tensor.shape, device=device))
        return arguments

    def copy_of(self, arguments):
        def copied(tensor):
            memory = tensor.untyped_storage().clone()
            return tensor.new_empty(0).set_(
                memory, tensor.storage_offset(), tensor.shape, tensor.stride()
            )

        return {n: copied(v) if isinstance(v, torch.Tensor) else v for n, v in arguments.items()}

    def inputs(self, arguments):
        """Returns the arguments that the Python function takes."""
        outputs = [name for name, tensor in self.tensors.items() if tensor.role == "output"]
        return {n: arguments[n] for n in self.parameters if n not in outputs + self.dimensions}

    def workspace_bytes(self, arguments, kind="workspace"):
        size = ctypes.c_size_t()
        dimensions = ({**self._fixed, **arguments}[name] for name in self.dimensions)
        status = getattr(self.library, f"{self.name}_{kind}")(*dimensions, ctypes.byref(size))
        assert status == 0, self.library.error
        return size.value

    def in_c_order(self, arguments, workspace=None):
        size = 0 if workspace is None else len(workspace)
        return [*(arguments[name] for name in self.parameters), workspace, size]

    def poisoned_workspace(self, arguments):
        return torch.full(
            [self.workspace_bytes(arguments)], _POISON, dtype=torch.uint8, device="cuda"
        )

    def run(self, arguments, workspace=None, stream=None):
        self.library.run(self.name, *self.in_c_order(arguments, workspace), stream=stream)

    def bind(self, arguments, workspace=None, stream=None):
        handle = ctypes.c_void_p()
        values = [*self.in_c_order(arguments, workspace), ctypes.byref(handle)]
        self.library.run(f"{self.name}_bind", *values, stream=stream)
        return handle
