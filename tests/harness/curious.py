"""A project whose kernel depends on many kinds of file access. All go into one constant."""

import os
import shutil

from harness.project import IMPORTS, Project

TABLE = '[kernel.k]\ntriton = "kernels.py:k"\nsignature = "x: *i32:any"\ngrid = 1\n'
KERNEL = """
from answers import DIGEST
@triton.jit
def k(x):
    tl.store(x, DIGEST)
"""
ANSWERS = """
import ctypes, glob, importlib, importlib.util, mmap, os, subprocess, sys, zlib
from pathlib import Path

HERE = Path(__file__).parent
sys.path.append(str(HERE / "plugins"))

def read_write(path):
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        return mapped[:]

def through_descriptor(folder, name):
    return os.read(os.open(name, os.O_RDONLY, dir_fd=os.open(folder, os.O_RDONLY)), 99)

def natively(path):
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    stream = libc.fopen(path, b"r")
    return stream and libc.fgetc(ctypes.c_void_p(stream))

def answer(question):
    try:
        return question()
    except (OSError, ImportError, ValueError) as error:
        return type(error).__name__

QUESTIONS = [
    lambda: os.path.exists("optional.json"),
    lambda: open(HERE / "caught.json").read(),
    lambda: os.access("flag", os.F_OK),
    lambda: os.path.isfile("shape"),
    lambda: os.path.getsize("sized.txt"),
    lambda: sorted(os.listdir("listed")),
    lambda: sorted(glob.glob("globbed/*.json")),
    lambda: sorted(name for _, _, names in os.walk("tree") for name in names),
    lambda: importlib.import_module("plugin").VALUE,
    lambda: importlib.import_module("spaced.inner").VALUE,
    lambda: importlib.util.find_spec("probed") is None,
    lambda: read_write("table.bin"),
    lambda: open("shortcut/../beside.txt").read(),
    lambda: Path("current").resolve().read_text(),
    lambda: Path("chain").resolve().name,
    lambda: os.readlink("named"),
    lambda: through_descriptor("opened", "value.txt"),
    lambda: natively(b"native.txt"),
    lambda: subprocess.run(["/bin/cat", "piped.txt"], capture_output=True).stdout,
]
DIGEST = tl.constexpr(zlib.crc32(repr([answer(q) for q in QUESTIONS]).encode()) >> 1)
"""
FILES = [
    *("flag", "shape", "sized.txt", "listed/a", "globbed/a.json", "tree/deep/a", "probed.py"),
    *("table.bin", "beside.txt", "far/beside.txt", "far/away/x", "native.txt", "piped.txt"),
    *("one/value.txt", "two/value.txt", "listed/odd [; ${x}"),
]
LINKS = {
    "shortcut": "far/away",
    "current": "one/value.txt",
    "chain": "middle",
    "middle": "one",
    "named": "nowhere",
    "opened": "one",
}


def declare_curious(project):
    project.declare(TABLE, KERNEL)
    project.write("answers.py", IMPORTS + ANSWERS)
    for name in FILES:
        project.write(name, f"# {name}\n")
    for name, target in LINKS.items():
        (project.folder / name).symlink_to(target)
    return project


def copy_of(original, folder, cache):
    shutil.copytree(original.folder, folder, symlinks=True)
    return Project(folder, cache)


def put(path, content):
    """Replaces whatever is there: with text, `-> TARGET`, `/` for a folder, or None for nothing."""
    is_plain = path.is_file() and not path.is_symlink()
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path) and not (is_plain and content and content[0] not in "-/"):
        path.unlink()
    if content is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if content == "/":
        path.mkdir()
    elif content.startswith("-> "):
        path.symlink_to(content.removeprefix("-> "))
    else:
        path.write_text(content)


def images_of(project, *options, env=None):
    """Builds it, and returns the binaries with the build's report."""
    report = project.json("build", "--sources-only", "-j1", *options, env=env)
    return sorted(path.read_bytes() for path in project.out.rglob("*.cubin")), report
