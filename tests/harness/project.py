"""Writes a project into a temporary folder, and runs the tool on it."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from harness import TOOL
from harness.library import Library

PYTHON = os.environ.get("PRECAST_TEST_PYTHON", sys.executable)
IMPORTS = "import triton\nimport triton.language as tl\n"
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not in PATH")

SCALE = """
@triton.jit
def scale(x, y, alpha, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + offsets, alpha * tl.load(x + offsets, mask=offsets < n), mask=offsets < n)
"""
SCALE_TABLE = """
[kernel.scale]
triton = "kernels.py:scale"
signature = "x: *const fp32, y: *fp32, alpha: fp32, n: i32"
constants = { BLOCK = 128 }
grid = "cdiv(n, BLOCK)"
"""
# Here the hints change the code, so the two variants are two binaries.
VECTOR_TABLE = SCALE_TABLE.replace("128", "1024").replace("n: i32", "n: i32:16")

# Addresses for the fake drivers, which never read or write them.
X, Y, Z = 0x10000, 0x20000, 0x30000


def run(*command, status=0, env=None, cwd=None, stdin=None):
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        input=stdin,
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


class Project:
    def __init__(self, folder, cache):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.out = self.folder / "build"
        self.env = {"PRECAST_PYTHON": PYTHON, "PRECAST_CACHE_DIR": cache}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def declare(self, tables=SCALE_TABLE, kernels=SCALE, targets=("sm_90a",), name="ops"):
        library = f'[library]\nname = "{name}"\ntargets = {json.dumps(list(targets))}\n'
        self.write("precast.toml", library + textwrap.dedent(tables))
        self.write("kernels.py", IMPORTS + textwrap.dedent(kernels))
        return self

    def run(self, *command, status=0, env=None):
        return run(*command, status=status, env={**self.env, **(env or {})}, cwd=self.folder)

    def tool(self, *arguments, status=0, env=None):
        return self.run(TOOL, *arguments, status=status, env=env)

    def json(self, *arguments, env=None):
        return json.loads(self.tool(*arguments, "--json", env=env).stdout)

    def library(self, *arguments):
        name = self.json("build", *arguments)["library"]
        return Library(self.out, name)

    def error(self, status):
        """Runs a build that must fail with this status, and returns its messages."""
        return self.tool("build", status=status).stderr

    def variants(self, *arguments, env=None):
        entries = self.json("inspect", *arguments, env=env)["entry_points"]
        return [variant for entry in entries for variant in entry["variants"]]

    def outputs(self):
        files = (path for path in self.out.rglob("*") if path.is_file())
        return {
            str(f.relative_to(self.out)): f.read_bytes() for f in files if f.suffix != ".record"
        }
