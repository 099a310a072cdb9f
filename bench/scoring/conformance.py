"""The scoreboard's rows for PyTorch's operator database and for random programs."""

from collections import Counter

from harness.shards import check_in_processes
from scoring.report import aligned

_OUTCOMES = ("passed", "refused", "failed", "wrong")
_Row = dict[str, str]


def _counts(title: str, rows: list[_Row]) -> list[str]:
    counts = Counter(row["outcome"] for row in rows)
    total = sum(counts[outcome] for outcome in _OUTCOMES)
    share = f"{counts['passed'] / max(total, 1):.1%}"
    return [title, str(total), share, *(str(counts[outcome]) for outcome in _OUTCOMES)]


def _listed(rows: list[_Row], outcome: str) -> list[str]:
    """Operators with the same reason share a line."""
    names: dict[str, dict[str, None]] = {}
    for row in sorted(rows, key=lambda row: row["name"]):
        if row["outcome"] == outcome:
            details = "".join(f"\n    {row[key]}" for key in ("type", "sample") if key in row)
            why = row["why"] + (details if outcome in ("failed", "wrong") else "")
            names.setdefault(why, {})[row["name"]] = None
    lines = [f"  {', '.join(each)}: {why}" for why, each in names.items()]
    return ["", f"{outcome.capitalize()}:", *lines] if lines else []


def text_of(operators: str | None, types: list[str], programs: int, seed: int, jobs: int) -> str:
    """`operators` is a regular expression for their names."""
    table = [["", "Checked", "Share passed", *map(str.capitalize, _OUTCOMES)]]
    rows: list[_Row] = []
    if operators:
        rows = check_in_processes("harness.operator_database", jobs, names=operators, types=types)
        table += [_counts(f"Operators in {t}", [r for r in rows if r["type"] == t]) for t in types]
    if programs:
        more = check_in_processes("harness.program_checks", jobs, first=seed, count=programs)
        table.append(_counts("Random programs", more))
        rows += more
    lists = [line for outcome in ("left out", *_OUTCOMES[1:]) for line in _listed(rows, outcome)]
    return "\n".join([*aligned(table), *lists])
