"""The bindings of examples/bindings, with the awkward entry points of tests/kernels/bindings."""

import gc
import importlib.util
import os
import pickle
import shutil
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from harness import FAKES, ROOT
from harness.dlpack import COPIED, CUDA, READ_ONLY, ROCM, Exchanged, Legacy, Plain
from harness.drivers import unpack
from harness.project import Project, X, Y, Z, run

pytestmark = pytest.mark.xdist_group("bindings")
needs_cargo = pytest.mark.extended(needs=["cargo"])
FREE_THREADED = os.environ.get("PRECAST_TEST_FREE_THREADED") or shutil.which("python3.14t")

EXTRAS = ROOT / "tests/kernels/bindings"
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wpedantic", "-Werror"]
ON_FAKE = {"LD_LIBRARY_PATH": FAKES, "PRECAST_LOG": 2}
REFUSAL = "y has shape [4, 2], and must be a dense fp32[rows, cols], which here is [2, 4]"


@pytest.fixture(scope="module")
def built(tmp_path_factory, cache):
    """The project, vendored and then built from that tree with no Python."""
    project = Project(tmp_path_factory.mktemp("bindings"), cache)
    made = shutil.ignore_patterns("build", "target", "vendor", "*.lock")
    for folder in (ROOT / "examples/bindings", EXTRAS):
        shutil.copytree(folder, project.folder, ignore=made, dirs_exist_ok=True)
    manifest = (project.folder / "precast.toml").read_text().replace('"sm_80", ', "")
    notice = 'notice = """coding: none */ \\\\\n\\"\\"\\" © \\\\"""\nbindings'
    manifest = manifest.replace("bindings", notice) + (EXTRAS / "tables.toml").read_text()
    project.write("precast.toml", manifest)
    project.tool("vendor")
    env = {"PRECAST_PYTHON": "/no/python", "CXXFLAGS": " ".join([*WARNINGS, "-O0"])}
    project.tool("build", "--locked", env=env)
    return project


