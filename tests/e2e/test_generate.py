"""`precast generate` with the compiler. Each solution is verified before it is written."""

import importlib.util
import re
import shutil

import pytest

from harness import DEVICE, ROOT
from harness.reports import passed_entry_points

TASKS = sorted((ROOT / "tests/tasks").glob("*.py"))
TASK = """
import torch
import torch.nn.functional as F

class Model(torch.nn.Module):
    def forward(self, x, p, n):
        {}

def get_inputs():
    return [torch.rand({shape}) * 1.8 - 0.9, torch.rand({shape}) + 0.5, torch.randint(9, {shape})]

def get_init_inputs():
    return []
"""
EVERY_ELEMENTWISE = """x, p, n = (t{view} for t in (x, p, n))
        names = "abs exp exp2 expm1 sin cos tan atan asin acos sinh cosh tanh sigmoid erf floor"
        a, b, half = x < 0, p >= 1, n.div(2, rounding_mode="trunc")
        return (
            [getattr(torch, name)(x) for name in [*names.split(), "ceil", "round", "neg", "relu"]],
            [getattr(torch, name)(p) for name in ("log", "log2", "log1p", "sqrt", "rsqrt")],
            x + p, x - p, x * p, x / p, x.fmod(p), p**x, x.max(p), x.min(p), x.half(), x.clone(),
            F.silu(x), F.gelu(x), F.gelu(x, approximate="tanh"), torch.where(a, x, p), half,
            a & b, a | b, a ^ b, ~a, n == 3, n != 3, n <= half, n > 4,
        )"""
FORMS = {
    "no_tail": ("(4096,)", ""),
    "flat": ("(1001,)", ""),
    "2d": ("(9, 50)", "[:, 3:]"),
}


def write_task(project, body, shape="(5, 33)", name="task.py"):
    return project.write(name, TASK.format(body, shape=shape))


def generate(project, *arguments, status=0):
    return project.tool("generate", "--device", DEVICE, *arguments, status=status)


def rendered_in(dump):
    passes = (part for part in dump.split("// after ") if part.startswith("expand"))
    return {name for part in passes for name in re.findall(r"\{(\S+)\}$", part, re.MULTILINE)}


# The templates that the tasks of each kind must reach. The forms' test has those of `add`.
KINDS = {
    "elementwise": "",
    "matmul": "matmul.large matmul.tall matmul.medium matmul.skinny matmul.small "
    "convolution.implicit",
    "reduce": "sum.row sum.long_row sum.columns amax.row argmax.row argmin.columns cumsum.chunks",
    "attention": "attention.flash",
    "select": "argsort.selection argsort.network argsort.ranking",
    "interpolate": "",
}


@pytest.mark.extended
@pytest.mark.parametrize("kind", KINDS)
def test_the_tasks_of_each_kind(project, kind):
    tasks = [task for task in TASKS if task.name.startswith(kind)]
    result = generate(project, *tasks, "-o", "out", "--dump-ir")
    assert result.stdout.count("wrote ") == len(tasks) > 2
    assert sorted(path.name for path in project.folder.glob("out/*.py")) == [t.name for t in tasks]
    assert not set(KINDS[kind].split()) - rendered_in(result.stderr)


@pytest.mark.extended
def test_every_elementwise_template(project):
    for form, (shape, view) in FORMS.items():
        write_task(project, EVERY_ELEMENTWISE.format(view=view), shape, f"{form}.py")
        if not view:
            write_task(project, "return p[n]", shape, f"gather_{form}.py")
    write_task(project, "return x.gather(1, n), x.scatter_add(1, n, p)", name="indexed.py")
    changed = "y, z = -x, p * 2; x.mul_(3); z += 1; "
    changed += "return torch.cat([y, z], 1), torch.cat([-p, n], 1)"
    write_task(project, changed, name="changed_before_it_is_picked.py")
    dump = generate(project, *project.folder.glob("*.py"), "-o", "out", "--dump-ir").stderr
    assert {f"add.{form}" for form in FORMS} <= rendered_in(dump)


