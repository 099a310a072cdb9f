"""The interpreter against PyTorch, where Triton's own is known to be wrong or to refuse."""

from harness import DEVICE
from harness.reports import passed_entry_points

KERNELS = """
from triton.language.extra import libdevice
from triton.language.extra.libdevice import tanh


@triton.jit
def affine(a, b, c, d):
    return a * c, b * c + d


@triton.jit
def larger(a, b):
    if a > b:
        result = a
    else:
        result = b
    return result


@triton.jit
def exact(x, b, packed, small, counts, N: tl.constexpr):
    i = tl.arange(0, N)
    value, half = tl.load(x + i), tl.load(b + i)
    twice = tl.broadcast_to((packed + i)[:, None], (N, 2))
    tl.store(twice, value[:, None], mask=tl.arange(0, 2)[None, :] == 0)
    tl.store(packed + N + i, half * half)
    tl.store(packed + 2 * N + i, i * 37 - 1000)
    tl.store(packed + 3 * N + i, tl.where(half > 0.5, -half, tl.abs(half)))
    tl.store(packed + 4 * N + i, (value * 300).to(tl.float8e4nv).to(tl.float32))
    tl.store(small + i, (value * 300).to(tl.float8e5))
    tl.store(counts + i, (i - 20) // 7 + (i - 20) % 7 + (-i >> 2))
    tl.store(counts + N + i, half.to(tl.int32) + libdevice.popc(i) + libdevice.clz(i))
    tl.store(counts + 3 * N + i, ~i.to(tl.uint32) >> 1)
    total = 0
    for step in range(3):
        if step > 0 and N > 1:
            total += step.to(tl.int32)
    tl.store(counts + 2 * N + i, total + tl.sort(N - i))


@triton.jit
def near(x, b, y, N: tl.constexpr):
    i = tl.arange(0, N)
    value = tl.load(x + i)
    tl.store(y + i, tanh(value) + libdevice.erf(value) + libdevice.atan2(value, 2.0))
    tl.store(y + N + i, libdevice.pow(tl.abs(value), 1.5) + libdevice.log1p(value * value))
    tl.store(y + 2 * N + i, libdevice.round(value * 4) + libdevice.fast_expf(value))
    _, state = tl.associative_scan((tl.sigmoid(value), value), 0, affine)
    tl.store(y + 3 * N + i, state + tl.cumsum(value, reverse=True) + tl.reduce(value, 0, larger))
    square = tl.load(b + i).reshape(16, 16)
    tl.store(y + 4 * N + i, tl.dot(square, square.T).reshape(N))


@triton.jit
def tile(source, y):
    rows = tl.arange(0, 16)
    tl.store(y + rows[:, None] * 16 + rows, source.load([8, 16]))
"""
CASES = """
import torch

def inputs(N):
    return {"x": torch.randn(N), "b": 3 * torch.randn(N)}

def exact(x, b, N):
    i = torch.arange(N)
    eight = (x * 300).clamp(-448, 448).to(torch.float8_e4m3fn)
    packed = [x, b * b, i * 37 - 1000, torch.where(b > 0.5, -b, b.abs()), eight]
    bits = torch.tensor([n.bit_count() + 32 - n.bit_length() for n in range(N)])
    divided = torch.div(i - 20, 7, rounding_mode="trunc") + torch.fmod(i - 20, 7) + (-i >> 2)
    counts = torch.cat([divided, b.int() + bits, i + 4, 2**31 - 1 - (i >> 1)])
    return torch.cat([part.bfloat16() for part in packed]), x * 300, counts

def near(x, b):
    states = [x[0]]
    for value in x[1:]:
        states.append(states[-1] * value.sigmoid() + value)
    square = b.float().view(16, 16)
    return torch.cat([
        x.tanh() + x.erf() + torch.atan2(x, torch.tensor(2.0)),
        x.abs() ** 1.5 + (x * x).log1p(),
        (x * 4).round() + x.exp(),
        torch.stack(states) + x.flip(0).cumsum(0).flip(0) + x.max(),
        (square @ square.T).flatten(),
    ])

def tile_inputs():
    return {"x": torch.randn(20, 40)}

def tile(x):
    return torch.nn.functional.pad(x, (0, 0, 0, 4))[8:, 16:32]
"""
TABLES = """
[kernel.exact]
triton = "kernels.py:exact"
signature = "x: *const fp32, b: *const bf16, packed: *bf16, small: *fp8e5, counts: *i32"
constants = { N = 256 }
grid = "1"
inputs = "cases.py:inputs"
reference = "cases.py:exact"
tolerance = 0

[kernel.near]
triton = "kernels.py:near"
signature = "x: *const fp32, b: *const bf16, y: *fp32"
constants = { N = 256 }
grid = "1"
inputs = "cases.py:inputs"
reference = "cases.py:near"
tolerance = 1e-5

[kernel.tile]
triton = "kernels.py:tile"
signature = "x: *const fp16, y: *fp16"
bind.source = { descriptor = "x", shape = "20, 40", block = "16, 16" }
grid = "1"
inputs = "cases.py:tile_inputs"
reference = "cases.py:tile"
tolerance = 0
"""


def test_numbers_are_a_gpus(project):
    project.declare(TABLES, KERNELS).write("cases.py", CASES)
    report = project.json("test", "--device", DEVICE, "--strict", "--quick")
    assert passed_entry_points(report) == ["ops_exact", "ops_near", "ops_tile"]
