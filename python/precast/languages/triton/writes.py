"""Finds which parameters a kernel writes through, by following pointers in its IR."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from triton._C.libtriton import ir

if TYPE_CHECKING:
    from triton.backends.compiler import BaseBackend
    from triton.compiler import CompiledKernel

# Each writes through its first operand.
_WRITERS = (
    "tt.store",
    "tt.atomic_",
    "tt.descriptor_store",
    "tt.descriptor_scatter",
    "tt.descriptor_reduce",
    "ttng.async_tma_copy_local_to_global",
    "ttng.async_tma_scatter",
    "ttng.async_tma_reduce",
    "amdg.buffer_store",
    "amdg.buffer_atomic",
)
# Their results are data, whatever their operands were.
_READERS = ("load", "gather", "atomic", "cmp")
_FROM_FIRST_OPERAND = ("tt.addptr", "tt.advance", "tt.make_tensor_ptr", "tt.make_tensor_descriptor")


def _operands(operation: ir.operation) -> list[int]:
    return [operation.get_operand(i).id() for i in range(operation.get_num_operands())]


def _results(operation: ir.operation) -> list[int]:
    return [operation.get_result(i).id() for i in range(operation.get_num_results())]


def _arguments(block: ir.block) -> list[int]:
    return [block.get_argument(i).id() for i in range(block.get_num_arguments())]


class _PointerFlow:
    def __init__(self, module: ir.module) -> None:
        self._sources: defaultdict[int, set[int]] = defaultdict(set)
        self._inputs: dict[int, list[int]] = {}  # by region: its first block's arguments
        self._outputs: defaultdict[int, list[list[int]]] = defaultdict(list)  # and what it yields
        self._functions: dict[str, int] = {}
        self._calls: list[tuple[str, list[int], list[int]]] = []
        self._partitions: list[int] = []
        self.writes: list[tuple[int, str]] = []
        self.escapes: list[int] = []  # values that go where the IR cannot follow
        self.makes_pointers = False

        module.walk(self._visit)  # children come before their parents
        for callee, operands, results in self._calls:
            self._pass_through(self._functions[callee], operands, results)

    def parameters(self, function: str) -> list[int]:
        return self._inputs[self._functions[function]]

    def origins(self, value: int) -> set[int]:
        seen, pending = {value}, [value]
        while pending:
            fresh = self._sources[pending.pop()] - seen
            seen |= fresh
            pending += fresh
        return seen

    def _connect(self, targets: Iterable[int], sources: Iterable[int]) -> None:
        for target, source in zip(targets, sources, strict=False):
            self._sources[target].add(source)

    def _pass_through(self, region: int, given: Sequence[int], results: Sequence[int]) -> None:
        self._connect(self._inputs.get(region, []), given)
        for yielded in self._outputs[region]:
            self._connect(results, yielded)

    def _visit(self, operation: ir.operation) -> None:
        name, block = operation.get_name(), operation.get_block()
        if block is None:
            return
        region = block.get_parent().id()
        if region not in self._inputs:
            self._inputs[region] = _arguments(block)
        operands, results = _operands(operation), _results(operation)
        self.makes_pointers |= name == "tt.int_to_ptr"
        if name in ("tt.elementwise_inline_asm", "tt.extern_elementwise"):
            self.escapes += operands
        if name.startswith(_WRITERS):
            self.writes.append((operands[0], name))
        if name in ("scf.yield", "tt.return", "ttg.warp_yield", "scf.condition"):
            self._outputs[region].append(operands[name == "scf.condition" :])
        elif name == "tt.call":
            self._calls.append((operation.get_flat_symbol_ref_attr("callee"), operands, results))
        elif operation.get_num_regions() > 0:
            self._visit_structure(operation, operands, results)
        elif not any(word in name for word in _READERS):
            for result in results:
                self._sources[result].update(
                    operands[:1] if name in _FROM_FIRST_OPERAND else operands
                )

    def _visit_structure(
        self, operation: ir.operation, operands: list[int], results: list[int]
    ) -> None:
        name = operation.get_name()
        regions = [operation.get_region(i).id() for i in range(operation.get_num_regions())]
        if name == "tt.func":
            self._functions[operation.get_str_attr("sym_name")] = regions[0]
        elif name == "scf.for":
            carried = self._inputs[regions[0]][1:]
            for values in (operands[3:], *self._outputs[regions[0]]):
                self._connect(carried, values)
            self._connect(results, carried)
        elif name == "scf.while":
            before, after = regions
            self._pass_through(before, operands, results)
            self._pass_through(after, results, self._inputs[before])
        elif name == "ttg.warp_specialize.partitions":
            self._partitions = regions
            for region in regions:
                self._pass_through(region, operands, [])
        else:
            # Which of these two operations has the captured values depends on the release.
            for region in self._partitions if name == "ttg.warp_specialize" else []:
                self._pass_through(region, operands, [])
            for region in regions:
                self._pass_through(region, [], results)


class Writes(NamedTuple):
    operations: dict[int, str]  # for each parameter that is written through, an operation that does
    escaping: set[int]  # parameters that reach assembly or an external function
    is_whole: bool  # false if it may touch memory that no parameter leads to


def find_writes(compiled: "CompiledKernel", backend: "BaseBackend") -> Writes:
    stage = ".ttir" if "ttir" in compiled.asm else ".ttgir"  # Gluon starts at the second
    path = next(path for name, path in compiled.metadata_group.items() if name.endswith(stage))
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    module = ir.parse_mlir_module(path, context)

    flow = _PointerFlow(module)
    parameters = flow.parameters(module.get_entry_func_name())
    written: dict[int, str] = {}
    for value, operation in flow.writes:
        origins = flow.origins(value)
        written.update({i: operation for i, p in enumerate(parameters) if p in origins})
    escaped = {origin for value in flow.escapes for origin in flow.origins(value)}
    escaping = {i for i, parameter in enumerate(parameters) if parameter in escaped}
    return Writes(written, escaping, stage == ".ttir" and not flow.makes_pointers)
