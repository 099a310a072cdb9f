"""Times a C++ program from its start to its first result, with Precast and with AOTInductor.

The model has the sizes of bert-base, and random weights in bf16. Each program loads the weights
from a file, runs 4 texts of 4 tokens, and copies one value to the host. It needs a GPU.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("python", "tests")]

import torch
from models import FirstResult, declare
from torch.utils import cpp_extension

from harness.project import Project

NAME, TURNS = "bert-base-uncased", 7
PEER = """
#include <ATen/ATen.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <cstdio>

int main(int, char** words) {
  torch::inductor::AOTIModelPackageLoader model(words[1]);
  const auto ones = [] { return at::ones({4, 4}, at::kLong).to("cuda"); };
  std::printf("%g\\n", model.run({ones(), ones()})[0][0][0][0].item<float>());
}
"""


def build_peer(project: Project, model: FirstResult) -> None:
    inputs = tuple(torch.ones(4, 4, dtype=torch.int64, device="cuda") for _ in range(2))
    exported = torch.export.export(model, inputs)
    torch._inductor.aoti_compile_and_package(
        exported, package_path=str(project.folder / "peer.pt2")
    )
    [libraries] = cpp_extension.library_paths()
    options = [f"-I{each}" for each in cpp_extension.include_paths()]
    options += [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-Wl,--no-as-needed"]
    options += ["-ltorch", "-ltorch_cuda", "-ltorch_cpu", "-lc10"]
    project.run("c++", "-std=c++17", project.write("peer.cpp", PEER), *options, "-o", "peer")


class Run(NamedTuple):
    value: float
    to_result: float  # in seconds from the start
    to_exit: float


def run(folder: Path, *command: str) -> Run:
    """stdbuf makes the program write its line at once, and not when it exits."""
    start = time.perf_counter()
    with subprocess.Popen(["stdbuf", "-oL", *command], cwd=folder, stdout=subprocess.PIPE) as child:
        line = child.stdout.readline()
        to_result = time.perf_counter() - start
    if child.returncode != 0:
        raise SystemExit(f"error: {command[0]} ended with status {child.returncode}")
    return Run(float(line.split()[-1]), to_result, time.perf_counter() - start)


@torch.no_grad()
def main() -> None:
    with tempfile.TemporaryDirectory() as text:
        declare(Path(text), NAME)
        project = Project(Path(text, NAME, "app"), Path(text, "cache"))
        project.tool("build")
        project.run(
            "c++", "main.cpp", "-Ibuild/include", "build/lib/libops.a", "-ldl", "-o", "main"
        )
        model = FirstResult(NAME, ["input_ids", "attention_mask"])
        model.model.save_pretrained(project.folder / "checkpoint")
        build_peer(project, model)
        sides = (("./main", "checkpoint"), ("./peer", "peer.pt2"))
        # The first turn brings the files into the page cache.
        turns = [[run(project.folder, *side) for side in sides] for _ in range(TURNS + 1)][1:]
    ours, theirs = (each.value for each in turns[0])
    if not abs(ours - theirs) < 0.1:
        raise SystemExit(f"error: Precast gives {ours}, and AOTInductor gives {theirs}")
    print(torch.cuda.get_device_name())
    for moment in Run._fields[1:]:
        pairs = [[getattr(each, moment) for each in turn] for turn in turns]
        own, peer = map(statistics.median, zip(*pairs, strict=True))
        gains = [theirs / ours for ours, theirs in pairs]
        print(f"Seconds {moment.replace('_', ' ')}: Precast {own:.3f}, AOTInductor {peer:.3f}")
        print(f"  Speed-up: {statistics.median(gains):.1f}, at worst {min(gains):.1f}")


if __name__ == "__main__":
    main()
