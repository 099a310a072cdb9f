"""Times a C++ program from its start to its first result, with Precast and with AOTInductor.

The model has the sizes of bert-base, and random weights in bf16. Each program loads the weights
from a file, runs 4 texts of 4 tokens, and copies one value to the host. It needs a GPU.
"""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("python", "tests")]

import torch
from measuring import usage_of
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
        turns = [[usage_of(project, *side) for side in sides] for _ in range(TURNS + 1)][1:]
    ours, theirs = (float(usage.output.split()[-1]) for usage in turns[0])
    if not abs(ours - theirs) < 0.1:
        raise SystemExit(f"error: Precast gives {ours}, and AOTInductor gives {theirs}")
    print(torch.cuda.get_device_name())
    for side, usages in zip(("Precast", "AOTInductor"), zip(*turns, strict=True), strict=True):
        print(f"{side}: {statistics.median(each.seconds for each in usages):.2f} s")
    gains = [peer.seconds / own.seconds for own, peer in turns]
    print(f"Speed-up: {statistics.median(gains):.1f}, at worst {min(gains):.1f}")


if __name__ == "__main__":
    main()
