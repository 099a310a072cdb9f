"""What `precast vendor` writes, and what can be built from it."""

import re
import shutil
import signal
from hashlib import sha256

import pytest

from harness import FAKES, ROOT, TOOL
from harness.builder import files_of
from harness.library import Library
from harness.project import IMPORTS, SCALE, SCALE_TABLE, Project, X, Y, run

WITHOUT_PYTHON = {"PRECAST_PYTHON": "/no/python"}


def tree_of(project):
    return files_of(project.folder / "vendor", project.folder / "precast.lock")


def targets_in(binary, project):
    data = binary.read_bytes()
    images = (project.folder / "vendor").rglob("*.cubin")
    return {image.parent.name for image in images if image.read_bytes() in data}


def test_two_folders_and_two_caches_give_one_tree(vendored, tmp_path):
    other = Project(tmp_path / "else where", tmp_path / "other cache")
    for name in ("precast.toml", "kernels.py", "helpers.py"):
        shutil.copy(vendored.folder / name, other.folder)
    other.tool("vendor", "-j", "1")
    assert tree_of(other) == tree_of(vendored)
    assert other.json("vendor")["written"] == 0


def test_the_text_is_tidy_and_says_where_it_is_from(vendored, first_tree):
    manifest = vendored.folder / "precast.toml"
    notice = 'notice = "SPDX-License-Identifier: MIT\\n\\n*/ #error \\\\"\n'
    manifest.write_text(manifest.read_text().replace("targets", notice + "targets", 1))
    vendored.tool("vendor")
    for name, data in tree_of(vendored).items():
        for folder in (first_tree.parent, ROOT):
            assert bytes(folder) not in data, name
        if not name.endswith(".cubin"):
            text = data.decode()
            assert not re.search(r"[ \t\r]$", text, re.MULTILINE), name
            assert not re.search(r"\b20\d\d-\d\d", text), name
            for phrase in ("Identifier: MIT", "from precast.toml", "run `precast vendor`"):
                assert phrase in text[:400], name
    vendored.tool("build", "--locked")


def test_the_lock_names_its_generators_and_inputs(vendored):
    lock = (vendored.folder / "precast.lock").read_text()
    for line in (
        r"generator precast \d.*",
        r"generator python 3\.\d+\.\d+",
        r"generator triton 3\..*",
        r"generator ptxas 1\d\.\d+",
        "line-info off",
        "target sm_80",
        r"  constants = \{ BLOCK = 256 \}",
        "source [0-9a-f]{64} helpers.py",
    ):
        assert re.search(f"^{line}$", lock, re.MULTILINE), line
    sums = "\n".join(re.findall(r"^artifact (.*)$", lock, re.MULTILINE)).replace(" ", "  ")
    checked = run("sha256sum", "-c", stdin=sums, cwd=vendored.folder / "vendor").stdout
    assert checked.count("OK") == len(tree_of(vendored)) - 1


def test_stale_files_go(vendored):
    vendored.declare(SCALE_TABLE, "from helpers import scale")
    images = vendored.folder / "vendor/src/ops/images"
    before = set(images.glob("*/*"))
    assert vendored.json("vendor")["removed"] == len(before - set(images.glob("*/*"))) > 0
    assert [path.name for path in images.iterdir()] == ["sm_90a"]


def test_a_failed_run_leaves_the_tree_whole(vendored):
    before = tree_of(vendored)
    vendored.write("helpers.py", IMPORTS + SCALE.replace("alpha *", "beta *"))
    assert "beta" in vendored.tool("vendor", status=1).stderr
    assert tree_of(vendored) == before


def test_a_run_that_dies_while_writing_leaves_the_tree_whole(vendored):
    before = tree_of(vendored)
    names = {path.name for path in vendored.folder.iterdir()}
    vendored.declare(name="new")
    vendored.tool("inspect")
    # The runtime's header is larger than this limit, and some of the files before it are not.
    limited = ["prlimit", "--fsize=30000", "--core=0", TOOL, "vendor"]
    vendored.run(*limited, status=-signal.SIGXFSZ)
    assert tree_of(vendored) == before
    vendored.tool("vendor")
    assert {path.name for path in vendored.folder.iterdir()} == names


def test_a_vendor_folder_of_someone_else_is_left_alone(project):
    project.declare()
    theirs = project.write("vendor/modules.txt", "# Go's")
    assert "was not written by Precast" in project.tool("vendor", status=2).stderr
    assert theirs.exists()


