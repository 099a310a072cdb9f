"""Reads the launches out of a lowered host function.

Around its `compute_scope`, that function unpacks tensors and checks their shapes. A C caller has
only pointers and sizes, so the parameters take the place of all that.
"""

import math

from tvm import tirx

from precast.base.failures import Failure
from precast.languages.tilelang import device
from precast.languages.tilelang.expressions import NotUnderstood, formula_of
from precast.languages.tilelang.interface import Parameter, name_of_call, nodes_in, type_name
from precast.languages.tilelang.messages import Argument, Launch, TensorMap
from precast.sizes import formulas
from precast.sizes.formulas import Formula
from precast.sizes.parser import parse

_MOST_UNROLLED = 256
_DEPENDENT = "tirx.use_programtic_dependent_launch"
_COOPERATIVE = "tirx.use_cooperative_launch"
_TENSOR_MAP_ALIGNMENT = 16


def _callee(node: tirx.PrimExpr | tirx.Stmt) -> str | None:
    is_packed = isinstance(node, tirx.Call) and name_of_call(node) == "tirx.tvm_call_packed"
    return str(node.args[0].value) if is_packed else None


def _constant(node: tirx.PrimExpr, what: str) -> int:
    if not isinstance(node, tirx.IntImm):
        raise Failure("refused", f"{what} is `{node}`, and must be known at build time")
    return int(node.value)


