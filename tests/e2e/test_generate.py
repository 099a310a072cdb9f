"""`precast generate` from the tile library. Each solution is verified before it is written."""

import json
import re
import sys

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


def templates(project):
    script = "import json; from precast.tilelib import jobs; print(json.dumps([[t.id, t.operation]"
    script += " for t in jobs.TEMPLATES.values() if t.backend == 'triton' and 'gpu' in t.targets]))"
    listing = project.run(sys.executable, "-Bc", script, env={"PYTHONPATH": ROOT / "python"})
    return dict(json.loads(listing.stdout))


# The operations whose every template the kind's tasks must reach. The forms' test has the rest.
KINDS = {
    "elementwise": "",
    "matmul": "matmul convolution",
    "reduce": "sum amax amin argmax argmin cumsum",
    "attention": "attention",
    "select": "argsort",
    "interpolate": "",
}


@pytest.mark.extended
@pytest.mark.parametrize("kind", KINDS)
def test_the_tasks_of_each_kind(project, kind):
    tasks = [task for task in TASKS if task.name.startswith(kind)]
    result = generate(project, *tasks, "-o", "out", "--dump-ir")
    assert result.stdout.count("wrote ") == len(tasks) > 2
    assert sorted(path.name for path in project.folder.glob("out/*.py")) == [t.name for t in tasks]
    wanted = {name for name, op in templates(project).items() if op in KINDS[kind].split()}
    assert wanted <= rendered_in(result.stderr)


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
    others = " ".join(KINDS.values()).split()
    assert {name for name, op in templates(project).items() if op not in others} <= rendered_in(
        dump
    )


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
    write_task(project, "return x.double() @ p.double().T", name="double.py")
    said = generate(project, "fft.py", "double.py", "-o", "out", status=1).stderr
    assert re.search(r"fft.py:7:9: error: no template covers `torch.fft.fft`", said)
    assert "matmul.small needs that it is fp32, fp16 or bf16" in said
    assert not (project.folder / "out").exists()
    write_task(project, "return x.exp()")
    said = generate(project, "task.py", "-o", "o.py", "--tile-backend", "tilelang", status=1).stderr
    assert "no tilelang template covers this `exp`" in said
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
    assert "tl.exp2(x0 * 1.44269504)" in (right := (project.folder / "out.py").read_text())
    project.write("own.py", OWN.format(factor=1.5, constraint="op.count > 9"))
    assert "is left as a draft" in generate(project, *command, status=1).stderr
    assert (project.folder / "out.py").read_text() == right
    project.write("own.py", OWN.format(factor=1.5, constraint="op.length"))
    said = generate(project, *command, status=1).stderr
    assert "in the template mine.no_tail, the constraint `it is long` raises AttributeError" in said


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
