"""Every file and variable that a kernel reads is an input, for every cache."""

import os
import random
import shutil

import pytest

from harness import ROOT, TOOL
from harness.curious import (
    FILES,
    KERNEL,
    LINKS,
    TABLE,
    copy_of,
    declare_curious,
    images_of,
    put,
)
from harness.project import IMPORTS, Project, needs_nvcc, run

pytestmark = pytest.mark.xdist_group("inputs")

# Each row has the path, its replacement, and the text that the drift check then reports.
CHANGES = {
    "a file appears behind exists": ("optional.json", "{}", "optional.json is new"),
    "a file appears behind except": ("caught.json", "{}", "caught.json is new"),
    "a file that was only seen goes": ("flag", None, "flag is missing"),
    "a file becomes a folder": ("shape", "/", "shape has changed"),
    "a size changes": ("sized.txt", "longer than it was", "sized.txt has changed"),
    "a listed folder gains a file": ("listed/b", "b", "the folder listed has"),
    "a globbed folder loses a file": ("globbed/a.json", None, "the folder globbed has"),
    "a walked folder gains a file": ("tree/deep/b", "b", "the folder tree/deep has"),
    "a missing search folder appears": ("plugins/plugin.py", "VALUE = 1", "plugins is new"),
    "a namespace package appears": ("spaced/inner.py", "VALUE = 1", "spaced is new"),
    "a module that was only found goes": ("probed.py", None, "probed.py is missing"),
    "a read-write file is edited": ("table.bin", "edited", "table.bin has changed"),
    "a file past a link is edited": ("far/beside.txt", "x", "shortcut/../beside.txt has changed"),
    "a resolved link is retargeted": ("current", "-> two/value.txt", "current leads to"),
    "the middle of a chain is retargeted": ("middle", "-> two", "middle leads to"),
    "a dangling link is retargeted": ("named", "-> elsewhere", "named leads to"),
    "an opened folder is retargeted": ("opened", "-> two", "opened leads to"),
    "native code's file is edited": ("native.txt", "x", "native.txt has changed"),
    "another program's file is edited": ("piped.txt", "x", "piped.txt has changed"),
}


def cmake_check(project, status):
    script = project.folder / "vendor/precast-drift.cmake"
    return " ".join(run("cmake", "-P", script, status=status).stderr.split())


def assert_drift(project, complaint):
    assert complaint in project.tool("check", status=1).stderr
    assert complaint in cmake_check(project, 1)


def assert_no_drift(project):
    project.tool("check")
    cmake_check(project, 0)


def asking(project, expression, setup=""):
    """Declares a kernel whose constant is the digest of a Python expression."""
    digest = f"DIGEST = tl.constexpr(zlib.crc32(repr({expression}).encode()) >> 1)\n"
    project.write("answers.py", f"{IMPORTS}import os, pathlib, zlib\n{setup}\n{digest}")
    return project.declare(TABLE, KERNEL)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("curious")
    project = declare_curious(Project(root / "project", root / "cache"))
    project.tool("vendor", "-j1")
    return project


@pytest.fixture
def curious(original, tmp_path):
    shutil.copytree(original.env["PRECAST_CACHE_DIR"], tmp_path / "cache")
    return copy_of(original, tmp_path / "project", tmp_path / "cache")


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_built_and_is_drift(curious, change):
    name, content, complaint = CHANGES[change]
    before, report = images_of(curious)
    assert report["compiled"] == 0
    put(curious.folder / name, content)
    assert images_of(curious)[0] != before
    assert_drift(curious, complaint)


def test_other_changes_cause_no_rebuild_and_no_drift(curious, original):
    images_of(curious)
    for name in ("README", "unused.py", "listed/__pycache__/a.pyc", "listed/.DS_Store", "flag"):
        put(curious.folder / name, "new")
    assert images_of(curious)[1]["was_current"]
    (curious.folder / "sized.txt").write_bytes(b"# sized.txt\r\n")
    assert_no_drift(curious)
    lock = (curious.folder / "precast.lock").read_text()
    assert str(original.folder.parent.name) not in lock
    assert "../" not in lock.replace("shortcut/../", "")


def test_a_sandbox_of_links_is_no_drift(original, project):
    def link(source, place):
        os.symlink(source, place)

    shutil.copytree(original.folder, project.folder, True, copy_function=link, dirs_exist_ok=True)
    assert_no_drift(project)


