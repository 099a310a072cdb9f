"""Measures how wide a kernel's loads and stores can be, for any choice of its hints.

Triton does not give Python its analysis of alignment. But its coalescing pass lays out each store
by that analysis. So this adds stores to the kernel's IR as probes, removes everything else, runs
that one pass, and reads the layouts. No binary is ever made from this IR.
"""

import math
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from triton._C.libtriton import ir, passes

# Give hint number N to the compiler as this divisibility plus N, so that it can be found in the IR.
FIRST_MARK = 1_000_000

_MARK = re.compile(r"tt\.divisibility = (1\d{6}) : i32")
_ACCESS = re.compile(
    r"\s*(?:%\S+ = )?tt\.(?P<name>load|store|atomic_rmw|atomic_cas) (?P<operands>[^:{]*).*?"
    r"tensor<(?P<shape>(?:\d+x)+)(?P<pointer>!tt\.ptr<(?P<element>\w+)[^<>]*>)>"
)
_DIVISION = re.compile(
    r"\s*(?P<value>%\S+) = arith\.div[su]i .* : tensor<(?P<shape>(?:\d+x)+)(?P<element>i\d+)>"
)
_MASK_POSITIONS = {"load": 1, "store": 2, "atomic_rmw": 2}
_LAYOUT = re.compile(r"^(#\w+) = #ttg.blocked<\{sizePerThread = \[(.*?)\].* order = \[(\d+)", re.M)
_PROBE = re.compile(r"tt\.store .*\bprecast\.probe = (\d+).*, (#\w+)>$", re.M)


class Probe(NamedTuple):
    elements: int
    is_access: bool  # its width is that of a load or store; other probes only affect the layout


class Width(NamedTuple):
    elements: int
    axis: int


class _Prober:
    """Writes the IR of the probes."""

    def __init__(self) -> None:
        self.probes: list[Probe] = []
        self._lines: list[str] = []

    def rewrite(self, text: str) -> str:
        for line in text.splitlines():
            access = _ACCESS.match(line)
            if access:
                self._probe_access(access)
            if not (access and access["name"] == "store"):
                self._lines.append(line)
            if division := _DIVISION.match(line):
                self._probe_division(division)
        return "\n".join(self._lines)

    def _add(self, operation: str) -> str:
        name = f"%precast_probe{len(self._lines)}"
        self._lines.append(f"{name} = {operation}")
        return name

    def _store(self, address: str, shape: str, pointer: str, element: str, is_access: bool) -> None:
        zero = "0" if element.startswith("i") else "0.0"
        value = self._add(f"arith.constant dense<{zero}> : tensor<{shape}{element}>")
        mark = f"{{precast.probe = {len(self.probes)} : i32}}"
        self._lines.append(f"tt.store {address}, {value} {mark} : tensor<{shape}{pointer}>")
        self.probes.append(Probe(math.prod(_sizes(shape)), is_access))

    def _spread(self, value: str, shape: str, element: str) -> str:
        """Offsets that are well aligned, and equal wherever the value's neighbours are equal."""
        offsets = f"tensor<{shape}i64>"
        if element != "i64":
            value = self._add(f"arith.extui {value} : tensor<{shape}{element}> to {offsets}")
        step = self._add(f"arith.constant dense<1024> : {offsets}")
        return self._add(f"arith.muli {value}, {step} : {offsets}")

    def _probe_access(self, access: re.Match[str]) -> None:
        """The address decides the layout. The mask can then make the access narrower."""
        shape, pointer, element = access["shape"], access["pointer"], access["element"]
        operands = re.findall(r"%[^\s,]+", access["operands"])
        position = _MASK_POSITIONS.get(access["name"], len(operands))
        has_mask = position < len(operands)
        self._store(operands[0], shape, pointer, element, not has_mask)
        if has_mask:
            offsets = self._spread(operands[position], shape, "i1")
            types = f"tensor<{shape}{pointer}>, tensor<{shape}i64>"
            address = self._add(f"tt.addptr {operands[0]}, {offsets} : {types}")
            self._store(address, shape, pointer, element, True)

    def _probe_division(self, division: re.Match[str]) -> None:
        """A thread divides only once for neighbours that are known to have the same quotient."""
        shape, sizes = division["shape"], _sizes(division["shape"])
        offsets, pointers = f"tensor<{shape}i64>", f"tensor<{shape}!tt.ptr<i8>>"
        spread = self._spread(division["value"], shape, division["element"])
        zero = self._add("arith.constant 0 : i64")
        base = self._add(
            f"tt.int_to_ptr {zero} {{tt.divisibility = 16 : i32}} : i64 -> !tt.ptr<i8>"
        )
        bases = self._add(f"tt.splat {base} : !tt.ptr<i8> -> {pointers}")
        for axis in (axis for axis, size in enumerate(sizes) if size > 1):
            total = self._add(f"arith.addi {spread}, {self._counter(sizes, axis)} : {offsets}")
            address = self._add(f"tt.addptr {bases}, {total} : {pointers}, {offsets}")
            self._store(address, shape, "!tt.ptr<i8>", "i8", False)

    def _counter(self, sizes: list[int], axis: int) -> str:
        """A tensor that counts from 0 along this axis."""

        def type_of(shape: list[int]) -> str:
            return f"tensor<{'x'.join(map(str, shape))}xi64>"

        size = sizes[axis]
        value = self._add(
            f"tt.make_range {{start = 0 : i32, end = {size} : i32}} : tensor<{size}xi32>"
        )
        shape = [size]
        value = self._add(f"arith.extsi {value} : tensor<{size}xi32> to {type_of(shape)}")
        for added in (other for other in range(len(sizes)) if other != axis):
            before = type_of(shape)
            shape.insert(added, 1)
            types = f"{before} -> {type_of(shape)}"
            value = self._add(f"tt.expand_dims {value} {{axis = {added} : i32}} : {types}")
        return self._add(f"tt.broadcast {value} : {type_of(shape)} -> {type_of(sizes)}")


