"""The starter, built from its vendored tree with no Python, Precast or nvcc in PATH."""

import pytest

from harness import PREBUILT
from harness.project import run


@pytest.mark.parametrize(("toolchain", "is_llvm"), [("gnu", False), ("llvm", True)])
def test_it_runs(toolchain, is_llvm):
    program = PREBUILT / f"bin/vendored_{toolchain}"
    assert (b"clang version" in program.read_bytes()) == is_llvm
    assert "all 5000 values are right" in run(program).stdout
