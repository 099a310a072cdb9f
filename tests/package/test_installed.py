"""Precast as users get it: installed by pip, outside the checkout, and used from CMake."""

import os
import shutil
import sys
import sysconfig
import zipfile

import pytest

from harness import FAKES, ROOT
from harness.project import IMPORTS, SCALE, SCALE_TABLE, Project, run

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("installed")]


def new_environment(folder):
    """A virtual environment that sees this one's Triton, and none of its Precast."""
    run(sys.executable, "-m", "venv", folder)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "triton.pth").write_text(sysconfig.get_path("purelib"))
    return folder


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository, so that nothing that git ignores can help the build."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=tests", "-c", "user.email=tests@localhost"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Test"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Installing from a git URL is this, and then installing the wheel. One build tests both."""
    folder = tmp_path_factory.mktemp("wheel")
    url = f"git+file://{repository}"
    # Where the sources are the same, this finds the objects that the Makefile has just compiled.
    env = {"TMPDIR": folder, "CCACHE_BASEDIR": folder, "CCACHE_IGNOREOPTIONS": "-Werror"}
    env |= {"CXX": "c++", "CMAKE_CXX_COMPILER_LAUNCHER": shutil.which("ccache") or ""}
    options = ["--no-deps", "--config-settings=build-dir=build", "-w", folder]
    run(sys.executable, "-m", "pip", "wheel", *options, url, env=env)
    (found,) = folder.glob("precast-*-py3-none-*.whl")
    return found


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    folder = new_environment(tmp_path_factory.mktemp("installed here"))
    run(folder / "bin/python", "-m", "pip", "install", "--no-deps", wheel)
    return folder


class CMakeProject(Project):
    def __init__(self, folder, cache, prefix):
        super().__init__(folder, cache)
        # An activated environment, and nothing else.
        self.env |= {"PRECAST_PYTHON": "", "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
        self.env["LD_LIBRARY_PATH"] = FAKES

    def configure(self, *options, status=0):
        return self.run("cmake", "-S", ".", "-B", "out", *options, status=status)

    def make(self):
        result = self.run("cmake", "--build", "out")
        return result.stdout + result.stderr


@pytest.fixture
def app(tmp_path, prefix):
    return CMakeProject(tmp_path / "my app", tmp_path / "cache", prefix)


def test_the_starter_from_a_wheel(app, wheel):
    app.run("precast", "init")
    app.run("precast", "build")
    assert sorted(app.outputs()) == ["include/ops.h", "lib/libops.a", "lib/libops.so"]
    app.configure("-G", "Ninja")
    app.make()
    # The fake driver launches, but computes nothing.
    result = app.run("out/main", status=1, env={"PRECAST_LOG": 2})
    assert "alpha=2.5, n=5000): variant default/general for sm_90a" in result.stderr

    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("METADATA"))).decode()
    assert any(name.endswith("licenses/LICENSE") for name in names)
    for extra in ("triton", "torch", "tilelang", "helion", "cutile"):
        assert f"Provides-Extra: {extra}" in metadata


def write_lists(app, lines, languages="CXX"):
    start = f"cmake_minimum_required(VERSION 3.20)\nproject(app {languages})\n"
    app.write("CMakeLists.txt", start + "find_package(Precast 0.1 REQUIRED)\n" + lines)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_an_edit_rebuilds_just_what_it_touches(app, generator):
    second = SCALE_TABLE.replace("kernel.scale", "kernel.second").replace("kernels.py", "second.py")
    app.declare(SCALE_TABLE + second)
    app.write("second.py", "from helpers import scale\n")
    app.write("helpers.py", IMPORTS + SCALE.replace("alpha *", "alpha +"))
    app.write("main.cpp", '#include "ops.h"\nint main() { return ops_scale(0, 0, 0, 1, 1); }\n')
    lines = "precast_add_library(kernels SHARED MANIFEST precast.toml)\n"
    write_lists(app, lines + "add_executable(main main.cpp)\ntarget_link_libraries(main kernels)\n")
    app.configure("-G", generator, "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic -Werror")
    assert "4 compiled" in app.make()
    app.run("out/main")
    assert "Precasting" not in app.make()

    app.write("helpers.py", IMPORTS + SCALE.replace("alpha *", "alpha -"))
    log = app.make()
    assert "(2 compiled, 2 from the cache)" in log
    assert "ops.cpp.o" in log
    assert "main.cpp.o" not in log

    os.utime(app.folder / "helpers.py")
    assert "Building" not in app.make()
    assert "Precasting" not in app.make()

    app.declare(SCALE_TABLE.replace("alpha: fp32", "alpha: fp64"))
    (app.folder / "helpers.py").unlink()
    assert "main.cpp.o" in app.make()
    app.run("out/main")


def test_finding_the_package_does_nothing(app):
    write_lists(app, "", "NONE")
    app.configure("-G", "Ninja")
    assert "PRECAST" not in (app.folder / "out/CMakeCache.txt").read_text()


def test_the_option_embeds_nothing_and_needs_no_python(app):
    app.declare(kernels="raise SystemExit")
    app.write("main.c", '#include "ops.h"\nint main(void) { return ops_load(0) - 1000; }\n')
    lines = (
        "precast_add_library(ops)\nadd_executable(main main.c)\ntarget_link_libraries(main ops)\n"
    )
    write_lists(app, lines, "C")
    options = ["-DPRECAST_ENABLE_KERNELS=OFF", "-DPRECAST_PYTHON=/no/python"]
    app.configure("-G", "Ninja", "-DCMAKE_C_COMPILER=clang", *options)
    app.make()
    app.run("out/main", status=4)

    app.write("precast.toml", "[libary]")
    assert "did you mean `library`?" in app.configure(status=1).stderr


@pytest.mark.parametrize(("generator", "language"), [("Ninja", "C"), ("Unix Makefiles", "CXX")])
def test_add_triton_kernel(app, generator, language):
    app.write("kernels.py", "from helpers import scale\n")
    app.write("helpers.py", IMPORTS + SCALE)
    main = "main.c" if language == "C" else "main.cpp"
    app.write(
        main,
        """
        #include HEADER
        #include "fast_scale.h"
        int main(void) {
          return (int)fast_scale_default(0, 16, 20, 2.5, 300) + fast_scale_get_num_algos();
        }
        """,
    )
    lines = f"""
        set(PRECAST_TARGETS sm_90a)
        add_triton_kernel(SCALE kernels.py scale fast_scale
          "*fp32:16, *fp32:16, fp32, i32, 128 | *fp32, *fp32, fp32, i32, 128"
          "(n + 127) / 128, 1, 1" 2)
        add_executable(main {main} ${{SCALE}})
        target_include_directories(main PRIVATE ${{SCALE_INCLUDE_DIR}})
        target_compile_definitions(main PRIVATE HEADER="${{SCALE_HEADER}}")
    """
    write_lists(app, lines, language)
    app.configure("-G", generator)
    app.make()
    log = app.run("out/main", status=1, env={"PRECAST_LOG": 2}).stderr
    assert "_01234_launch(x=0x10, y=0x14, alpha=2.5, n=300): variant default for sm_90a" in log
    assert "Precasting" not in app.make()
    app.write("helpers.py", IMPORTS + SCALE.replace("alpha *", "alpha +"))
    assert "Precasting" in app.make()
