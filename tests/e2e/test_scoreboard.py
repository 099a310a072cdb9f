"""bench/scoreboard, on a few of the project's own tasks laid out as KernelBench's are."""

import csv
import shutil

import pytest

from harness import DEVICE, ROOT
from harness.project import PYTHON, run

TASKS = {
    "level1/1_add.py": "elementwise_add",
    "level1/2_product.py": "matmul_plain",
    "level2/7_convolution.py": "matmul_conv2d",
}
REFUSED = """
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x.nonzero()

def get_inputs():
    return [torch.rand(8)]

def get_init_inputs():
    return []
"""


@pytest.fixture
def checkout(project):
    project.write("KernelBench/level2/8_refused.py", REFUSED)
    (project.folder / "KernelBench/level1").mkdir()
    for name, task in TASKS.items():
        shutil.copy(ROOT / f"tests/tasks/{task}.py", project.folder / "KernelBench" / name)
    return project.folder


def scoreboard(*arguments, status=0):
    return run(ROOT / "bench/scoreboard", *arguments, status=status, env={"PRECAST_PYTHON": PYTHON})


@pytest.mark.extended
def test_the_table_and_its_rows(checkout):
    file = checkout / "rows.csv"
    table = scoreboard(checkout, "--csv", file, "--jobs", 1).stdout
    rows = {row["task"]: row for row in csv.DictReader(file.read_text().splitlines())}
    assert {task: (row["kind"], row["launches"]) for task, row in rows.items()} == {
        "1_add": ("other", "1"),
        "2_product": ("product", "1"),
        "7_convolution": ("convolution", rows["7_convolution"]["kernels"]),
        "8_refused": ("other", ""),
    }
    counts = [line.split()[:4] for line in table.splitlines() if line.startswith("Level")]
    assert counts == [["Level", "1", "2", "2"], ["Level", "2", "2", "1"]]
    assert "nonzero" in table.partition("Stopped:")[2]
    if DEVICE == "gpu":
        assert [row["verdict"] for row in rows.values()] == ["right", "right", "right", ""]
        assert all(float(rows["1_add"][f"{side}_ms"]) for side in ("precast", "eager", "compile"))
    assert (
        scoreboard("--show", file).stdout.splitlines()[1].split()[:5]
        == table.splitlines()[1].split()[:5]
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--tasks", "1/9"], "there is no task 1/9"),
        (["--levels", "3"], "no task meets all of those options"),
    ],
)
def test_a_choice_of_no_task_is_an_error(checkout, options, words):
    assert words in scoreboard(checkout, *options, status=1).stderr
