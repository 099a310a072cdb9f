"""What a `[function]` with `fuse = true` may do, beyond calling PyTorch's operators."""

import re

import pytest

from harness import DEVICE
from harness.reports import passed_entry_points

SOURCE = """
import numpy as np
import torch
import torch.nn.functional as F

OFFSETS = torch.tensor([0.5, -1.0, 2.0, 8.0])

@torch.library.custom_op("mine::squared", mutates_args=())
def squared(x: torch.Tensor) -> torch.Tensor:
    return x * x

torch.library.define("mine::halved", "(Tensor x) -> Tensor")
torch.library.impl("mine::halved", "default", lambda x: x / 2)

def library_operators(x):
    return torch.ops.mine.halved(squared(x))

def under_autocast(x):
    with torch.autocast("cuda", torch.bfloat16):
        product = x @ x.T
        assert product.dtype == torch.bfloat16 and product.softmax(0).dtype == torch.float32
    return product.float() @ x

def under_autocast_reference(x):
    return (x.bfloat16() @ x.bfloat16().T).float() @ x

def a_condition_on_a_size(x):
    return torch.cond(x.shape[0] > 2, torch.sin, torch.cos, (x,))

def a_condition_on_a_size_reference(x):
    return x.sin() if len(x) > 2 else x.cos()

def a_tensor_from_outside(x):
    return x + OFFSETS.to(x.device) + torch.from_numpy(np.arange(4.0)).to(x)

@torch.jit.script
def _shifted(x: torch.Tensor) -> torch.Tensor:
    return x + x.size(0)

def a_scripted_function(x):
    return _shifted(x)

def numpy_on_a_size(x):
    try:
        scale = np.sqrt(x.shape[0])
    except Exception:
        scale = -1
    return x * scale

def the_type_of_a_size(x):
    return x * (1 if type(x.shape[0]) is int and isinstance(x.shape, torch.Size) else -1)

def attributes_of_a_tensor(x):
    y = x + 1
    y.offset, y.sizes, y.memory = 1, [2], None
    return y * y.offset

def dropout_in_evaluation(x):
    return F.dropout(x, 0.5, training=False) + 1

class WithConstants(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.arange(8.0).sqrt(), persistent=False)
        self.mask = torch.ones(8, 4, device="cuda").tril()
        self.unused = torch.linspace(0, 1, 1 << 16)

    def forward(self, x):
        rows = x.shape[0]
        assert self.table.device == x.device and len(self.unused) == self.unused.shape[0]
        return x * self.table[:rows, None] + self.mask[:rows]
"""
NAMES = re.findall(r"^(?:def|class) (?!squared|_)(\w+?)(?<!_reference)\(", SOURCE, re.MULTILINE)
TABLE = """
[function.{name}]
python = "kernels.py:{name}"
fuse = true
signature = "x: fp32[n, 4]{more}"
returns = "y: fp32[n, 4]"
dims = {{ n = "1..4" }}
"""


def declare(project, body, more=""):
    source = f"import torch\ndef f(x):\n    {body}\n"
    return project.declare(TABLE.format(name="f", more=more), source)


@pytest.mark.extended
def test_each_matches_python(project):
    tables = ""
    for name in NAMES:
        tables += TABLE.format(name=name, more="")
        tables += f'reference = "kernels.py:{name}_reference"\n' * (f"{name}_reference" in SOURCE)
    report = project.declare(tables, SOURCE).json("test", "--device", DEVICE, "--strict", "--quick")
    assert passed_entry_points(report) == [f"ops_{name}" for name in sorted(NAMES)]
    assert len(NAMES) == 10


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return x[x > 0]", "the number of elements that a mask selects depends on its data"),
        (
            "return x.nonzero()",
            "the size of the result of `Tensor.nonzero` depends on a tensor's data",
        ),
        ("return x * x.sum().item()", "`.item()` needs the data of a tensor"),
        (
            "return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))",
            "this branch needs the data",
        ),
        ("return torch.linalg.qr(x)[0]", "no template covers `torch.linalg.qr`"),
        (
            "return torch._C._cuda_jiterator_compile_and_launch_kernel('', 'f', 0, 1, [x], {})",
            "launches a kernel of `torch.cuda.jiterator`",
        ),
        ("return x + torch.rand_like(x)", "draws random numbers, and there is no seed"),
        ("return x * torch.linspace(0, 1, 5000).to(x)[:4]", "and the limit is 16384"),
    ],
)
def test_a_refusal_names_the_line_and_a_fix(project, body, message):
    said = declare(project, body).error(1)
    assert re.search(rf"kernels.py:5:5: error: .*{re.escape(message)}", said)
    assert "hint: " in said


