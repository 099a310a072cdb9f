"""Times whole models in bf16, beside AOTInductor, torch.compile and eager PyTorch. It needs a GPU.

Usage: models.py [NAME...]. The word `alone` leaves out the two compilers. The models have their
published sizes and random weights. Every side is one CUDA graph, so no host code is timed.
A result is wrong if it is 1.5 times as far from the fp32 result as that of eager PyTorch.
"""

import copy
import ctypes
import json
import multiprocessing
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import tomllib

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("python", "tests")]

import torch
from scoring.measuring import as_graph, device_milliseconds
from scoring.report import aligned

from harness.engine import open_from_device
from harness.project import Project
from precast.capture import pretrained
from precast.messages import trace

SMALL = {"hidden_size": 384, "num_attention_heads": 12}
CONFIGS: dict[str, tuple[str, str, dict[str, int]]] = {
    "all-MiniLM-L6-v2": (
        "bert",
        "BertModel",
        SMALL | {"num_hidden_layers": 6, "intermediate_size": 1536},
    ),
    "bert-base-uncased": ("bert", "BertModel", {}),
    "gpt2": ("gpt2", "GPT2LMHeadModel", {}),
    "t5-small": ("t5", "T5ForConditionalGeneration", {}),
    "whisper-tiny": ("whisper", "WhisperForConditionalGeneration", {}),
    "vit-base-patch16-224": ("vit", "ViTForImageClassification", {"num_labels": 1000}),
    "dinov2-small": ("dinov2", "Dinov2Model", SMALL | {"num_attention_heads": 6, "patch_size": 14}),
}
RESNET = {"architecture": "resnet50", "pretrained_cfg": {"input_size": [3, 224, 224]}}
NAMES = (*CONFIGS, "resnet50")
BATCHES, LENGTHS = (1, 64), {"T": 128, "U": 32}
PEERS = ("AOTInductor", "torch.compile", "eager")


def config_of(name: str) -> str:
    if name not in CONFIGS:
        return json.dumps(RESNET)
    kind, class_name, sizes = CONFIGS[name]
    return json.dumps(
        {"model_type": kind, "architectures": [class_name], "use_cache": False, **sizes}
    )


class FirstResult(torch.nn.Module):
    def __init__(self, name: str, input_names: list[str]) -> None:
        super().__init__()
        torch.manual_seed(0)
        make = pretrained.of_transformers if name in CONFIGS else pretrained.of_timm
        with torch.device("cuda"):
            self.model = make(trace.Model("forward", config_of(name), type="bf16")).eval()
        self._names = input_names

    def forward(self, *inputs: torch.Tensor) -> Any:
        result = self.model(**dict(zip(self._names, inputs, strict=True)))
        return result if isinstance(result, torch.Tensor) else result[0]


def method_in(folder: Path) -> dict[str, Any]:
    [model] = tomllib.loads((folder / "app/precast.toml").read_text())["model"].values()
    return model["method"]["forward"]