def _sizes(shape: str) -> list[int]:
    return [int(size) for size in shape.split("x")[:-1]]


class AccessWidths:
    """`text` is a kernel in Triton's first IR, without locations, and with its hints marked."""

    def __init__(self, text: str, context: ir.context) -> None:
        def prepare(manager: ir.pass_manager) -> None:
            passes.common.add_canonicalizer(manager)  # removes what no probe depends on
            # With a single thread, no block is too small to show its full width.
            passes.ttir.add_convert_to_ttgpuir(manager, "cuda:80", 1, 1, 1)

        self._context = context
        self._known: dict[frozenset[int], list[tuple[Probe, Width]]] = {}
        prober = _Prober()
        self._text = self._run(prober.rewrite(text), prepare)
        self._probes = prober.probes

    def measure(self, hints: Collection[int]) -> list[tuple[Probe, Width]]:
        """The probes' widths if only the hints with these numbers hold."""

        def divisibility(mark: re.Match[str]) -> str:
            return f"tt.divisibility = {16 if int(mark[1]) - FIRST_MARK in hints else 1} : i32"

        key = frozenset(hints)
        if key not in self._known:
            text = self._run(_MARK.sub(divisibility, self._text), passes.ttgpuir.add_coalesce)
            self._known[key] = list(self._read(text))
        return self._known[key]

    def _read(self, text: str) -> Iterator[tuple[Probe, Width]]:
        widths = {
            name: Width(math.prod(map(int, per_thread.split(","))), int(axis))
            for name, per_thread, axis in _LAYOUT.findall(text)
        }
        probes = _PROBE.findall(text)
        if len(probes) != text.count("precast.probe") or bool(probes) != bool(self._probes):
            raise ValueError("the probes cannot be found in the IR")
        return ((self._probes[int(number)], widths[layout]) for number, layout in probes)

    def _run(self, text: str, add_passes: Callable[[ir.pass_manager], None]) -> str:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".mlir") as file:
            file.write(text)
            file.flush()
            module = ir.parse_mlir_module(file.name, self._context)
        manager = ir.pass_manager(self._context)
        add_passes(manager)
        manager.run(module, "probes")
        return str(module.str_nodebug())