@pytest.mark.parametrize(
    "options",
    [
        ["-DCMAKE_C_COMPILER=gcc"],
        pytest.param(
            ["-DCMAKE_C_COMPILER=clang", "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld"],
            marks=pytest.mark.extended(needs=["clang", "ld.lld"]),
        ),
    ],
    ids=["gnu", "llvm"],
)
def test_a_builder_needs_only_a_compiler(vendored, builder, options):
    for name in ("python", "python3", "precast", "nvcc"):
        assert shutil.which(name, path=builder.env["PATH"]) is None
    builder.configure(*options)
    builder.make()
    log = run(builder.out / "main", env={"LD_LIBRARY_PATH": FAKES, "PRECAST_LOG": 2}).stderr
    assert "ops_scale(x=0x10, y=0x20, alpha=2.5, n=300): variant default for sm_90a" in log
    assert targets_in(builder.out / "main", vendored) == {"sm_80", "sm_90a"}
    assert "Building" not in builder.make()


def test_a_builder_picks_among_the_targets(vendored, builder):
    for options, chosen in [
        (["-DCMAKE_CUDA_ARCHITECTURES=86-real"], {"sm_80"}),
        (["-DPRECAST_TARGETS=sm_90a"], {"sm_90a"}),
        (["-DPRECAST_ENABLE_KERNELS=OFF"], set()),
    ]:
        builder.configure(*options)
        builder.make()
        assert targets_in(builder.out / "main", vendored) == chosen
    for options in (
        ["-DPRECAST_TARGETS=120"],
        ["-UPRECAST_TARGETS", "-DCMAKE_CUDA_ARCHITECTURES=120"],
    ):
        said = builder.configure("-DPRECAST_ENABLE_KERNELS=ON", *options, status=1)
        for phrase in ("120, which is not vendored", "any of sm_90a, sm_80", "regenerate"):
            assert phrase in " ".join(said.split())


def test_a_locked_build_needs_no_python(vendored, cuda):
    vendored.tool("build", "--locked", "--target", "sm_80", env=WITHOUT_PYTHON)
    assert targets_in(vendored.out / "lib/libops.so", vendored) == {"sm_80"}
    library = Library(vendored.out, "ops")
    assert cuda.launch(library, "wide", X, Y, 2.5, 1000, device=86).grid == [4, 1, 1]
    assert library.scale(cuda.stream(90), X, Y, 2.5, 1000) == 1001

    said = vendored.tool("build", "--locked", "--target", "sm_89", status=2).stderr
    assert "sm_89 is not vendored" in said
    assert "(sm_80 code runs on sm_89)" in said


def test_cmake_regenerates(vendored, builder):
    tool = [f"-DPRECAST_EXECUTABLE={TOOL}", f"-DPRECAST_PYTHON={vendored.env['PRECAST_PYTHON']}"]
    builder.env["PRECAST_CACHE_DIR"] = vendored.env["PRECAST_CACHE_DIR"]
    builder.configure(*tool)
    vendored.write("helpers.py", IMPORTS + SCALE.replace("alpha *", "alpha +"))
    builder.make("ops_check", status=1)
    builder.make("ops_regenerate")
    builder.make("ops_check")

    builder.configure("-DPRECAST_REGENERATE=ON")
    vendored.write("helpers.py", IMPORTS + SCALE)
    builder.make()
    assert targets_in(builder.out / "main", vendored) == {"sm_80", "sm_90a"}
    vendored.tool("check")


def test_a_tree_of_the_first_version_still_builds(project, builder, cuda):
    shutil.unpack_archive(ROOT / "tests/released/vendored-v1.tar.xz", project.folder)
    project.tool("check")
    project.tool("build", "--locked", env=WITHOUT_PYTHON)
    assert cuda.launch(Library(project.out, "ops"), "scale", X, Y, 2.5, 5000).grid == [5, 1, 1]
    builder.configure()
    builder.make()
    assert targets_in(next(builder.out.rglob("libops.a")), project) == {"sm_80", "sm_90a"}


def test_an_outline_of_the_first_version_is_still_tested(project):
    shutil.unpack_archive(ROOT / "tests/released/outline-v1.tar.xz", project.folder)
    said = project.tool("test", "--locked", "--device", "cpu", "--quick", "--strict").stdout
    assert "2 cases, 2 of 2 variants" in said


def test_an_outline_with_a_closure_is_tested_and_a_newer_one_is_refused(project):
    shutil.unpack_archive(ROOT / "tests/released/outline-v2.tar.xz", project.folder)
    said = project.tool("test", "--locked", "--device", "cpu", "--quick", "--strict").stdout
    assert "2 cases, 2 of 2 variants" in said

    outline, lock = project.folder / "vendor/precast-outline.json", project.folder / "precast.lock"
    old = outline.read_bytes()
    new = old.replace(b'"version":2', b'"version":3')
    outline.write_bytes(new)
    lock.write_text(lock.read_text().replace(*(sha256(b).hexdigest() for b in (old, new))))
    said = project.tool("test", "--locked", "--device", "cpu", status=3).stderr
    assert "has version 3, and this Precast reads up to 2" in said
