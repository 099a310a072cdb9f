"""Times cold builds of a model with the sizes of bert-base, and of one with twice its layers."""

import json
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from harness.project import Project


def main() -> None:
    for layers in (12, 24):
        with tempfile.TemporaryDirectory() as folder:
            project = Project(Path(folder, "project"), Path(folder, "cache"))
            config = {"model_type": "bert", "num_hidden_layers": layers}
            project.write("model/config.json", json.dumps(config))
            project.tool("init", "app", "--model", "model")
            start = time.perf_counter()
            project.tool("-C", "app", "build", "--target", "sm_90a")
            seconds = time.perf_counter() - start
            size = (project.folder / "app/build/lib/libops.so").stat().st_size
            print(f"{layers} layers: {seconds:.0f} s, and a library of {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
