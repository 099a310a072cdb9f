"""Builds a vendored tree as its users do, with only CMake and compilers in PATH."""

import shutil
import sys
from pathlib import Path

from harness.project import run

PROGRAMS = (
    "cmake ninja make sh uname cc c++ gcc g++ clang clang++ as ld ld.bfd ld.lld ar ranlib llvm-ar "
    "llvm-ranlib nm strip objdump"
)


def bare_path(folder):
    """Makes a folder to be the whole PATH: no Python, no Precast and no CUDA toolkit."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in PROGRAMS.split():
        if (program := shutil.which(name)) and not (folder / name).exists():
            (folder / name).symlink_to(program)
    return folder


class Builder:
    def __init__(self, source, out, path):
        self.source, self.out = Path(source), Path(out)
        self.env = {"PATH": path, "PRECAST_PYTHON": "/no/python"}

    def cmake(self, *arguments, status=0, env=None):
        cmake = self.env["PATH"] / "cmake"
        result = run(cmake, *arguments, status=status, env={**self.env, **(env or {})})
        return result.stdout + result.stderr

    def configure(self, *options, status=0, env=None):
        places = ["-S", self.source, "-B", self.out]
        return self.cmake(*places, "-G", "Ninja", *options, status=status, env=env)

    def make(self, *targets, status=0, env=None):
        return self.cmake("--build", self.out, "--", *targets, status=status, env=env)


def files_of(*paths):
    """Returns the bytes of these files, and of all the files in these folders."""
    return {
        str(file.relative_to(path.parent)): file.read_bytes()
        for path in paths
        for file in [path, *path.rglob("*")]
        if file.is_file()
    }


if __name__ == "__main__":
    bare_path(Path(sys.argv[1]))
