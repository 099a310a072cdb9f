"""Finds the tasks in a checkout of KernelBench, and chooses among them."""

import ast
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

LEVELS = (1, 2, 3)
# A task is of the first kind whose names its source uses.
_NAMES_BY_KIND = {
    "convolution": re.compile(r"conv(_?transpose)?\dd", re.IGNORECASE),
    "product": re.compile(
        r"Linear|linear|matmul|b?mm|einsum|scaled_dot_product_attention|MultiheadAttention"
        r"|TransformerEncoderLayer|LSTM|GRU|RNN"
    ),
}
KINDS = (*_NAMES_BY_KIND, "other")


@dataclass(frozen=True)
class Task:
    level: int
    number: int
    path: Path
    kind: str

    @property
    def label(self) -> str:
        return f"{self.level}/{self.number}"


def _kind_of(path: Path) -> str:
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    if any(isinstance(node, ast.MatMult) for node in nodes):
        names.add("matmul")
    for kind, pattern in _NAMES_BY_KIND.items():
        if any(map(pattern.fullmatch, names)):
            return kind
    return KINDS[-1]


def find(checkout: Path) -> list[Task]:
    folder = checkout / "KernelBench" if (checkout / "KernelBench").is_dir() else checkout
    found = [
        Task(level, int(path.name.partition("_")[0]), path.resolve(), _kind_of(path))
        for level in LEVELS
        for path in folder.glob(f"level{level}/[0-9]*_*.py")
    ]
    if not found:
        raise SystemExit(
            f"error: {checkout} has no KernelBench/level1; name a KernelBench checkout"
        )
    return sorted(found, key=lambda task: (task.level, task.number))


def named(tasks: list[Task], labels: Sequence[str]) -> list[Task]:
    by_label = {task.label: task for task in tasks}
    for label in labels:
        if label not in by_label:
            raise SystemExit(f"error: there is no task {label}; write LEVEL/NUMBER, as in 1/19")
    return [by_label[label] for label in dict.fromkeys(labels)]


def sample(tasks: list[Task], count: int, seed: int) -> list[Task]:
    """That many of each level."""
    chosen = []
    for level in LEVELS:
        pool = [task for task in tasks if task.level == level]
        chosen += random.Random(f"{seed}/{level}").sample(pool, min(count, len(pool)))
    return sorted(chosen, key=lambda task: (task.level, task.number))