def tensors_of(declarations: str, batch: int) -> dict[str, torch.Tensor]:
    tensors = {}
    for name, kind, text in re.findall(r"(\w+): (\w+)\[(.*?)\]", declarations):
        sizes = [{"B": batch, **LENGTHS}.get(each) or int(each) for each in text.split(", ")]
        if "mask" in name:  # the texts fill from all of their row to half of it
            lengths = torch.linspace(sizes[1], sizes[1] // 2, batch)[:, None]
            tensors[name] = (torch.arange(sizes[1]) < lengths).to("cuda", torch.int64)
        elif kind == "i64":
            tensors[name] = torch.randint(1, 1000, sizes, device="cuda")
        else:
            tensors[name] = torch.randn(sizes, device="cuda", dtype=torch.bfloat16)
    return tensors


def declare(folder: Path, name: str) -> None:
    """The manifest is that of `precast init`, with the two sizes that are timed as its examples."""
    project = Project(folder / name, folder / "cache")
    project.write("model/config.json", config_of(name))
    project.tool("init", "app", "--model", "model")
    lengths = "".join(
        f", {n} = {v}" for n, v in LENGTHS.items() if n in method_in(project.folder)["dims"]
    )
    examples = ", ".join(f"{{ B = {batch}{lengths} }}" for batch in BATCHES)
    with (project.folder / "app/precast.toml").open("a") as manifest:
        manifest.write(f"examples = [{examples}]\n")


def build(folder: Path, name: str) -> Any:
    return Project(folder / name / "app", folder / "cache").library("--target", "sm_90a")


@torch.no_grad()
def build_peers(folder: Path, name: str, batch: int) -> None:
    """AOTInductor gets fixed sizes. torch.compile leaves its kernels in its cache."""
    inputs = tensors_of(method_in(folder / name)["signature"], batch)
    model = FirstResult(name, list(inputs))
    exported = torch.export.export(model, tuple(inputs.values()))
    torch._inductor.aoti_compile_and_package(
        exported, package_path=str(folder / name / f"{batch}.pt2")
    )
    torch.compile(model, dynamic=False)(*inputs.values())


def bound_call(
    library: Any, model: Any, method: dict[str, Any], tensors: list[Any]
) -> Callable[[], Any]:
    sizes = [tensors[0].shape[0], *(LENGTHS[name] for name in method["dims"] if name != "B")]
    handle = ctypes.c_void_p()
    library.run("net_forward_bind", model, *tensors, *sizes, None, 0, ctypes.byref(handle))
    return partial(library.rt_run, handle, None)


@torch.no_grad()
def measure(folder: Path, name: str, library: Any, batch: int, has_peers: bool) -> dict[str, float]:
    method = method_in(folder / name)
    inputs, [result] = (
        tensors_of(method["signature"], batch),
        tensors_of(method["returns"], batch).values(),
    )
    eager = FirstResult(name, list(inputs))
    model = open_from_device(library, "net", eager.model.state_dict())
    ours = bound_call(library, model, method, [*inputs.values(), result])
    ours()
    wide = [each.float() if each.is_floating_point() else each for each in inputs.values()]
    exact = copy.deepcopy(eager).float()(*wide)
    own, usual = (torch.dist(each.float(), exact) for each in (result, eager(*inputs.values())))
    if not own <= 1.5 * usual:
        raise SystemExit(f"error: {name} at batch {batch} is off by {own}, and PyTorch by {usual}")
    peers = {"eager": eager}
    if has_peers:
        torch.compiler.reset()
        peers["torch.compile"] = torch.compile(eager, dynamic=False)
        peers["AOTInductor"] = torch._inductor.aoti_load_package(
            folder / name / f"{batch}.pt2", run_single_threaded=True
        )
    graphs = {side: as_graph(partial(call, *inputs.values())) for side, call in peers.items()}
    return device_milliseconds({"Precast": ours, **graphs})


def main(words: list[str]) -> None:
    names, has_peers = [word for word in words if word in NAMES] or NAMES, "alone" not in words
    processes = ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as text, ThreadPoolExecutor() as threads, processes:
        folder = Path(text)
        list(threads.map(partial(declare, folder), names))
        jobs = [
            processes.submit(build_peers, folder, n, b) for n in names for b in BATCHES if has_peers
        ]
        libraries = dict(zip(names, threads.map(partial(build, folder), names), strict=True))
        for job in jobs:
            job.result()
        print(torch.cuda.get_device_name())
        for batch in BATCHES:
            times = {
                name: measure(folder, name, libraries[name], batch, has_peers) for name in names
            }
            peers = PEERS if has_peers else PEERS[2:]
            gains = {
                name: [each[peer] / each["Precast"] for peer in peers]
                for name, each in times.items()
            }
            rows = [[f"Batch {batch}", "µs", *(f"Over {peer}" for peer in peers)]]
            rows += [
                [n, f"{times[n]['Precast'] * 1000:.0f}", *(f"{g:.2f}" for g in gains[n])]
                for n in names
            ]
            rows.append(
                [
                    "Geometric mean",
                    "",
                    *(
                        f"{statistics.geometric_mean(c):.2f}"
                        for c in zip(*gains.values(), strict=True)
                    ),
                ]
            )
            print("", *aligned(rows), sep="\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
