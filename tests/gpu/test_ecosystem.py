"""The bindings of examples/bindings, on real tensors."""

import importlib
import sys

import pytest

from harness import PREBUILT, ROOT
from harness.project import run

PACKAGES = PREBUILT / "bindings/python"
PRINTED = [
    "scaled: 0 2 4 6 8 10 12 14",
    "centered: -1.5 -0.5 0.5 1.5 -1.5 -0.5 0.5 1.5",
    "ops_center: invalid argument: y has shape [4, 2], and must be a dense fp32[rows, cols], "
    "which here is [2, 4]",
]


@pytest.fixture
def ops(monkeypatch):
    monkeypatch.syspath_prepend(PACKAGES)
    return importlib.import_module("ops")


@pytest.fixture
def torch():
    return importlib.import_module("torch")


@pytest.fixture
def gpu():
    return importlib.import_module("harness.gpu")


@pytest.mark.parametrize("language", ["cpp", "rust"])
def test_the_compiled_example(language):
    assert run(PREBUILT / f"bin/bindings_{language}").stdout.splitlines() == PRINTED


def test_the_python_example():
    result = run(sys.executable, ROOT / "examples/bindings/main.py", env={"PYTHONPATH": PACKAGES})
    assert result.stdout.splitlines() == [
        *PRINTED,
        "with a bias: -1.5 0.5 2.5 4.5 -1.5 0.5 2.5 4.5",
    ]


def test_calls_equal_the_originals(ops, torch, gpu):
    x, bias = gpu.randn(300, 1000)[1:, 3:780], gpu.randn(777)
    workspace = gpu.poisoned(ops.center_workspace(299, 777, 1000), dtype=torch.uint8)
    center = gpu.kernels_in("examples/bindings").center
    for given in (None, bias):
        y, again = gpu.poisoned(2, 299, 777)
        ops.center(x, given, y)
        ops.center(x, given, again, workspace=workspace)
        torch.testing.assert_close(y, center(x, given))
        gpu.assert_same_bits(again, y)
    assert not workspace[: 299 * 4].view(torch.float32).isnan().any()

    x, y = gpu.randn(5000, dtype=torch.bfloat16), gpu.poisoned(5000, dtype=torch.bfloat16)
    ops.scale_bf16(x, y, 2, 5000)
    gpu.assert_same_bits(y, 2 * x)


def test_wrong_tensors_are_refused(ops, torch, gpu):
    x, y = gpu.randn(2, 8, 8)
    for wrong, message in [(x.T, "strides"), (x[:4], "shape"), (x.cpu(), "CPU"), (y, "overlaps")]:
        with pytest.raises(ops.rt.Error, match=message):
            ops.center(wrong, None, y)
    with pytest.raises(TypeError, match="x holds float16"):
        ops.center(x.half(), None, y)


def test_calls_follow_the_current_stream_into_a_capture(ops, torch, gpu):
    x, y, z = gpu.randn(3, 16, 64)
    bound = ops.center_bind(x, None, z)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ops.scale_fp32(x, y, 3, x.numel())
        bound.run()
    x.normal_()
    graph.replay()
    gpu.assert_same_bits(y, 3 * x)
    torch.testing.assert_close(z, x - x.mean(1, keepdim=True))

    ops.center_rebind(bound, y[:5], x[0], z[:5])
    bound.run()
    torch.testing.assert_close(z[:5], y[:5] - y[:5].mean(1, keepdim=True) + x[0])


def test_cupy_is_ordered_through_dlpack(ops, torch, gpu):
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
    y = gpu.poisoned(1 << 20)
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.zeros(1 << 20, "float32")
        x += 1
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(10**8)
        x += 1
        ops.scale_fp32(x, y, 2, x.size)
        assert (y == 4).all()
        ops.scale_fp32(x, x, 3, x.size, stream=stream)
        assert (x == 6).all()


def test_a_jax_array_is_passed_by_dlpack(ops, gpu, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    numpy = pytest.importorskip("jax.numpy", reason="JAX is not installed")
    x, y = numpy.arange(8, dtype="float32").reshape(2, 4), gpu.poisoned(2, 4)
    ops.center(x, None, y)
    assert y.tolist() == 2 * [[-1.5, -0.5, 0.5, 1.5]]


def test_the_operators_compile_into_one_graph(ops, torch, gpu):
    ops.rt.register_torch_operators()

    def layer(x, bias):
        scaled, y = torch.empty_like(x), torch.empty_like(x)
        torch.ops.ops.scale_fp32(x, scaled, 2.0, x.numel())
        torch.ops.ops.center(scaled, bias, y)
        return y + 1

    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows, cols in [(8, 100), (33, 64)]:
        x, bias = gpu.randn(rows, cols), gpu.randn(cols)
        torch.testing.assert_close(compiled(x, bias), 2 * (x - x.mean(1, keepdim=True)) + bias + 1)
    torch.library.opcheck(torch.ops.ops.center, (x, None, torch.zeros_like(x)))
