"""Measures `precast generate` on KernelBench's levels 1 to 3, and prints one table.

With no GPU it counts the tasks that generate, their kernels and the seconds to build them. On a GPU
it also compares each with an fp64 run, and times it beside eager PyTorch and torch.compile.
It can also check the compiler against PyTorch's database of operators, and on random programs,
and count the launchers of inference engines that export.
"""

import argparse
import os
import signal
import sys
import tempfile
import warnings
from contextlib import closing, suppress
from pathlib import Path

from harness.operator_database import TYPES
from scoring import conformance, launchers, report, result, tasks


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/scoreboard", description=__doc__)
    add = parser.add_argument
    add("checkout", type=Path, nargs="?", help="a checkout of ScalingIntelligence/KernelBench")
    add("--tasks", nargs="+", metavar="LEVEL/NUMBER", help="only these, such as 1/19")
    add("--levels", nargs="+", type=int, choices=tasks.LEVELS, default=tasks.LEVELS)
    add("--kind", choices=tasks.KINDS, help="only tasks of this kind")
    add("--numbers", choices=("even", "odd"), help="only tasks with such numbers")
    add("--sample", type=int, metavar="N", help="only N tasks of each level")
    add("--seed", type=int, default=0, help="for the sample, and of the first program")
    add("--no-gpu", action="store_true", help="only generate and compile, even if there is a GPU")
    add("--no-torch-compile", action="store_true", help="time beside eager PyTorch alone")
    add("--precision", choices=("full", "tf32"), default="full", help="for every side")
    add("--tune", action="store_true", help="generate with --tune")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="tasks at once")
    add("--input-memory", type=float, default=16, metavar="GIB", help="for all waiting tasks")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for one task")
    add("--csv", type=Path, metavar="FILE", help="write a row for each task, as each ends")
    add("--show", type=Path, nargs="+", metavar="FILE", help="print the table of earlier runs")
    add("--operators", nargs="?", const=".*", metavar="REGEX", help="check PyTorch's operators")
    add("--types", nargs="+", default=TYPES, help="for --operators")
    add("--programs", type=int, default=0, metavar="N", help="check N random programs")
    add("--launchers", type=Path, nargs="+", metavar="PROJECT", help="export and test these")
    options = parser.parse_args()
    if options.checkout and options.show:
        parser.error("name either a checkout, or files with --show")
    others = (options.show, options.operators, options.programs, options.launchers)
    if not (options.checkout or any(others)):
        parser.error("name a checkout, or give --show, --operators, --programs or --launchers")
    if options.jobs < 1 or (options.sample or 0) < 0:
        parser.error("--jobs and --sample must be positive")
    return options


def _chosen(options: argparse.Namespace) -> list[tasks.Task]:
    found = tasks.find(options.checkout)
    found = tasks.named(found, options.tasks) if options.tasks else found
    found = [
        task
        for task in found
        if task.level in options.levels
        and options.kind in (None, task.kind)
        and options.numbers in (None, ("even", "odd")[task.number % 2])
    ]
    if not found:
        raise SystemExit("error: no task meets all of those options")
    return tasks.sample(found, options.sample, options.seed) if options.sample else found


def _run(
    chosen: list[tasks.Task], options: argparse.Namespace, folder: Path
) -> list[result.Result]:
    # Each task is a fork, so this process may start no thread, and may not open the GPU.
    os.environ |= {"PYTORCH_NVML_BASED_CUDA_CHECK": "1", "OMP_NUM_THREADS": "1"}
    # The solutions' folder is on the module path, where a cache folder such as `z3` would be found.
    cache = str(folder / "inductor")
    os.environ |= {"TORCHINDUCTOR_COMPILE_THREADS": "1", "TORCHINDUCTOR_CACHE_DIR": cache}
    import torch

    from scoring import running

    uses_gpu = not options.no_gpu and torch.cuda.is_available()
    compiles = uses_gpu and not options.no_torch_compile
    if compiles:
        running.prepare_torch_compile()
        warnings.filterwarnings("ignore", "TensorFloat32 tensor cores")  # off on purpose

    settings = running.Settings(
        folder,
        options.jobs,
        options.timeout,
        uses_gpu,
        compiles,
        options.precision,
        options.tune,
        options.input_memory * 2**30,
    )
    results: list[result.Result] = []
    # After Ctrl-C, the table has the tasks that were done.
    with suppress(KeyboardInterrupt), closing(running.run(chosen, settings)) as rows:
        for ended in rows:
            results = sorted([*results, ended], key=lambda each: (each.level, each.number))
            outcome = ended.stopped_by or ended.verdict or f"{ended.launches} launches"
            print(
                f"[{len(results)}/{len(chosen)}] {ended.level}/{ended.task}: {outcome}",
                file=sys.stderr,
            )
            if options.csv:
                result.write(options.csv, results)
    return results


def main() -> None:
    options = _parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no task is left running
    if options.operators or options.programs:
        chosen = options.operators, options.types, options.programs, options.seed
        print(conformance.text_of(*chosen, options.jobs))
    if options.show:
        print(report.text_of([row for path in options.show for row in result.read(path)]))
    elif options.checkout:
        with tempfile.TemporaryDirectory() as folder:
            print(report.text_of(_run(_chosen(options), options, Path(folder))))
    if options.launchers:
        text, has_passed = launchers.text_of(options.launchers)
        print(text)
        sys.exit(0 if has_passed else 1)


main()
