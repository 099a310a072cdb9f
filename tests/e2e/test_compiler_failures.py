"""When Triton's compiler itself fails, the error names the kernel and the user's line."""

import json

import pytest

from harness.project import IMPORTS, SCALE_TABLE, Project

pytestmark = pytest.mark.xdist_group("compiler_failures")

ASSEMBLY = 'tl.inline_asm_elementwise("{}", "{}", [v], tl.float32, True, 1)'
# What each kernel computes, what the compiler says, and whether it knows the line.
FAILURES = {
    "bad_operation": ("(-v.to(tl.float8e4nv)).to(tl.float32)", "'llvm.fsub' op operand", True),
    "bad_assertion": ("v.to(tl.float8e4nv).to(tl.float8e5).to(tl.float32)", "Assertion `", False),
    "bad_ptx": (ASSEMBLY.format("nonsense.f32 $0, $1;", "=r,r"), "ptxas: Not a name of", True),
    "aborts": (ASSEMBLY.format("mov.b32 $0, $5;", "=r,r"), "Invalid $ operand number", False),
    "exits": (ASSEMBLY.format("mov.b32 $0, $1;", "=r,z"), "constraint 'z'", False),
}
KERNEL = """
@triton.jit
def {name}(x):
    i = tl.arange(0, 128)
    v = tl.load(x + i)
    v = {formula}  # {name}
    tl.store(x + i, v)

def calls_{name}(x):
    {name}[(1,)](x)
"""
TABLES = """
[kernel.k_{name}]
triton = "kernels.py:{name}"
signature = "x: *fp32:any"
grid = 1

[function.f_{name}]
python = "kernels.py:calls_{name}"
signature = "x: mut fp32[128]"
"""
# No PyTorch operation is known to crash the compiler in every release, so this breaks it on
# purpose.
BREAK_COMPILER = """
import os, signal
import triton.backends.nvidia.compiler as nvidia
def make_llir(*arguments):
    {}
nvidia.CUDABackend.make_llir = make_llir

def fused(x):
    y = x.view(-1)
    return y.exp()

def strided(x):
    return x.t().contiguous().view(-1)
"""
FAULTS = {
    "raises": ("raise RuntimeError('PassManager::run failed')", "PassManager::run failed"),
    "crashes": ("os.kill(os.getpid(), signal.SIGSEGV)", "it was killed by SIGSEGV"),
}
GENERATED_TABLES = """
[function.fused_{0}]
python = "{0}.py:fused"
fuse = true
signature = "x: fp32[8, 16]"
returns = "y: fp32[128]"

[function.strided_{0}]
python = "{0}.py:strided"
signature = "x: fp32[8, 16]"
returns = "y: fp32[128]"
"""


def line_of(source, text):
    lines = (IMPORTS + source).splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


SOURCE = "".join(KERNEL.format(name=name, formula=f) for name, (f, _, _) in FAILURES.items())


@pytest.fixture(scope="module")
def errors(tmp_path_factory, cache):
    """Returns the errors by the name of the manifest's table."""
    project = Project(tmp_path_factory.mktemp("compiler"), cache)
    tables = [TABLES.format(name=name) for name in FAILURES]
    for name, (fault, _) in FAULTS.items():
        project.write(f"{name}.py", IMPORTS + BREAK_COMPILER.format(fault))
        tables.append(GENERATED_TABLES.format(name))
    result = project.declare("".join(tables), SOURCE).tool("build", "--json", status=1)
    found = [each for each in json.loads(result.stdout)["diagnostics"] if "file" in each]
    return {error["message"].split("`")[1]: error for error in found}


def check_is_short_and_blames_the_compiler(error, kernel, words):
    text = error["message"] + "\n" + error["details"]
    assert f"Triton's compiler failed on the {kernel}" in error["message"]
    assert "the fault is the compiler's" in error["hint"]
    assert words in text
    assert len(text) < 700
    assert "<unknown>" not in text
    assert error["file"].endswith(".py")


@pytest.mark.parametrize("name", FAILURES)
def test_in_a_kernel(errors, name):
    _, words, knows_line = FAILURES[name]
    error = errors[f"k_{name}"]
    check_is_short_and_blames_the_compiler(error, f"kernel `{name}`", words)
    assert error["line"] == line_of(SOURCE, f"# {name}" if knows_line else f"def {name}(")


@pytest.mark.parametrize("name", FAILURES)
def test_in_a_launch_of_a_function(errors, name):
    _, words, knows_line = FAILURES[name]
    error, launch = errors[f"f_{name}"], line_of(SOURCE, f"{name}[(1,)]")
    check_is_short_and_blames_the_compiler(error, f"kernel `{name}`", words)
    assert error["line"] == launch or f"launched at kernels.py:{launch}" in error["details"]
    assert (error["line"] == line_of(SOURCE, f"# {name}")) == knows_line


@pytest.mark.parametrize("name", FAULTS)
def test_in_a_kernel_that_the_user_did_not_write(errors, name):
    fused, strided, words = errors[f"fused_{name}"], errors[f"strided_{name}"], FAULTS[name][1]
    check_is_short_and_blames_the_compiler(fused, "generated kernel `exp_kernel`", words)
    assert (fused["file"], fused["line"]) == (f"{name}.py", line_of(BREAK_COMPILER, "y.exp()"))
    check_is_short_and_blames_the_compiler(strided, "kernel `precast_strided_copy`", words)
    assert (strided["file"], strided["line"]) == (f"{name}.py", line_of(BREAK_COMPILER, "x.t()"))


def test_a_wrong_option_is_not_blamed_on_the_compiler(project):
    report = project.declare(SCALE_TABLE + "num_ctas = 2", targets=["sm_80"]).error(1)
    assert "num_ctas > 1 requires" in report
    assert "compiler" not in report
