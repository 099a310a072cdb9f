"""`precast tune` beside the JIT's autotuner, and bound calls beside PyTorch's graphs."""

import importlib
import json
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from comparison import compare
from functions import Call, timer
from triton.tools.tensor_descriptor import TensorDescriptor

from harness import ROOT
from harness.functions import Function
from harness.gpu import kernels_in, randn
from harness.project import Project, run

WIDTH = 4096
TUNED_ROWS = (1, 16, 64, 256, 1024, 4096, 8192)
OTHER_ROWS = (8, 100, 512, 1500, 6000)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def copy_of(example: str, folder: Path) -> Project:
    """Copies an example without its tuning results, and gives it an empty cache."""
    project = Project(folder / example, folder / f"{example}-cache")
    ignored = shutil.ignore_patterns("precast-tuning.json", "build")
    shutil.copytree(ROOT / "examples" / example, project.folder, ignore=ignored, dirs_exist_ok=True)
    return project


def tune(project: Project, *arguments: str) -> float:
    elapsed = seconds_of(lambda: print(project.tool("tune", *arguments).stdout))
    if "OUT" in os.environ:
        shutil.copy(
            project.folder / "precast-tuning.json",
            f"{os.environ['OUT']}/{project.folder.name}.json",
        )
    return elapsed


def report_tuning(what: str, ours: float, theirs: float, importing: float) -> None:
    """Precast's time includes starting up, so the JIT's start-up time is printed too."""
    start = "import torch, triton; torch.zeros(1, device='cuda')"
    starting = importing + seconds_of(partial(run, sys.executable, "-c", start))
    print(f"Tuning {what} from a cold cache: {ours:.1f} s")
    print(f"  the JIT: {theirs:.1f} s, after {starting:.1f} s to start and import")


def cold_timer(launch: Callable[[], object], eviction: torch.Tensor) -> Callable[[], float]:
    def turn() -> float:
        spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(3)]
        torch.cuda._sleep(1_000_000)  # the host gets ahead
        for start, end in spans:
            eviction.zero_()
            start.record()
            launch()
            end.record()
        torch.cuda.synchronize()
        return statistics.median(start.elapsed_time(end) for start, end in spans) * 1e3

    return turn


