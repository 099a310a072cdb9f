"""One task's row of the scoreboard, and the file that keeps the rows."""

import csv
import dataclasses
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Result:
    level: int
    task: str
    kind: str
    launches: int | None = None
    kernels: int | None = None  # different ones
    generate_seconds: float | None = None
    compile_seconds: float | None = None
    # Against fp64: "right", "wrong", or "noisy" if PyTorch fails the check too, with like errors.
    verdict: str = ""
    relative_error: float | None = None
    eager_relative_error: float | None = None
    precast_ms: float | None = None
    eager_ms: float | None = None
    compile_ms: float | None = None  # of torch.compile
    slowest_kernels: str = ""
    stopped_by: str = ""

    @property
    def number(self) -> int:
        return int(self.task.partition("_")[0])


def write(path: Path, results: list[Result]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(field.name for field in dataclasses.fields(Result))
        for result in results:
            values = dataclasses.astuple(result)
            writer.writerow(f"{v:.5g}" if isinstance(v, float) else v for v in values)


def read(path: Path) -> list[Result]:
    def value(field: dataclasses.Field[object], text: str) -> object:
        if field.type is str:
            return text
        return (int if field.type in (int, int | None) else float)(text) if text else None

    fields = dataclasses.fields(Result)
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [Result(**{f.name: value(f, row[f.name]) for f in fields}) for row in rows]
