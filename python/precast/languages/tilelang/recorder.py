"""Records calls of TileLang programs, and checks their tensors as TileLang's host code would."""

from functools import partial

import torch
from tilelang.jit import JITImpl
from tilelang.language.eager.builder import TirTemplate
from tvm import tirx
from tvm_ffi import structural_equal

from precast.base.language import CallRecorder
from precast.base.user_values import UserValue
from precast.capture import numbers, recording
from precast.capture.calls import Caller
from precast.capture.conditions import any_of
from precast.capture.declared import torch_dtype
from precast.capture.numbers import Size, compare, is_symbolic, pinned, text_of
from precast.capture.tensors import Tensor, tensor_of, view_of
from precast.capture.views import allocate
from precast.languages.tilelang import dynamic_sizes
from precast.languages.tilelang.capture import Program
from precast.languages.tilelang.expressions import INTEGER_OPERATORS
from precast.languages.tilelang.interface import Parameter, dense_strides, parameters_of, type_name
from precast.languages.tilelang.language import LANGUAGE
from precast.languages.tilelang.messages import CallDetails
from precast.messages import trace


class _Binding:
    """The values of a program's variables in one call."""

    def __init__(self) -> None:
        self.values: dict[tirx.Var, UserValue] = {}

    def size(self, node: tirx.PrimExpr) -> UserValue:
        if isinstance(node, tirx.IntImm):
            return int(node.value)
        if node in self.values:
            return self.values[node]
        if isinstance(node, tirx.Cast):
            return self.size(node.value)
        if type(node).__name__ not in INTEGER_OPERATORS:
            recording.refuse(f"no argument of a TileLang kernel gives its size `{node}`")
        spelling = INTEGER_OPERATORS[type(node).__name__]
        return numbers.apply(spelling, self.size(node.a), self.size(node.b))

    def learn(self, parameter: Parameter, value: UserValue) -> None:
        buffer = parameter.buffer
        is_right = type(value) is Tensor if parameter.is_pointer else isinstance(value, int | float)
        if not is_right:
            recording.refuse(
                f"passes a {type(value).__name__} for `{parameter.name}` of a TileLang kernel",
                "a tensor must be an input, or be allocated by the function",
            )
        self.values[parameter.variable] = value
        if buffer is None:
            return
        if value.dtype != _dtype_of(parameter) or value.ndim != len(buffer.shape):
            raise ValueError(f"`{parameter.name}` must be {parameter.describe().note}")
        sizes = [*zip(buffer.shape, value.shape, strict=True)]
        for node, size in [*sizes, *zip(buffer.strides, value.stride(), strict=False)]:
            if isinstance(node, tirx.Var):
                self.values.setdefault(node, size)

    def layout(self, buffer: tirx.Buffer) -> tuple[list[Size], list[Size]]:
        sizes = [self.size(size) for size in buffer.shape]
        return sizes, [self.size(stride) for stride in buffer.strides] or dense_strides(sizes)

    def check(self, parameter: Parameter) -> None:
        tensor = self.values[parameter.variable]
        sizes, strides = self.layout(parameter.buffer)
        fits = all(ours == theirs for ours, theirs in zip(tensor.shape, sizes, strict=True))
        if all(map(numbers.is_same, strides, dense_strides(sizes))):
            fits = fits and tensor.is_contiguous()
        else:
            fits = fits and all(
                any_of([compare("<=", size, 1), compare("==", ours, theirs)])
                for size, ours, theirs in zip(sizes, tensor.stride(), strides, strict=True)
            )
        if not fits:
            raise ValueError(f"`{parameter.name}` must be {parameter.describe().note}")


def _dtype_of(parameter: Parameter) -> torch.dtype:
    return torch_dtype(type_name(parameter.buffer.dtype) or str(parameter.buffer.dtype))


def _index_of(program: Program, called: list[Program]) -> int:
    """Equal programs have one index, even if a factory with no cache made them separately."""
    for index, other in enumerate(called):
        if other is program or (
            other.pass_configs == program.pass_configs
            and structural_equal(other.prim_func, program.prim_func)
        ):
            return index
    called.append(program)
    return len(called) - 1


def _record(called: list[Program], program: Program, *arguments: object) -> Tensor | list[Tensor]:
    parameters = parameters_of(program.prim_func)
    declared = parameters[: len(program.prim_func.params)]
    inputs = [p for index, p in enumerate(declared) if index not in program.out_idx]
    if len(arguments) != len(inputs):
        raise TypeError(f"the kernel takes {len(inputs)} arguments, and is given {len(arguments)}")
    binding = _Binding()
    for parameter, value in zip(inputs, arguments, strict=True):
        binding.learn(parameter, value)
    outputs = []
    for parameter in (declared[index] for index in program.out_idx):
        sizes = [binding.size(size) for size in parameter.buffer.shape]
        outputs.append(tensor_of(allocate(_dtype_of(parameter), sizes)))
        binding.learn(parameter, outputs[-1])

    name = str(program.prim_func.attrs["global_symbol"])
    encoded: list[trace.Argument] = []
    for parameter in parameters:
        value = binding.size(parameter.variable)
        if parameter.buffer is not None:
            binding.check(parameter)
        if parameter.is_pointer:
            if parameter.is_written:
                view_of(value).check_writable(f"`{name}`")
            encoded.append(
                trace.PointerArgument(view_of(value).pointer(), parameter.type_name or "u8")
            )
        else:
            encoded.append(trace.NumberArgument(text_of(value), parameter.type_name or "i64"))
    details = CallDetails(_index_of(program, called))
    recording.add_step(trace.KernelCall(LANGUAGE.name, name, encoded, details))
    return outputs[0] if len(outputs) == 1 else outputs


def _pin_constants() -> None:
    """What is compiled into a program must be a plain number, and so becomes a guard."""
    call, constant_sizes = JITImpl.__call__, TirTemplate._parse_phase2_key

    def call_pinned(jit: JITImpl, /, *positional: object, **given: object) -> object:
        def pin(name: str, value: object) -> object:
            if name in jit.func.tensor_args:
                return value
            is_replaced = name in dynamic_sizes.replaced_arguments(jit.func.orig_func)
            return (
                dynamic_sizes.PLACEHOLDER if is_replaced and is_symbolic(value) else pinned(value)
            )

        names = [*jit.signature.parameters, *[""] * len(positional)]
        return call(jit, *map(pin, names, positional), **{k: pin(k, v) for k, v in given.items()})

    JITImpl.__call__ = call_pinned
    TirTemplate._parse_phase2_key = lambda *given, **named: pinned(constant_sizes(*given, **named))


class ProgramRecorder(CallRecorder):
    def __init__(self, request: trace.Request) -> None:
        super().__init__(request)
        self.called: list[Program] = []

    def install(self) -> None:
        _pin_constants()
        Program.on_call = partial(_record, self.called)


def programs_called(request: trace.Request) -> list[Program]:
    """Runs the function again. `CallDetails.program` is an index into the result."""
    caller = Caller(request)
    caller.run_once()
    return caller.recorder_of(ProgramRecorder).called
