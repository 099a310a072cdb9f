"""Projects as people save them give the same library, or a message that names the cause."""

import codecs
import os
import shutil

import pytest

from harness import ROOT
from harness.builder import Builder
from harness.library import Library
from harness.project import IMPORTS, SCALE, Project, X, Y, needs_nvcc

LAYERS = '''
def doubled(x):
    """A docstring, and a string of several lines that a constant is counted from."""
    y = x.new_empty(x.shape)
    lines = """
    """
    scale[(triton.cdiv(x.numel(), 128),)](x, y, float(len(lines)), x.numel(), \\
        BLOCK=128)
    return y
'''
MANIFEST = '''[library]
name = "ops"
targets = ["{target}"]
notice = """
Two lines,
and an é."""

[kernel.scale]
triton = "{folder}kernels.py:scale"
signature = """
    x: *const T, y: *T,
    alpha: {fp32}, n: {i32}"""
types = {{ T = ["{bf16}"] }}
constants = {{ BLOCK = 128 }}
grid = "cdiv(n, BLOCK)"

[function.doubled]
python = "{folder}kernels.py:doubled"
signature = "x: {fp32}[n]:any"
returns = "y: {fp32}[n]:any"
dims = {{ n = [1000] }}
'''
PLAIN = {"target": "sm_90a", "folder": "", "fp32": "fp32", "bf16": "bf16", "i32": "i32"}
TYPED = {
    "target": "SM_90",
    "folder": "mes noyaux é/",
    "fp32": "float32",
    "bf16": "bfloat16",
    "i32": "int32",
}


def save_as_on_windows(path):
    """Saves with a byte order mark, CRLF and no final line end."""
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().rstrip().replace(b"\n", b"\r\n"))


def awkward_project(tmp_path):
    project = Project(tmp_path / "mon projet é", tmp_path / "mon cache é")
    project.env["TMPDIR"] = tmp_path / "à jeter"
    project.env["TMPDIR"].mkdir()
    project.out = tmp_path / "la sortie é"
    return project


def library_of(project, *options):
    project.tool("build", "-j1", "--out", project.out, *options)
    names = ("include/ops.h", "lib/libops.a", "lib/libops.so")
    return {name: (project.out / name).read_bytes() for name in names}


def test_the_library_is_the_same_however_its_files_are_saved(project, tmp_path, compilers_only):
    other = awkward_project(tmp_path)
    for each, words in ((project, PLAIN), (other, TYPED)):
        each.write("precast.toml", MANIFEST.format(**words))
        each.write(words["folder"] + "kernels.py", IMPORTS + SCALE + LAYERS)
    for path in [*other.folder.rglob("*.toml"), *other.folder.rglob("*.py")]:
        save_as_on_windows(path)
    expected = library_of(project)
    assert library_of(other) == expected

    other.tool("vendor", "-j1")
    save_as_on_windows(other.folder / "precast.lock")
    other.tool("check")
    # A vendored header has a different opening comment.
    assert library_of(other, "--locked")["lib/libops.so"] == expected["lib/libops.so"]

    builder = Builder(other.folder / "vendor", tmp_path / "construit é", compilers_only)
    builder.configure(env={"TMPDIR": other.env["TMPDIR"]})
    builder.make(env={"TMPDIR": other.env["TMPDIR"]})
    image = next((other.folder / "vendor").rglob("*.cubin"))
    assert image.read_bytes() in (builder.out / "libops.a").read_bytes()


@needs_nvcc
def test_a_cuda_library_is_the_same_however_its_files_are_saved(project, tmp_path, cuda):
    other = awkward_project(tmp_path)
    for each, folder, target in ((project, "", "sm_90a"), (other, "mes noyaux é/", "90a")):
        # Its parameters are Python's keywords, which the language of expressions has too.
        table = f"""
            [kernel.copy]
            cuda = "{folder}copy.cu:copy"
            signature = "in: *const fp32, out: *fp32, is: i32, lambda: fp32"
            grid = "is if aligned(in, 16) else 1"
            block = 1
            """
        each.declare(table, targets=[target])
        source = each.write(
            folder + "copy.cu",
            """\
            #define AT(p) \\
              p[blockIdx.x % is]
            __global__ void copy(const float* in, float* out,  // where to
                                 int is, float lambda) { AT(out) = lambda * AT(in); }
            """,
        )
    save_as_on_windows(source)
    assert library_of(other) == library_of(project)
    launch = cuda.launch(Library(other.out, "ops"), "copy", X, Y, 7, 2.5)
    assert (launch.grid[0], launch.arguments[2]) == (7, "07000000")

    source.write_text(source.read_text("utf-8-sig"), "utf-16")
    assert "copy.cu is saved as UTF-16" in other.error(2)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_a_file_in_utf16_is_named(vendored, builder, encoding):
    shutil.copy(ROOT / "tests/released/tuning-v1.json", vendored.folder / "precast-tuning.json")
    build = ["build", "--sources-only"]
    for name, command, status in (
        ("precast.toml", ["check"], 2),
        ("precast.lock", ["check"], 1),
        ("precast-tuning.json", build, 1),
        ("kernels.py", build, 2),
    ):
        path = vendored.folder / name
        before = path.read_bytes()
        path.write_text(before.decode(), encoding)
        assert f"{name} is saved as UTF-16" in vendored.tool(*command, status=status).stderr
        if command == ["check"]:
            said = builder.cmake("-P", vendored.folder / "vendor/precast-drift.cmake", status=1)
            assert f"{name} is saved as UTF-16" in " ".join(said.split())
        path.write_bytes(before)


def test_an_imported_file_in_utf16_is_named(vendored):
    helpers = vendored.folder / "helpers.py"
    helpers.write_text(helpers.read_text(), "utf-16")
    said = vendored.error(1)
    assert "saved as UTF-16" in said
    assert "from helpers import scale" in said


def test_a_folder_whose_name_is_not_utf8_is_named(tmp_path):
    project = Project(tmp_path / os.fsdecode("café".encode("latin-1")), tmp_path / "cache")
    assert "folder is not UTF-8" in project.declare().error(1)