def jit_linear(kernels: object, x: torch.Tensor, w: torch.Tensor, y: torch.Tensor) -> None:
    tiles = [TensorDescriptor.from_tensor(tensor, [1, 8]) for tensor in (x, w, y)]
    most = torch.cuda.get_device_properties(0).multi_processor_count

    def grid(meta: dict[str, int]) -> tuple[int]:
        return (min(most, -(-len(x) // meta["BM"]) * (WIDTH // meta["BN"])),)

    kernels.linear[grid](*tiles, len(x), WIDTH, WIDTH)


def gain_over_one_configuration(project: Project) -> float:
    site = json.loads((project.folder / "precast-tuning.json").read_text())["results"][0]
    single = min(statistics.geometric_mean(c["us"]) for c in site["candidates"] if all(c["us"]))
    calls = (
        project.json("explain", "linear", f"M={rows}", f"N={WIDTH}", f"K={WIDTH}")
        for rows in TUNED_ROWS
    )
    shipped = []
    for call in calls:
        [target] = call["targets"]
        settings = set(target["settings"].split(", "))
        for each in target["measurements"][0]["candidates"]:
            if {f"{key}={value}" for key, value in each["setting"]["config"].items()} <= settings:
                shipped.append(each["microseconds"])
    return single / statistics.geometric_mean(shipped)


def matmul(project: Project) -> None:
    kernels, w = kernels_in("examples/tuned"), randn(WIDTH, WIDTH, dtype=torch.bfloat16)
    xs = {rows: randn(rows, WIDTH, dtype=torch.bfloat16) for rows in TUNED_ROWS + OTHER_ROWS}
    ys = {rows: torch.empty_like(x) for rows, x in xs.items()}
    jit = {rows: partial(jit_linear, kernels, xs[rows], w, ys[rows]) for rows in xs}
    theirs = seconds_of(lambda: [jit[rows]() for rows in TUNED_ROWS])
    ours = tune(project, "linear")
    report_tuning("the matmul", ours, theirs, 0)
    print(
        f"Its gain over the best single configuration: {gain_over_one_configuration(project):.2f}"
    )

    library, eviction = project.library(), torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
    stream, of_cublas = torch.cuda.current_stream().cuda_stream, []
    for rows, x in xs.items():
        call = partial(library.run, "linear", x, w, ys[rows], rows, WIDTH, WIDTH, stream=stream)
        launches = {
            "Precast": call,
            "JIT, autotuned": jit[rows],
            "cuBLAS": partial(torch.mm, x, w.T, out=ys[rows]),
        }
        sides = {name: cold_timer(launch, eviction) for name, launch in launches.items()}
        ratios = compare(f"M={rows}{'' if rows in TUNED_ROWS else ', not tuned'}", "us", sides, 40)
        of_cublas += [ratios["cuBLAS"]] * (rows in TUNED_ROWS)
    print(f"Of cuBLAS's speed, in geometric mean: {statistics.geometric_mean(of_cublas):.3f}")


def branches(project: Project) -> None:
    tune(project, "towers")
    function, stream = (
        Function(project.library(), "towers"),
        torch.cuda.current_stream().cuda_stream,
    )
    arguments = function.arguments({"B": 32}, "cuda")
    for name in ("query_layers", "document_layers"):
        arguments[name] /= 23
    python = partial(kernels_in("examples/tuned").two_towers, **function.inputs(arguments))
    python()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        expected = python()
    untuned = copy_of("tuned", project.folder)
    handles = {"Bound, tuned": function, "Bound, not tuned": Function(untuned.library(), "towers")}
    sides = {}
    for name, each in handles.items():
        handle = each.bind(arguments, None, stream)
        replay = partial(each.library.native.tuned_rt_run, handle, stream)
        for _ in range(1000):
            arguments["query"].normal_(), arguments["document"].normal_()
            graph.replay(), replay()
            assert torch.equal(arguments["query_vector"], expected[0])
            assert torch.equal(arguments["document_vector"], expected[1])
        sides[name] = timer(replay)
    sides = {
        "Bound, not tuned": sides.pop("Bound, not tuned"),
        **sides,
        "PyTorch's graph": timer(graph.replay),
    }
    compare("Two towers, equal over 1,000 replays: time to completion", "us", sides, 200)


def gated_delta_rule(project: Project) -> None:
    importing = seconds_of(partial(importlib.import_module, "fla.ops.gated_delta_rule"))
    ours = tune(project, "chunked")
    function = Function(project.library(), "chunked")
    calls = [Call(function, tokens) for tokens in (128, 1024, 8192)]
    theirs = seconds_of(lambda: [call.python() for call in calls])
    report_tuning("the gated delta rule", ours, theirs, importing)
    for call in calls:
        handle = function.bind(call.arguments, call.workspace, call.stream)
        bound = partial(function.library.native.delta_rt_run, handle, call.stream)
        sides = {
            "A bound call": timer(bound),
            "A plain call": timer(call.plain),
            "From Python, autotuned": timer(call.python),
        }
        compare(f"{call.title}, tuned: time to completion", "us", sides, 40)


def main() -> None:
    random.seed(0)
    with (
        tempfile.TemporaryDirectory() as name,
        torch.no_grad(),
        torch.cuda.stream(torch.cuda.Stream()),
    ):
        folder = Path(name)
        os.environ["TRITON_CACHE_DIR"] = str(folder / "triton")
        project = copy_of("tuned", folder)
        parts = {"matmul": partial(matmul, project), "branches": partial(branches, project)}
        parts["delta"] = partial(gated_delta_rule, copy_of("fla_functions", folder))
        for part in sys.argv[1:] or parts:
            parts[part]()


if __name__ == "__main__":
    main()
