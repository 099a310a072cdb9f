"""What the Python tests and benchmarks share."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PRECAST_TEST_BUILD", ROOT / "build")).resolve()
TOOL = BUILD / "bin/precast"
FAKES = BUILD / "fakes"
# What scripts/gpu-check has built beforehand, on a machine that needs no GPU.
PREBUILT = ROOT / "build/gpu"
# Where the tests that work on either run their kernels.
DEVICE = "gpu" if "PRECAST_TEST_GPU" in os.environ else "cpu"