class HostReader:
    def __init__(self, parameters: list[Parameter], kernels: dict[str, tirx.PrimFunc]) -> None:
        self.launches: list[Launch] = []
        self.temporaries: list[str] = []
        self._parameters = parameters
        self._kernels = kernels
        self._names = {p.variable: formulas.name(f"p{i}") for i, p in enumerate(parameters)}
        self._maps: dict[tirx.Var, tuple[str, TensorMap]] = {}  # each with its base
        self._assumptions: list[str] = []
        self._branches: list[Formula] = []

    def read(self, function: tirx.PrimFunc) -> None:
        nodes = nodes_in(function.body)
        scopes = [n for n in nodes if getattr(n, "attr_key", None) == "compute_scope"]
        inner = set(nodes_in(scopes[0])) if len(scopes) == 1 else set()
        for node in nodes:
            if node not in inner and _callee(node) not in (None, "__tvm_set_device"):
                raise NotUnderstood(node)
            if node not in inner and isinstance(node, tirx.Bind):
                self._recognise(node.var)
        if inner:
            self._visit(scopes[0].body)
        if not self.launches:
            raise Failure("refused", "the program launches no kernel")

    def _recognise(self, variable: tirx.Var) -> None:
        """A pass may have put a new variable in a parameter's place."""
        matches = [p for p in self._parameters if p.variable.name == variable.name]
        if len(matches) == 1:
            self._names.setdefault(variable, self._names[matches[0].variable])

    def _formula(self, node: tirx.PrimExpr) -> Formula:
        return formula_of(node, self._names)

    def _text(self, node: tirx.PrimExpr) -> str:
        return self._formula(node).text

    def _visit(self, node: tirx.Stmt) -> None:
        if isinstance(node, tirx.SeqStmt):
            for statement in node.seq:
                self._visit(statement)
        elif isinstance(node, tirx.AttrStmt) and node.attr_key == "tl.assume":
            self._assume(node.node)
            self._visit(node.body)
        elif isinstance(node, tirx.AssertStmt):
            self._assume(node.condition)
        elif isinstance(node, tirx.Bind):
            self._bind(node)
        elif isinstance(node, tirx.AllocBuffer) and node.buffer.scope() == "global":
            self._allocate(node.buffer)
        elif isinstance(node, tirx.IfThenElse):
            condition = self._formula(node.condition)
            self._branch(condition, node.then_case)
            self._branch(formulas.make("not", condition), node.else_case)
        elif isinstance(node, tirx.For):
            self._unroll(node)
        elif isinstance(node, tirx.Evaluate):
            self._evaluate(node.value)
        elif not isinstance(node, tirx.DeclBuffer):
            raise NotUnderstood(node)

    def _assume(self, condition: tirx.PrimExpr) -> None:
        escapes = [formulas.make("not", branch) for branch in self._branches]
        self._assumptions.append(formulas.chain("or", [self._formula(condition), *escapes]).text)

    def _bind(self, node: tirx.Bind) -> None:
        is_room_for_a_map = (
            isinstance(node.value, tirx.Call)
            and name_of_call(node.value) == "tirx.tvm_stack_alloca"
        )
        if not is_room_for_a_map:
            self._names[node.var] = self._formula(node.value)

    def _allocate(self, buffer: tirx.Buffer) -> None:
        element_bytes = math.ceil(buffer.dtype.bits * buffer.dtype.lanes / 8)
        self._names[buffer.data] = formulas.name(f"t{len(self.temporaries)}")
        factors = [*map(self._formula, buffer.shape), formulas.literal(element_bytes)]
        self.temporaries.append(formulas.chain("*", factors).text)

    def _branch(self, condition: Formula, body: tirx.Stmt | None) -> None:
        if body is not None:
            self._branches.append(condition)
            self._visit(body)
            self._branches.pop()

    def _unroll(self, loop: tirx.For) -> None:
        count = _constant(loop.extent, "the length of a loop around its launches")
        if count > _MOST_UNROLLED or loop.step is not None:
            raise NotUnderstood(loop)
        for index in range(count):
            start = self._formula(loop.min)
            self._names[loop.loop_var] = formulas.make("+", start, formulas.literal(index))
            self._visit(loop.body)

    def _evaluate(self, value: tirx.PrimExpr) -> None:
        callee = _callee(value)
        if callee == "__tvm_tensormap_create_tiled":
            self._maps[value.args[1]] = self._tensor_map(value)
        elif callee in self._kernels:
            self.launches.append(self._launch(callee, list(value.args)[1:]))
        elif not isinstance(value, tirx.IntImm):
            raise NotUnderstood(value)

    def _tensor_map(self, call: tirx.Call) -> tuple[str, TensorMap]:
        """The arguments are those of cuTensorMapEncodeTiled, with one more stride in front."""
        _, _, data_type, rank, base, *rest = call.args
        count = _constant(rank, "a tensor map's rank")
        shape, strides, box, steps = (rest[i * count : (i + 1) * count][::-1] for i in range(4))
        # The third of these only tunes the L2 cache.
        interleave, swizzle, _, fill = (_constant(n, "a TMA option") for n in rest[4 * count :])
        if interleave != 0 or any(_constant(step, "a TMA step") != 1 for step in steps):
            raise NotUnderstood(call)
        return self._text(base), TensorMap(
            shape=[self._text(size) for size in shape],
            stride_bytes=[self._text(stride) for stride in strides],
            box=[_constant(size, "a TMA box") for size in box],
            data_type=_constant(data_type, "a TMA type"),
            swizzle=swizzle,
            fill=fill,
        )

    def _argument(self, formal: tirx.Var, value: tirx.PrimExpr, alignment: int) -> Argument:
        if value in self._maps:
            base, tensor_map = self._maps[value]
            return Argument(formal.name, base, "u8", _TENSOR_MAP_ALIGNMENT, tensor_map)
        text = self._text(value)
        if str(formal.dtype) == "handle":
            return Argument(formal.name, text, "u8", alignment)
        if (name := type_name(formal.dtype)) is None:
            raise NotUnderstood(formal)
        return Argument(formal.name, text, name)

    def _launch(self, name: str, values: list[tirx.PrimExpr]) -> Launch:
        kernel = self._kernels[name]
        passed = list(zip(kernel.params, values, strict=False))
        aligned = device.alignments(kernel)
        names = {
            formal: self._formula(value) for formal, value in passed if value not in self._maps
        }
        tags = [str(tag) for tag in kernel.attrs["tirx.kernel_launch_params"]]
        launch = Launch(
            function=name,
            arguments=[self._argument(f, value, aligned.get(f, 1)) for f, value in passed],
            assumptions=[*self._assumptions, *device.assumptions(kernel.body, names)],
            grid=["1"] * 3,
            block=[1] * 3,
            cluster=[1] * 3,
            shared_bytes=0,
            is_cooperative=_COOPERATIVE in tags,
            is_dependent_launch=_DEPENDENT in tags,
        )
        size_tags = [tag for tag in tags if tag not in (_COOPERATIVE, _DEPENDENT)]
        for tag, value in zip(size_tags, values[len(passed) :], strict=True):
            self._set_size(launch, tag, value)
        # A launch that is not taken has no blocks.
        for condition in self._branches:
            blocks = parse(launch.grid[0])
            launch.grid[0] = formulas.make("if", condition, blocks, formulas.literal(0)).text
        return launch

    def _set_size(self, launch: Launch, tag: str, value: tirx.PrimExpr) -> None:
        if tag == "tirx.use_dyn_shared_memory":
            launch.shared_bytes = _constant(value, "its shared memory")
        elif tag[:-1] == "blockIdx.":
            launch.grid["xyz".index(tag[-1])] = self._text(value)
        elif tag[:-1] == "threadIdx.":
            launch.block["xyz".index(tag[-1])] = _constant(value, "its block's size")
        elif tag[:-1] == "tir.cluster_dim_":
            launch.cluster["xyz".index(tag[-1])] = _constant(value, "its cluster's size")
        else:
            raise NotUnderstood(tag)
