"""Code that the Python tests and benchmarks share."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PRECAST_TEST_BUILD", ROOT / "build")).resolve()
TOOL = BUILD / "bin/precast"
FAKES = BUILD / "fakes"
# The files that tests/gpu/CMakeLists.txt builds for the GPU tests.
PREBUILT = ROOT / "build/gpu"
# Some tests can run their kernels on the CPU or on a GPU. This says which.
DEVICE = "gpu" if "PRECAST_TEST_GPU" in os.environ else "cpu"