def test_a_random_function_cannot_be_its_own_reference(project):
    declare(project, "return x + torch.rand_like(x)", more=", seed: i64")
    result = project.tool("test", "--device", DEVICE, "--quick", status=2)
    assert "give it a `reference`" in result.stdout + result.stderr


def test_tf32_is_used_only_on_request(project):
    def precisions(key):
        table = TABLE.format(name="f", more="") + key
        project.declare(table, "def f(x):\n    return x @ x.new_ones(4, 4).tril()\n")
        project.tool("vendor")
        outline = project.folder / "vendor/precast-outline.json"
        return set(re.findall(r'PRECISION: tl.constexpr = \\*"(\w+)', outline.read_text()))

    assert precisions("") == precisions('precision = "full"') == {"tf32x3"}
    assert precisions('precision = "tf32"') == {"tf32"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('fuse = true\nprecision = "TF32"', '"full" or "tf32"'),
        ('precision = "tf32"', "`precision` applies only to generated kernels"),
    ],
)
def test_a_wrong_precision_is_named(project, keys, message):
    table = TABLE.format(name="f", more="").replace("fuse = true", keys)
    assert message in project.declare(table, "").error(2)


@pytest.mark.extended
def test_a_wide_range_of_sizes_has_kernels_for_each_part(project):
    table = """
        [function.f]
        python = "kernels.py:f"
        fuse = true
        signature = "x: bf16[B, T, 32], w: bf16[32, 48]"
        returns = "y: bf16[B, T, 48]"
        dims = { B = "1..8", T = "1..512" }
    """
    project.declare(table, "def f(x, w):\n    return (x @ w).relu()\n")
    guards = " ".join(str(variant["guard"]) for variant in project.variants())
    assert "<= 16" in guards and "> 256" in guards
    assert len({variant["steps"][0]["grid"][0] for variant in project.variants()}) > 1
    report = project.json("test", "--device", DEVICE, "--strict", "--quick")
    assert passed_entry_points(report) == ["ops_f"]


@pytest.mark.extended
def test_a_large_product_loads_by_tensor_descriptors(project):
    """It is too large for the interpreter, so only a GPU checks its numbers."""
    table = """
[function.f]
python = "kernels.py:f"
fuse = true
signature = "x: bf16[n, 2048], w: bf16[2048, 2048]"
returns = "y: bf16[n, 2048]"
dims = { n = "1000..3000" }
"""
    project.declare(table, "def f(x, w):\n    return x.tanh() @ w\n")
    found = {}
    for variant in project.variants():
        arguments = variant["steps"][1]["arguments"]
        maps = [each["name"] for each in arguments if each["type"] == "tensor map"]
        found["aligned(w, 16)" in variant["guard"]] = maps
    # A descriptor needs an aligned address, and the caller's `w` may have any.
    assert found == {True: ["tanh_desc", "w_desc"], False: ["tanh_desc"]}
    if DEVICE == "gpu":
        assert passed_entry_points(project.json("test", "--strict", "--quick")) == ["ops_f"]


@pytest.mark.extended
def test_a_large_attention_uses_the_kernel_for_hopper(project):
    """It is too large for the interpreter, so only a GPU checks its numbers."""
    table = """
[function.f]
python = "kernels.py:f"
fuse = true
signature = "x: bf16[2, n, 3, 16, 64]"
returns = "y: bf16[2, 16, n, 64]"
dims = { n = "300..512" }
"""
    source = """
import torch.nn.functional as F

def f(x):
    return F.scaled_dot_product_attention(*x.neg().permute(2, 0, 3, 1, 4), is_causal=True)
"""
    arguments = project.declare(table, source).variants()[0]["steps"][1]["arguments"]
    assert "q_desc" in [each["name"] for each in arguments]
    if DEVICE == "gpu":
        assert passed_entry_points(project.json("test", "--strict", "--quick")) == ["ops_f"]
