"""Which compiler builds a library, as the binary itself shows."""

import shutil

import pytest

from harness.library import Library
from harness.project import X, Y, run


def made_by(project):
    shared = project.out / "lib/libops.so"
    comment = run("readelf", "-p", ".comment", project.out / "lib/libops.a").stdout
    marks = {
        "gcc": "GCC:" in comment,
        "clang": "clang version" in comment,
        "lld": "LLD" in run("readelf", "-p", ".comment", shared).stdout,
        "debug": ".debug_info" in run("readelf", "-S", shared).stdout,
        "coverage": b".gcda" in shared.read_bytes(),
    }
    return {name for name, is_there in marks.items() if is_there}


def script(project, name, text):
    path = project.write(name, "#!/bin/sh\n" + text)
    path.chmod(0o755)
    return path


@pytest.mark.extended(needs=["clang++", "ld.lld", "llvm-ar"])
def test_each_build_gives_what_was_asked_for(project):
    project.declare()
    project.tool("build", "--toolchain", "gnu")
    assert made_by(project) == {"gcc"}
    first = (project.out / "lib/libops.so").read_bytes()
    project.tool("build", env={"PRECAST_TOOLCHAIN": "LLVM", "CXX": "g++"})
    assert made_by(project) == {"clang", "lld"}
    project.tool("build", "--toolchain", "Gnu", env={"PRECAST_TOOLCHAIN": "llvm"})
    assert made_by(project) == {"gcc"}
    project.tool("build", "--toolchain", "gnu", "--debug")
    assert made_by(project) == {"gcc", "debug"}

    records = sorted(project.out.rglob("*.record"))
    assert len(records) == 3
    project.tool("build", "--toolchain", "llvm", env={"LDFLAGS": "-lnothing"}, status=1)
    assert made_by(project) == {"gcc", "debug"}
    assert sorted(project.out.rglob("*.record")) == records

    report = project.json("build", "--toolchain", "gnu")
    assert (project.out / "lib/libops.so").read_bytes() == first
    ran = report["configuration"]
    assert (ran["toolchain"], ran["debug"], ran["linker"]) == ("gnu", False, "bfd")
    assert ran["compiler_version"] == run("g++", "--version").stdout.splitlines()[0]
    project.tool("build", "--toolchain", "gnu", "--coverage")
    assert made_by(project) == {"gcc", "coverage"}


@pytest.mark.extended(needs=["clang++"])
def test_cxx_is_left_alone_and_flags_follow_the_real_compiler(project):
    project.declare()
    launcher = script(project, "launch", f'echo "$@" >> {project.folder}/log\nexec "$@"\n')
    compiler = script(project, "bin/g++", 'exec clang++ "$@"\n')
    flags = {"CXXFLAGS": "-Werror -DMINE", "LDFLAGS": "-Wl,-z,now"}
    environment = {"CXX": f"{launcher} {compiler}", **flags}
    project.tool("build", env=environment)
    assert made_by(project) == {"clang"}
    log = (project.folder / "log").read_text()
    assert "-DMINE" in log
    assert "-frandom-seed" not in log
    assert "BIND_NOW" in run("readelf", "-d", project.out / "lib/libops.so").stdout

    script(project, "bin/g++", 'exec g++ "$@"\n')
    project.tool("build", env=environment)
    assert made_by(project) == {"gcc"}


def test_another_interpreter_has_its_own_record(project):
    project.declare()
    project.tool("build", "--sources-only")
    other = script(project, "python", f'exec {project.env["PRECAST_PYTHON"]} "$@"\n')
    report = project.json("build", "--sources-only", env={"PRECAST_PYTHON": other})
    assert (report["was_current"], report["compiled"]) == (False, 2)
    assert project.json("build", "--sources-only")["was_current"]


@pytest.mark.parametrize(("name", "why"), [("icc", "unknown"), ("MSVC", "for another platform")])
def test_a_wrong_toolchain_lists_the_right_ones(project, name, why):
    project.declare()
    said = project.tool("build", env={"PRECAST_TOOLCHAIN": name}, status=2).stderr
    assert why in said
    assert "gnu or llvm" in said


def test_a_missing_tool_is_named_before_any_work(project):
    project.declare()
    folder = project.folder / "bin"
    folder.mkdir()
    (folder / "g++").symlink_to(shutil.which("g++"))
    environment = {"PATH": folder, "PRECAST_PYTHON": "/no/python"}
    said = project.tool("build", "--toolchain", "llvm", env=environment, status=3).stderr
    for phrase in (
        "`clang++`",
        "`ld.lld`",
        "apt install clang lld llvm",
        "unset PRECAST_TOOLCHAIN",
    ):
        assert phrase in said


def cross_build(project, triple):
    tools = {"CXX": f"{triple}-g++", "AR": f"{triple}-ar", "CXXFLAGS": "-Wall -Wextra -Werror"}
    project.tool("build", "--locked", env=tools)
    program = project.folder / "main.exe"
    library = ["-I", project.out / "include", project.out / "lib/libops.a"]
    project.run(f"{triple}-gcc", "main.c", *library, "-o", program)
    return program


@pytest.mark.extended(needs=["aarch64-linux-gnu-g++", "qemu-aarch64"])
def test_aarch64(vendored):
    program = cross_build(vendored, "aarch64-linux-gnu")
    # It gets as far as looking for a driver, and there is none of its kind.
    result = run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program, env={"PRECAST_LOG": 1})
    assert "no GPU driver: libcuda.so.1 could not be opened" in result.stderr


@pytest.mark.extended(needs=["x86_64-w64-mingw32-g++"])
def test_windows(vendored):
    assert cross_build(vendored, "x86_64-w64-mingw32").read_bytes().startswith(b"MZ")
    dll = vendored.out / "lib/ops.dll"
    exports = run("x86_64-w64-mingw32-objdump", "-p", dll).stdout
    assert "] ops_scale" in exports
    assert min((vendored.folder / "vendor").rglob("*.cubin")).read_bytes() in dll.read_bytes()


@pytest.mark.extended(needs=["clang++", "ld.lld", "llvm-ar"])
def test_standard_cxx_as_msvc_gets_it(vendored, builder, cuda):
    builder.source /= "vendor"
    options = ["-DPRECAST_STANDARD_CXX=ON", "-DBUILD_SHARED_LIBS=ON"]
    options += [f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={builder.out}/lib", "-DCMAKE_CXX_FLAGS=-Werror"]
    builder.configure(*options, env={"PRECAST_TOOLCHAIN": "llvm"})
    builder.make()
    shutil.copytree(builder.source / "include", builder.out / "include")
    assert cuda.launch(Library(builder.out, "ops"), "scale", X, Y, 2.5, 1000).grid == [8, 1, 1]