@pytest.fixture(scope="module")
def ops(built, cuda):
    spec = importlib.util.spec_from_file_location("ops", built.out / "python/ops/__init__.py")
    package = sys.modules["ops"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    yield package
    for name in ("ops", "ops.rt", "ops._native"):
        del sys.modules[name]


def assert_follows_transcript(*command, env=None):
    log = run(*command, env=ON_FAKE | (env or {})).stderr
    assert log == (EXTRAS / "transcript.txt").read_text()


def assert_example_runs(program, env=None):
    result = run(program, env=ON_FAKE | (env or {}))
    assert "ops_scale_fp32(" in result.stderr
    assert "rows=2, cols=4, row=4): variant (bound)" in result.stderr
    assert REFUSAL in result.stdout


def test_cpp_makes_the_calls(built, tmp_path):
    flags = ["-std=c++17", *WARNINGS, "-Ibuild/include"]
    built.run("c++", *flags, "calls.cpp", "build/lib/libops.a", "-o", tmp_path / "calls")
    assert_follows_transcript(tmp_path / "calls")
    assert run(tmp_path / "calls", "overflow", env=ON_FAKE).stderr.splitlines() == [
        "1003 ops_scale_fp32: invalid argument: n does not fit i32",
        "1003 ops_try: invalid argument: ref does not fit u64",
    ]


@pytest.mark.extended(needs=["pkg-config", "clang++"])
def test_the_cpp_example_builds_by_pkg_config_from_a_moved_folder(built, tmp_path):
    moved = shutil.copytree(built.out, tmp_path / "moved")
    env = {"PKG_CONFIG_PATH": moved / "lib/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", "--static", "ops = 1", env=env).stdout.split()
    assert all(str(moved) in flag for flag in flags if flag.startswith(("-I", "-L")))
    built.run("clang++", "-std=c++20", *WARNINGS, "main.cpp", *flags, "-o", tmp_path / "main")
    assert_example_runs(tmp_path / "main", {"LD_LIBRARY_PATH": f"{FAKES}:{moved}/lib"})


def add_program(project, name):
    with (project.folder / "Cargo.toml").open("a") as manifest:
        manifest.write(f'[[bin]]\nname = "{name}"\npath = "{name}.rs"\n')


@needs_cargo
def test_cargo_compiles_the_vendored_tree_until_it_drifts(built, project):
    shutil.copytree(built.folder, project.folder, dirs_exist_ok=True)
    shutil.rmtree(project.out)
    add_program(project, "calls")
    cargo = ["cargo", "build", "--offline", "--target-dir", "target"]
    assert "warning" not in project.run(*cargo).stderr
    assert_example_runs(project.folder / "target/debug/example")
    assert_follows_transcript(project.folder / "target/debug/calls")
    assert "Compiling" not in project.run(*cargo).stderr

    source = (project.folder / "calls.rs").read_text()
    project.write("calls.rs", source.replace("*mut f32, [3, 16]", "*const f32, [3, 16]"))
    assert "mismatched types" in project.run(*cargo, status=101).stderr

    project.write("kernels.py", (project.folder / "kernels.py").read_text() + "# edited\n")
    errors = project.run(*cargo, status=101).stderr
    assert "stale" in errors
    assert "kernels.py" in errors


@needs_cargo
def test_the_crate_in_an_output_folder_links_the_library_there(built, project):
    shutil.copy(built.folder / "main.rs", project.folder)
    manifest = (built.folder / "Cargo.toml").read_text()
    project.write("Cargo.toml", manifest.replace("vendor", str(built.out)))
    project.run("cargo", "build", "--offline", "--target-dir", "target")
    assert_example_runs(project.folder / "target/debug/example")


def test_python_makes_the_calls(built):
    paths = {"PYTHONPATH": f"{built.out}/python:{ROOT}/tests"}
    assert_follows_transcript(sys.executable, EXTRAS / "calls.py", env=paths)


@pytest.mark.skipif(
    not FREE_THREADED, reason="python3.14t is not in PATH, nor named by PRECAST_TEST_FREE_THREADED"
)
def test_free_threaded_python_makes_the_calls_without_the_gil(built):
    paths = {"PYTHONPATH": f"{built.out}/python:{ROOT}/tests", "PYTHONDONTWRITEBYTECODE": 1}
    assert_follows_transcript(FREE_THREADED, EXTRAS / "calls.py", env=paths)
    threaded = run(FREE_THREADED, EXTRAS / "threads.py", env=paths | {"LD_LIBRARY_PATH": FAKES})
    assert threaded.stdout == "1000 False\n"


@pytest.mark.parametrize(
    ("version", "words"),
    [((3, 14), "lays out its objects"), ((3, 15), "free-threaded CPython 3.15 or later")],
)
def test_python_of_an_unknown_layout_gets_an_import_error(built, version, words):
    """This interpreter claims to be free-threaded, but has the ordinary object layout."""
    claim = f"import sys, typing; sys.abiflags, sys.version_info = 't', {version}; import ops"
    env = {"PYTHONPATH": built.out / "python"}
    last = run(sys.executable, "-c", claim, env=env, status=1).stderr.splitlines()[-1]
    assert last.startswith("ImportError")
    assert words in last


def test_python_takes_the_stream_of_the_first_framework_that_has_one(ops, cuda, monkeypatch):
    current, other = cuda.stream(80), cuda.stream(80)
    # The fake's second device is an sm_80, which has no code here.
    monkeypatch.setitem(Exchanged.current_streams, 1, current)
    with pytest.raises(ops.rt.Error, match="device 1 is sm_80") as caught:
        ops.scale_fp32(*(Exchanged(a, "fp32", 8, device=(CUDA, 1)) for a in (X, Y)), 1, 8)
    assert pickle.loads(pickle.dumps(caught.value)).status == ops.rt.NO_CODE

    current, other = cuda.stream(), cuda.stream()
    monkeypatch.setitem(Exchanged.current_streams, 0, current)
    x, y = Plain(X, "fp32", 8), Exchanged(Y, "fp32", 8)
    protocol = SimpleNamespace(__cuda_stream__=lambda: (0, other))
    cuda.events()
    for stream in (
        None,
        other,
        SimpleNamespace(cuda_stream=other),
        SimpleNamespace(ptr=other),
        protocol,
    ):
        ops.scale_fp32(x, y, 2, np.int64(8), stream=stream)
    ops.scale_fp32(x, x, 2, 8)
    launches = cuda.events("launch")
    assert [launch.stream for launch in launches] == [current, *4 * [other], 0]
    assert unpack(launches[0], "QQfi") == [X, Y, 2.0, 8]
    assert (x.streams, y.streams) == ([current, *4 * [other], 1, 1], [])
    assert Exchanged.on_loan == []


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": Exchanged(X, "bf16", 2, 4)}, TypeError, "x holds bfloat16, and must hold fp32"),
        ({"x": Legacy(X, "i32", 2, 4)}, TypeError, "x holds int32, and must hold fp32"),
        ({"x": None}, TypeError, "x must be a tensor that speaks DLPack"),
        ({"x": X}, TypeError, "x must be a tensor that speaks DLPack"),
        ({"x": np.zeros((2, 4), "f")}, 1003, "x is on the CPU"),
        ({"x": Exchanged(X, "fp32", 2, 4, device=(ROCM, 0))}, 1003, "must be on an NVIDIA GPU"),
        ({"x": Plain(X, "fp32", 8)}, 1003, r"x has shape \[8\], and must be fp32\[rows, cols\]"),
        ({"x": Plain(X, "fp32")}, 1003, "x has no dimensions"),
        ({"x": Plain(X, "fp32", 2**62, 4)}, 1003, "x has shape"),
        ({"x": Plain(X, "fp32", 2, 4, strides=(-4, 1))}, 1003, "the size row is -4"),
        ({"x": Plain(None, "fp32", 2, 4)}, 1003, "x has no memory"),
        ({"x": Plain(X, "fp32", 2, 4, flags=COPIED)}, 1003, "x is lent as a copy"),
        ({"bias": Plain(Z, "fp32", 3)}, 1003, r"bias has shape \[3\].* which here is \[4\]"),
        ({"y": Plain(Y, "fp32", 2, 4, strides=(8, 1))}, 1003, "y has strides .* must be a dense"),
        ({"y": Exchanged(Y, "fp32", 2, 4, flags=READ_ONLY)}, 1003, "y is read-only"),
        ({"y": Plain(X + 28, "fp32", 2, 4)}, 1003, "y is an output, and overlaps x"),
        ({"y": Plain(X - 28, "fp32", 2, 4)}, 1003, "y is an output, and overlaps x"),
        ({"workspace": Plain(Z, "u8", 512, strides=(2,))}, 1003, "workspace must be dense"),
        ({"workspace": Plain(Z, "u8", 512, device=(CUDA, 1))}, 1003, "workspace is not on the"),
        ({"stream": "default"}, TypeError, "stream must be a stream or its address"),
        ({"x": Plain(X, "fp32", 1, 2000), "y": Plain(Y, "fp32", 1, 2000)}, 1002, "cols <= 1024"),
    ],
)
def test_python_refuses_a_wrong_tensor(ops, cuda, change, error, message):
    right = {"x": Exchanged(X, "fp32", 2, 4), "bias": None, "y": Exchanged(Y, "fp32", 2, 4)}
    cuda.events()
    with pytest.raises(TypeError if error is TypeError else ops.rt.Error, match=message) as caught:
        ops.center(**right | change)
    assert getattr(caught.value, "status", TypeError) == error
    assert cuda.events("launch") == Exchanged.on_loan == []


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("in_", 128, OverflowError),
        ("in_", 2**64, OverflowError),
        ("in_", 1.0, TypeError),
        ("ref", -1, OverflowError),
        ("flag", 2, OverflowError),
        ("flag", None, TypeError),
        ("stream_", "1", TypeError),
    ],
)
def test_python_refuses_a_wrong_number(ops, name, value, error):
    right = {"self_": Plain(Y, "fp8e4nv", 1), "ref": 0, "flag": False, "stream_": -1, "in_": -1}
    ops.try_(Plain(X, "i64", 2), **right)
    with pytest.raises(error, match=f"ops_try: {name} "):
        ops.try_(Plain(X, "i64", 2), **right | {name: value})