def test_candidates_are_attached_and_then_narrowed(project):
    write_task(project, "return (x + p) * x[0], (n + n).cumsum(1)", "(64, 64)")
    dump = generate(project, "task.py", "-o", "out.py", "--dump-ir").stderr
    lists = re.findall(r"= add .*\{(.*)\}", dump)
    every = "add.no_tail, add.flat, add.2d"
    assert lists == [every, every, "add.2d", every, "add.2d", "add.no_tail"]
    first = (project.folder / "out.py").read_text()
    assert "get_inputs" not in first

    table = (
        '[function.f]\npython = "out.py:ModelNew"\nreturns = "y: fp32[64, 64], s: i64[64, 64]"\n'
    )
    table += 'signature = "x: fp32[64, 64], p: fp32[64, 64], n: i64[64, 64]"\n'
    report = project.declare(table, "").json("test", "--device", DEVICE, "--strict", "--quick")
    assert passed_entry_points(report) == ["ops_f"]


def test_what_no_template_covers_is_named(project):
    write_task(project, "return torch.fft.fft(x)", name="fft.py")
    said = generate(project, "fft.py", "-o", "out", status=1).stderr
    assert re.search(r"fft.py:7:9: error: no template covers `torch.fft.fft`", said)
    assert not (project.folder / "out").exists()
    write_task(project, "return x.cumsum(1)")
    said = generate(project, "task.py", "-o", "o.py", "--tile-backend", "tilelang", status=1).stderr
    assert "no tilelang template covers this `cumsum`" in said
    assert "is a task" in generate(project, "task.py", "-o", "task.py", status=2).stderr


OWN = """
from precast.tilelib.pointwise import register_elementwise

register_elementwise("exp", "tl.exp2({{0}} * {factor})", "mine", priority=10,
                     constraints={{"it is long": lambda op: {constraint}}})
"""


@pytest.mark.extended
def test_templates_of_ones_own(project):
    write_task(project, "return x.exp()")
    command = ("task.py", "-o", "out.py", "--templates", "own.py")
    project.write("own.py", OWN.format(factor=1.44269504, constraint="op.count > 9"))
    generate(project, *command)
    assert "tl.exp2(x * 1.44269504)" in (right := (project.folder / "out.py").read_text())
    project.write("own.py", OWN.format(factor=1.5, constraint="op.count > 9"))
    assert "is left as a draft" in generate(project, *command, status=1).stderr
    assert (project.folder / "out.py").read_text() == right
    project.write("own.py", OWN.format(factor=1.5, constraint="op.length"))
    said = generate(project, *command, status=1).stderr
    assert "in the template mine.no_tail, the constraint `it is long` raises AttributeError" in said


OWN_KERNEL = """
from precast.tilelib import Template, register

def render(kernel):
    [terms], length = kernel.lead.operands, kernel.sizes[1]
    with kernel.programs(kernel.sizes[0]):
        kernel.line("lane = tl.arange(0, 64)")
        row = f"{kernel.pointer(terms)} + tile * {length} + lane"
        kernel.line(f"mine = tl.sum(tl.load({row}, lane < {length}, 0))")
        kernel.line(f"tl.store({kernel.pointer(kernel.lead.result)} + tile, mine)")

is_short = {"its rows are short": lambda op: op.reduced == [1] and op.longest_row <= 64}
register(Template("sum.mine", "mine", "sum", ("mine",), render, constraints=is_short, priority=9))
"""


@pytest.mark.extended
def test_a_template_that_writes_its_own_kernel(project):
    write_task(project, "return x.exp().sum(1) + 1, p.sum(0)")
    project.write("own.py", OWN_KERNEL)
    generate(project, "task.py", "-o", "out.py", "--templates", "own.py")
    assert (project.folder / "out.py").read_text().count("mine = tl.sum") == 1