@pytest.mark.extended
@pytest.mark.parametrize("seed", [1, 2])
def test_a_warm_build_always_equals_a_cold_one(curious, tmp_path, seed):
    generator = random.Random(seed)
    names = [*FILES, *LINKS, *(name for name, _, _ in CHANGES.values())]
    targets = ["one", "two", "far/away", "two/value.txt", "flag", "nowhere"]
    history, distinct = [], set()
    vendored, _ = images_of(curious)
    for step in range(6):
        path = curious.folder / generator.choice(names)
        text = f"VALUE = {generator.randrange(1000)}"
        content = generator.choice([text, text, None, "/", f"-> {generator.choice(targets)}"])
        history.append((path.name, content))
        try:
            put(path, content)
        except (FileExistsError, NotADirectoryError):  # an earlier step replaced its folder
            continue
        warm, _ = images_of(curious)
        fresh = copy_of(curious, tmp_path / f"cold{step}", tmp_path / f"cache{step}")
        shutil.rmtree(fresh.out)
        cold, _ = images_of(fresh)
        assert warm == cold, history
        distinct.add(tuple(cold))
        if cold != vendored:
            assert_drift(curious, "stale")
            curious.tool("vendor", "-j1")
            assert_no_drift(curious)
            vendored = cold
    assert len(distinct) > 1


def test_inherited_variables_count_only_for_code_that_reads_them(project, tmp_path):
    home = {name: tmp_path / name for name in "ab"}
    put(home["a"] / ".amount", "1")
    put(home["b"] / ".amount", "2")
    asking(project, '(pathlib.Path("~/.amount").expanduser().read_text(), os.getenv("USER"))')
    first, _ = images_of(project, env={"HOME": home["a"], "USER": "a"})
    unread = {"PATH": os.environ["PATH"] + ":/more", "LOGNAME": "other"}
    assert images_of(project, env={"HOME": home["a"], "USER": "a", **unread})[1]["was_current"]
    assert images_of(project, env={"HOME": home["b"], "USER": "a"})[0] != first
    assert images_of(project, env={"HOME": home["a"], "USER": "b"})[0] != first


def test_vendor_says_what_a_lock_cannot_check(project, tmp_path):
    asking(project, '[os.path.exists(os.path.expanduser(p)) for p in ("~/.amount", "../near")]')
    said = project.tool("vendor", "-j1", env={"HOME": tmp_path / "home"}).stderr
    assert "depend on the variable HOME and 1 more, which a lock cannot check" in said
    assert "home" not in (project.folder / "precast.lock").read_text()
    put(tmp_path / "near", "")
    assert_drift(project, "../near is new")


def test_what_a_job_writes_does_not_make_it_run_again(project):
    writes = """
import tempfile
if not os.path.exists("made"):
    os.makedirs("made/deep")
pathlib.Path("made/generated.py").write_text("VALUE = 1")
from made.generated import VALUE
if not os.path.exists("log"):
    open("log", "w").close()
for name, mode in (("log", "a"), ("history", "a+")):
    with open(name, mode) as log:
        log.write("imported")
settings = pathlib.Path("settings").read_text()
pathlib.Path("settings").write_text(settings)
tempfile.NamedTemporaryFile(dir=".").close()
"""
    asking(project, '(VALUE, settings, [*pathlib.Path().rglob("*.json")])', writes)
    project.write("settings", "1")
    project.tool("vendor", "-j1")
    before, report = images_of(project)
    assert report["compiled"] == 0
    assert images_of(project)[1]["was_current"]
    assert_no_drift(project)
    project.write("settings", "2")
    assert images_of(project)[0] != before


def test_a_depfile_makes_ninja_notice_what_appears(curious, tmp_path):
    build = tmp_path / "ninja"
    options = f"--sources-only -j1 -o {curious.out} --stamp {build}/stamp --depfile {build}/stamp.d"
    rule = f"rule r\n  command = {TOOL} -C {curious.folder} build {options}\n  depfile = stamp.d\n"
    put(build / "build.ninja", f"{rule}build {build}/stamp: r\n")
    curious.run("ninja", "-C", build)
    for name, content in [("caught.json", "1"), ("tree/deep/b", "b"), ("middle", "-> two")]:
        assert "no work to do" in curious.run("ninja", "-C", build, "-n").stdout
        put(curious.folder / name, content)
        assert "no work to do" not in curious.run("ninja", "-C", build).stdout