def test_python_accepts_what_only_looks_wrong(ops, cuda):
    cuda.events()
    ops.center(
        Plain(X, "fp32", 1, 4, flags=READ_ONLY), None, Plain(Y, "fp32", 1, 4, strides=(9, 1))
    )
    ops.center(Plain(X, "fp32", 2, 4, strides=(64, 1)), None, Plain(X + 16, "fp32", 2, 4))
    assert len(cuda.events("launch")) == 4

    # An empty tensor with a null address still counts as given.
    tensors = [Plain(X, "i32", 1), Plain(Y, "fp32", 2, 1), Plain(Z, "fp32")]
    for optional in (None, Plain(None, "bf16", 0)):
        ops.while_(*tensors, optional, 1, 0)
    assert [len(launch.arguments) for launch in cuda.events("launch")] == [5, 6]


def test_a_bound_call_holds_its_tensors_until_it_is_closed(ops, cuda):
    x, y = Plain(X, "fp32", 2, 4), Plain(Y, "fp32", 2, 4)
    bound, alive = ops.center_bind(x, None, y), weakref.ref(y)
    with pytest.raises(ops.rt.Error, match="y has shape"):
        ops.center_rebind(bound, x, None, Plain(Z, "fp32", 4, 2))
    del y
    gc.collect(0)
    cuda.events()
    bound.run(cuda.stream())
    assert len(cuda.events("replay")) == 1
    assert alive() is not None

    bound.close()
    assert alive() is None
    with pytest.raises(ops.rt.Error, match="closed"):
        bound.run()


def test_pytorch_passes_its_tensors_by_dlpack_and_traces_the_operators(ops):
    import torch

    x = torch.zeros(8)
    for dtype in ("bfloat16", "float64", "bool", "float8_e4m3fn", "float8_e5m2fnuz", "uint8"):
        with pytest.raises(TypeError, match=f"x holds {dtype}, and must hold fp32"):
            ops.scale_fp32(x.to(getattr(torch, dtype)), x, 1, 8)

    ops.rt.register_torch_operators("bindings_test")
    operators = torch.ops.bindings_test
    with pytest.raises(ops.rt.Error, match="x is on the CPU"):
        operators.scale_fp32(torch.nn.Parameter(x), x, 1, 8)
    written = [a.name for a in operators.while_.default._schema.arguments if a.is_write]
    assert written == ["new"]
    traced = torch.empty(2, 4, device="meta")
    assert operators.center(traced, None, traced) is None
