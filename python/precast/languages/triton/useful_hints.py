"""The job that finds which hints make a difference to a kernel's code.

It only gives advice. The tool then compiles the kernel without the other hints, so a mistake here
can cost speed, but cannot make a result wrong.
"""

from collections.abc import Callable, Iterable

from triton._C.libtriton import ir
from triton.compiler.errors import CompilationError

from precast.languages.triton.access_widths import FIRST_MARK, AccessWidths
from precast.languages.triton.compile import Compilation
from precast.languages.triton.messages import FindUsefulHints
from precast.languages.triton.scratch import scratch_for_compile
from precast.messages.hints import UsefulHints

_Hints = frozenset[int]


def _first_ir(compilation: Compilation, context: ir.context) -> str:
    backend, options = compilation.backend, compilation.parsed_options()
    source = compilation.source()
    ir.load_dialects(context)
    backend.load_dialects(context)
    helpers = backend.get_codegen_implementation(options)
    module = source.make_ir(compilation.target, options, helpers, backend.get_module_map(), context)
    stages: dict[str, Callable[[ir.module, dict[str, object]], ir.module]] = {}
    backend.add_stages(stages, options, source.language)
    return str(stages["ttir"](module, {}).str_nodebug())


def _without_useless(
    hints: _Hints, tried: Iterable[int], view: Callable[[_Hints], object]
) -> _Hints:
    """Drops hints one after another, so that of two which can replace each other, one stays."""
    wanted = view(hints)
    for hint in sorted(tried):
        if view(hints - {hint}) == wanted:
            hints -= {hint}
    return hints


def _choose(
    widths: AccessWidths, pointers: _Hints, integers: _Hints, threads: int
) -> tuple[_Hints, _Hints, _Hints | None]:
    """Returns the fields of `UsefulHints`. The number of measurements is linear in the hints."""

    def large_blocks(hints: _Hints) -> object:
        return [width for probe, width in widths.measure(hints) if probe.elements > threads]

    def large_accesses(hints: _Hints) -> object:
        measured = widths.measure(hints)
        return [w.elements for probe, w in measured if probe.is_access and probe.elements > threads]

    every = pointers | integers
    for_large = _without_useless(every, integers, large_blocks)
    useful = for_large
    if widths.measure(for_large) != widths.measure(every):
        useful = _without_useless(every, every - for_large, widths.measure)
    useful = _without_useless(useful, pointers, widths.measure)
    alone = useful & pointers
    if large_accesses(alone) == large_accesses(frozenset()):
        return useful, for_large & useful, None
    if alone != useful:
        alone = _without_useless(alone, alone, widths.measure)
    return useful, for_large & useful, alone


def find_useful_hints(request: FindUsefulHints) -> UsefulHints:
    paths = [tuple(path) for path in request.hints]

    def listed(hints: _Hints) -> list[list[int]]:
        return [request.hints[number] for number in sorted(hints)]

    with scratch_for_compile():
        compilation = Compilation(request.compile)
        signature = compilation.signature
        pointers = frozenset(n for n, path in enumerate(paths) if signature.is_pointer(path))
        if compilation.function.is_gluon():  # its layouts are written by hand, and show nothing
            return UsefulHints(request.hints, request.hints, listed(pointers))
        for number, path in enumerate(paths):
            signature.attributes[path] = [["tt.divisibility", FIRST_MARK + number]]
        context = ir.context()
        try:
            text = _first_ir(compilation, context)
        except CompilationError:  # compiling it reports that, and this reply can be cached
            return UsefulHints(request.hints, request.hints, None)
        widths = AccessWidths(text, context)
        threads = compilation.parsed_options().num_warps * compilation.target.warp_size
        integers = frozenset(range(len(paths))) - pointers
        useful, for_large, alone = _choose(widths, pointers, integers, threads)
    return UsefulHints(listed(useful), listed(for_large), None if alone is None else listed(alone))
