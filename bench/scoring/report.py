"""The table, and the lists below it."""

import statistics
from collections.abc import Callable, Iterator

from scoring.result import Result
from scoring.tasks import KINDS, LEVELS

_WORST_SHOWN = 10
_Column = tuple[str, Callable[[list[Result]], str]]


def _groups(results: list[Result]) -> Iterator[tuple[str, list[Result]]]:
    for level in LEVELS:
        whole = [result for result in results if result.level == level]
        parts = {f"  {kind}": [r for r in whole if r.kind == kind] for kind in KINDS}
        parts["  odd numbers"] = [result for result in whole if result.number % 2 == 1]
        parts["  even numbers"] = [result for result in whole if result.number % 2 == 0]
        if whole:
            yield f"Level {level}", whole
        yield from ((name, part) for name, part in parts.items() if 0 < len(part) < len(whole))


def _spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({max(values):{form}})" if values else "-"


def _gains(results: list[Result], peer: str) -> list[float]:
    """The peer's time over Precast's, for the tasks that are not wrong."""
    timed = [r for r in results if r.verdict != "wrong" and r.precast_ms and getattr(r, peer)]
    return [getattr(result, peer) / result.precast_ms for result in timed]


def _mean_gain(peer: str) -> Callable[[list[Result]], str]:
    def cell(results: list[Result]) -> str:
        gains = _gains(results, peer)
        if not gains:
            return "-"
        return f"{statistics.geometric_mean(gains):.2f} ({min(gains):.2f}) of {len(gains)}"

    return cell


def _count(verdict: str) -> Callable[[list[Result]], str]:
    return lambda results: str(sum(result.verdict == verdict for result in results))


def _seconds(result: Result) -> float:
    return (result.generate_seconds or 0) + (result.compile_seconds or 0)


_BUILT: list[_Column] = [
    ("Tasks", lambda rs: str(len(rs))),
    ("Generate", lambda rs: str(sum(r.kernels is not None for r in rs))),
    (
        "Launches (most)",
        lambda rs: _spread([r.launches for r in rs if r.launches is not None], "g"),
    ),
    (
        "Seconds (most)",
        lambda rs: _spread([_seconds(r) for r in rs if r.kernels is not None], ".1f"),
    ),
]
_MEASURED: list[_Column] = [
    ("Right", _count("right")),
    ("Noisy", _count("noisy")),
    ("Wrong", _count("wrong")),
    ("Over eager (worst)", _mean_gain("eager_ms")),
    ("Over torch.compile (worst)", _mean_gain("compile_ms")),
]


def _table(results: list[Result], columns: list[_Column]) -> list[str]:
    rows = [["", *(title for title, _ in columns)]]
    rows += [[name, *(cell(part) for _, cell in columns)] for name, part in _groups(results)]
    return aligned(rows)


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]


def _worst(results: list[Result]) -> list[str]:
    gains = [(gain, result) for result in results for gain in _gains([result], "eager_ms")]
    lines = []
    for gain, r in sorted(gains, key=lambda pair: pair[0])[:_WORST_SHOWN]:
        compiled = f", torch.compile {r.compile_ms:.3f}" if r.compile_ms else ""
        times = f"{r.precast_ms:.3f} ms; eager {r.eager_ms:.3f}{compiled}"
        lines.append(f"  {gain:.2f}  {r.level}/{r.task}: {times}\n        {r.slowest_kernels}")
    return ["", "The worst, over eager:", *lines] if lines else []


def _noisy(results: list[Result]) -> list[str]:
    lines = [
        f"  {r.level}/{r.task}: {r.relative_error:.1e}; PyTorch {r.eager_relative_error:.1e}"
        for r in results
        if r.verdict == "noisy"
    ]
    title = "Random or ill-conditioned, so that PyTorch fails the check too. The relative errors:"
    return ["", title, *lines] if lines else []


def text_of(results: list[Result]) -> str:
    is_measured = any(result.verdict for result in results)
    lines = _table(results, _BUILT + _MEASURED * is_measured)
    lines += ["", "Launches, and seconds to generate and compile, are medians."]
    if is_measured:
        lines.append("A ratio is the geometric mean of the peer's time over Precast's.")
    lines += _worst(results) + _noisy(results)
    for title, is_wrong in (("Wrong:", True), ("Stopped:", False)):
        listed = [r for r in results if r.stopped_by and (r.verdict == "wrong") == is_wrong]
        lines += ["", title] if listed else []
        lines += [f"  {r.level}/{r.task}: {r.stopped_by}" for r in listed]
    return "\n".join(lines)
