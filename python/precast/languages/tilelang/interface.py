"""A program's parameters, then its dynamic dimensions, from its IR as it was written."""

from dataclasses import dataclass

from tilelang import tvm
from tvm import tirx

from precast.base import constants
from precast.base.failures import Failure
from precast.languages.tilelang import messages

_WRITE = 2
_PURE = (0, 1)  # of TVM's kinds of effect


def type_name(dtype: tvm.DataType) -> str | None:
    """As signatures spell it."""
    return constants.short_name(f"torch.{dtype}")


def nodes_in(root: tirx.PrimExpr | tirx.Stmt) -> list[tirx.PrimExpr | tirx.Stmt]:
    nodes: list[tirx.PrimExpr | tirx.Stmt] = []
    tirx.stmt_functor.post_order_visit(root, nodes.append)
    return nodes


def name_of_call(call: tirx.Call) -> str:
    return str(getattr(call.op, "name", ""))


def _may_write(call: tirx.Call, argument: tirx.BufferLoad | tirx.Var) -> bool:
    name = name_of_call(call)
    for ending, position in ((".region", 1), (".access_ptr", 2), (".tvm_access_ptr", 4)):
        if name.endswith(ending):
            mask = call.args[position]
            return argument.same_as(call.args[int(position == 4)]) and (
                not isinstance(mask, tirx.IntImm) or bool(mask.value & _WRITE)
            )
    if isinstance(argument, tirx.Var) or name.endswith(".address_of"):
        return True
    # Any other function gets an element's value, except those of TileLang that take a location.
    effect = call.op.get_attr("TCallEffectKind") if isinstance(call.op, tvm.ir.Op) else None
    return name.startswith("tl.") and (effect is None or int(effect) not in _PURE)


def _written_pointers(function: tirx.PrimFunc) -> set[tirx.Var]:
    """Every pointer that the program may write through."""
    written = set()
    for node in nodes_in(function.body):
        if isinstance(node, tirx.BufferStore):
            written.add(node.buffer.data)
        elif isinstance(node, tirx.Bind) and isinstance(node.value, tirx.Var):
            written.add(node.value)
        elif isinstance(node, tirx.SBlock):
            written.update(match.source.buffer.data for match in node.match_buffers)
        elif isinstance(node, tirx.Call):
            for argument in node.args:
                if isinstance(argument, tirx.BufferLoad | tirx.Var) and _may_write(node, argument):
                    written.add(argument if type(argument) is tirx.Var else argument.buffer.data)
    return written


@dataclass(eq=False)
class Parameter:
    name: str
    variable: tirx.Var
    buffer: tirx.Buffer = None  # a scalar has none
    is_written: bool = False
    is_dimension: bool = False

    @property
    def is_pointer(self) -> bool:
        return str(self.variable.dtype) == "handle"

    @property
    def dtype(self) -> tvm.DataType:
        return (self.variable if self.buffer is None else self.buffer).dtype

    @property
    def type_name(self) -> str | None:
        """As signatures spell it. For a pointer, that of its elements."""
        return "i64" if self.is_dimension else type_name(self.dtype)

    def describe(self) -> messages.Parameter:
        name = self.type_name
        if name is None and not self.is_pointer:
            raise Failure("refused", f"`{self.name}` is a {self.dtype}, which C cannot pass")
        return messages.Parameter(
            name=self.name,
            type=name or "u8",
            is_pointer=self.is_pointer,
            is_written=self.is_written,
            is_loosely_typed=self.is_dimension or name is None,
            note="" if self.buffer is None else _shape_text(name or str(self.dtype), self.buffer),
        )


def dense_strides(shape: list[tirx.PrimExpr | int]) -> list[tirx.PrimExpr | int]:
    strides: list[tirx.PrimExpr | int] = [1] * len(shape)
    for axis in reversed(range(len(shape) - 1)):
        strides[axis] = strides[axis + 1] * shape[axis + 1]
    return strides


def _shape_text(element: str, buffer: tirx.Buffer) -> str:
    text = f"{element}[{', '.join(map(str, buffer.shape))}]"
    pairs = zip(buffer.strides, dense_strides(list(buffer.shape)), strict=False)
    if all(tvm.arith.Analyzer().can_prove_equal(stride, dense) for stride, dense in pairs):
        return text
    return f"{text} strides({', '.join(map(str, buffer.strides))})"


def parameters_of(function: tirx.PrimFunc) -> list[Parameter]:
    written = _written_pointers(function)
    parameters = []
    for variable in function.params:
        buffer = function.buffer_map.get(variable)
        if buffer is None:
            parameters.append(Parameter(variable.name, variable, None, is_written=True))
        else:
            parameters.append(Parameter(buffer.name, buffer.data, buffer, buffer.data in written))
    if len({parameter.variable for parameter in parameters}) < len(parameters):
        raise Failure(
            "refused",
            "several of its parameters are one buffer, so TileLang would mix them up",
            hint="give each a `T.Tensor(...)` of its own",
        )
    for buffer in [parameter.buffer for parameter in parameters if parameter.buffer is not None]:
        for size in (*buffer.shape, *buffer.strides):
            for node in nodes_in(size):
                if isinstance(node, tirx.Var) and not any(
                    node.same_as(p.variable) for p in parameters
                ):
                    name = node.name
                    while any(name == parameter.name for parameter in parameters):
                        name += "_"
                    parameters.append(Parameter(name, node, is_dimension=True))
    return parameters
