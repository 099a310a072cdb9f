"""Times the kernels generated for bench/tasks against eager PyTorch and torch.compile."""

import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch

from harness import ROOT
from harness.project import Project

sys.path.insert(0, str(ROOT / "python"))
from precast.base.sources import import_file
from precast.check.timing import measure_ceilings, time_calls
from precast.messages.check import MeasureCeilings


def times_of(task_path: Path, solution_path: Path) -> tuple[dict[str, float], int]:
    """Returns the device time with a cold cache, and the bytes of the inputs and the result."""
    task, solution = import_file(str(task_path)), import_file(str(solution_path))
    inputs = [tensor.cuda() for tensor in task.get_inputs()]
    eager, ours = (kind(*task.get_init_inputs()).cuda() for kind in (task.Model, solution.ModelNew))
    models = {"generated": ours, "eager": eager}
    if task_path.name.startswith("fused"):
        models["compiled"] = torch.compile(eager, dynamic=False)
    report = time_calls({name: partial(model, *inputs) for name, model in models.items()}, True)
    moved = sum(tensor.nbytes for tensor in inputs) + inputs[0].nbytes
    return {name: times.device_us for name, times in report.items()}, moved


def main() -> None:
    tasks = sorted((ROOT / "bench/tasks").glob("*.py"))
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        project = Project(Path(name), Path(name) / "cache")
        with ThreadPoolExecutor(7) as pool:
            list(pool.map(lambda task: project.tool("generate", task, "-o", task.name), tasks))
        ceiling = measure_ceilings(MeasureCeilings()).bytes_per_second
        torch.backends.cuda.matmul.allow_tf32 = False
        print(f"A copy moves {ceiling / 1e9:.0f} GB/s")
        gains: dict[str, list[float]] = {"eager": [], "compiled": []}
        for task in tasks:
            times, moved = times_of(task, project.folder / task.name)
            ours = times.pop("generated")
            cells = [f"{side} {time:7.1f} us, {time / ours:.2f}x" for side, time in times.items()]
            if task.name.startswith("elementwise"):
                cells.append(f"{moved / ours * 1e6 / ceiling:.0%} of a copy's bandwidth")
            print(f"  {task.stem:26} {ours:7.1f} us; {'; '.join(cells)}")
            for side in gains if "compiled" in times else []:
                gains[side].append(times[side] / ours)
        for side, ratios in gains.items():
            print(f"Fused tasks, over {side}: {statistics.geometric_mean(ratios):.3f}x")


if __name__ == "__main__":
    main()