def test_the_tool_may_lie_in_a_folder_with_a_space(curious, tmp_path):
    prefix = tmp_path / "the tool"
    shutil.copytree(TOOL.parents[1] / "share/precast", prefix / "share/precast")
    (prefix / "bin").mkdir()
    build = (shutil.copy(TOOL, prefix / "bin"), "build", "--sources-only", "-j1")
    curious.run(*build)
    before = curious.outputs()
    put(curious.folder / "piped.txt", "edited")
    curious.run(*build)
    assert curious.outputs() != before


def test_a_lock_of_the_second_version_is_still_read(project):
    shutil.unpack_archive(ROOT / "tests/released/vendored-v2.tar.xz", project.folder)
    assert "\nversion 2\n" in (project.folder / "precast.lock").read_text()
    assert_no_drift(project)
    put(project.folder / "listed/b", "b")
    assert_drift(project, "the folder listed has")


@pytest.mark.extended(needs=["cargo"])
def test_cargo_may_build_inside_the_tree(project):
    asking(project, "1")
    manifest = project.folder / "precast.toml"
    manifest.write_text(manifest.read_text().replace("targets", 'bindings = ["rust"]\ntargets', 1))
    project.tool("vendor", "-j1")
    crate = project.folder / "vendor/rust"
    assert "warning" not in run("cargo", "build", "--offline", cwd=crate).stderr
    assert "Compiling" not in run("cargo", "build", "--offline", cwd=crate).stderr
    assert_no_drift(project)
    put(crate / "src/stray.rs", "")
    assert_drift(project, "vendor/rust/src/stray.rs is not in the lock")


CUDA_TABLE = """
    [kernel.k]
    cuda = "src/k.cu:k"
    signature = "x: *i32"
    include_dirs = ["first", "linked"]
    grid = 1
    block = 1
"""
CUDA_FILES = {
    "src/k.cu": """
        #include "a.h"
        #include <b.h>
        #if __has_include("extra.h")
        #define EXTRA 1
        #elif __has_include(<there.h>)
        #define EXTRA 2
        #else
        #define EXTRA 3
        #endif
        __global__ void k(int* x) { *x = A + 10 * B + 100 * C + 1000 * D + 10000 * EXTRA; }
    """,
    "first/there.h": "// It is never included.",
    "first/c.h": "#define C 1",
    "real/include/a.h": '#include "../d.h"\n#include "sub/nested.h"\n#define A 1',
    "real/include/sub/nested.h": '#include "c.h"',
    "real/include/b.h": "#define B 1",
    "real/d.h": "#define D 1",
}


def declare_cuda(project):
    project.declare(CUDA_TABLE)
    for name, text in CUDA_FILES.items():
        project.write(name, text)
    (project.folder / "linked").symlink_to("real/include")
    return project


@needs_nvcc
def test_a_header_past_a_linked_folder_is_vendored(project):
    declare_cuda(project).tool("vendor")
    assert_no_drift(project)
    assert project.json("build", "--sources-only")["compiled"] == 0
    assert "bits" not in (project.folder / "precast.lock").read_text()  # the host's C library
    for name, content, complaint in [
        ("real/d.h", "#define D 2", "linked/../d.h has changed"),
        ("src/a.h", "", "src/a.h is new"),
        ("src/extra.h", "", "src/extra.h is new"),
        ("first/b.h", "", "first/b.h is new"),
        ("first/math.h", "", "first/math.h is new"),
        ("first/there.h", None, "first/there.h is missing"),
        ("real/include/sub/c.h", "", "linked/sub/c.h is new"),
    ]:
        put(project.folder / name, content)
        assert_drift(project, complaint)


@needs_nvcc
@pytest.mark.parametrize(
    ("name", "content"),
    [("src/a.h", "#define A 2\n#define C 1\n#define D 1"), ("src/extra.h", "// Only asked for.")],
    ids=["shadow", "has_include"],
)
def test_a_new_header_is_built(project, name, content):
    declare_cuda(project).write("real/include/a.h", "#define A 1\n#define C 1\n#define D 1")
    before, _ = images_of(project)
    put(project.folder / name, content)
    assert images_of(project)[0] != before