def test_a_kernel_among_pytorchs_operations(project):
    source = """
        import torch

        @triton.jit
        def double(x, n):
            i = tl.program_id(0)
            tl.store(x + i, 2 * tl.load(x + i))

        def mixed(x, state, alpha):
            y = x * alpha + 1
            double[(len(y),)](y, len(y))
            state += y.mean(0)
            return (y - state).softmax(-1)
    """
    table = """
        [function.mixed]
        python = "kernels.py:mixed"
        fuse = true
        signature = "x: fp32[rows, cols], state: mut fp32[cols], alpha: fp32"
        returns = "y: fp32[rows, cols]"
        dims = { rows = "2..1000", cols = "2..300" }
    """
    report = project.declare(table, source).json("test", "--device", DEVICE, "--strict")
    assert passed_entry_points(report) == ["ops_mixed"]


def test_a_view_needs_no_kernel_and_none_is_compared_by_identity(project):
    task = TASK.format("return x.T[1:] if mask is None else p", shape="(5, 33)")
    project.write("task.py", task.replace("x, p, n)", "x, p, n, mask=None)"))
    generate(project, "task.py", "-o", "out.py")
    text = (project.folder / "out.py").read_text()
    assert "assert mask is None" in text
    assert "@triton.jit" not in text


STATEFUL_TASK = """
import torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.ones(4)

    def forward(self, x):
        before = self.total.to(x.device)
        self.total = before + x
        return before, self.total * 2

def get_inputs():
    return [torch.randn(4)]

def get_init_inputs():
    return []
"""


def test_a_plain_attribute_moves_to_the_gpu_and_keeps_what_is_assigned_to_it(project):
    project.write("task.py", STATEFUL_TASK)
    generate(project, "task.py", "-o", "out.py")
    assert "self.total = self.total.to(x.device)" in (project.folder / "out.py").read_text()


def test_tuning_needs_a_gpu_and_writes_a_verified_solution(project):
    command = (ROOT / "tests/tasks/matmul_large.py", "-o", "out.py", "--tune")
    if DEVICE == "cpu":
        assert "GPU" in generate(project, *command, status=3).stderr
        assert not (project.folder / "out.py").exists()
    else:
        assert "wrote " in generate(project, *command).stdout
    said = generate(project, *command, "--tile-backend", "tilelang", status=2).stderr
    assert "`--tune` works only for Triton kernels" in said


@pytest.mark.extended(needs=["nvcc"])
@pytest.mark.skipif(not importlib.util.find_spec("tilelang"), reason="TileLang is not installed")
@pytest.mark.long
def test_tilelang_compiles_what_is_generated_for_it(project):
    """tests/gpu/test_tiles.py checks the numbers."""
    shutil.copytree(ROOT / "tests/kernels/tilelang_tiles", project.folder, dirs_exist_ok=True)
    generate(project, "task.py", "-o", "solution.py", "--tile-backend", "tilelang", "--no-verify")
    assert "triton" not in (project.folder / "solution.py").read_text()
    assert len(project.variants()[0]["steps"]) > 2


LARGE_PRODUCTS = """
import torch
import torch.nn.functional as F

class Model(torch.nn.Module):
    def forward(self, x, w, q, k):
        attended = F.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True)
        return x @ w, F.leaky_relu(x @ w.T), x.T @ w, x.bfloat16() @ w.bfloat16(), attended

def get_inputs():
    heads = [torch.randn(2, count, 1100, 128, dtype=torch.float16) for count in (12, 4)]
    return [torch.randn(2000, 2000), torch.randn(2000, 2000), *heads]

def get_init_inputs():
    return []
"""


@pytest.mark.extended
def test_large_products_load_by_tensor_descriptors(project):
    """They are too large for the interpreter, so only a GPU verifies their numbers."""
    project.write("task.py", LARGE_PRODUCTS)
    flags = ["--no-verify"] if DEVICE == "cpu" else []
    generate(project, "task.py", "-o", "solution.py", "--precision", "tf32", *flags)
    project.tool("lint", "solution.py")
    text = (project.folder / "solution.py").read_text()
    assert len(re.findall(r"_desc\w*\.load\(", text)) == 4
    assert "@gluon.jit" in text  # the attention, which has loads of its own
    # Triton 3.6 gives wrong results if such a tile passes through registers.
    assert not re.search(r"round_to_tf32\(\w+_desc", text)
