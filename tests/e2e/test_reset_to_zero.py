"""An autotuner's `reset_to_zero` is not applied, and the build says so where that matters."""

from harness.build_warnings import warnings_of
from harness.project import IMPORTS

KERNELS = """
def zero(arguments):
    arguments["total"].zero_()

def tuning_hook(arguments, reset_only=False):
    arguments["total"].zero_()

def configs(*hooks):
    return [triton.Config({"B": 32 << i}, pre_hook=hook) for i, hook in enumerate(hooks)]

@triton.jit
def add(x, total, B: tl.constexpr):
    if total is not None:
        tl.atomic_add(total, tl.load(x))

@triton.autotune(
    configs(None, None),
    key=[],
    reset_to_zero=["total"],
)
@triton.jit
def resets(x, total, B: tl.constexpr):
    add(x, total, B)

hooked = triton.autotune(configs(zero, zero), [], reset_to_zero=["total"])(add)
half_hooked = triton.autotune(configs(zero, None), [], reset_to_zero=["total"])(add)
restores = triton.autotune(configs(None, None), [], restore_value=["total"])(add)
tunes_with_hook = triton.autotune(configs(None, None), [], pre_hook=tuning_hook)(add)
"""
KERNEL_TABLE = """
[kernel.k]
triton = "kernels.py:{}"
signature = "x: *const fp32:any, total: *fp32:any"
grid = 1
"""
SIZES = "sizes = { total = 1 }\n"
NO_TOTAL = KERNEL_TABLE.replace(", total: *fp32:any", "") + 'bind.total = "None"'


def test_a_kernel_warns_at_the_decorator_until_told_that_the_caller_zeroes(project):
    (warning,) = warnings_of(project.declare(KERNEL_TABLE.format("resets"), KERNELS))
    assert "`reset_to_zero` is not applied, so `total` is not zeroed" in warning.message
    assert (IMPORTS + KERNELS).splitlines()[warning.line - 1] == '    reset_to_zero=["total"],'
    advice = 'skip_hooks = ["reset_to_zero"]'
    assert advice in warning.hint
    assert not warnings_of(project.declare(KERNEL_TABLE.format("resets") + advice, KERNELS))


def test_a_kernel_warns_only_if_a_launch_goes_without_zeros(project):
    silent = [
        KERNEL_TABLE.format("hooked") + SIZES,
        KERNEL_TABLE.format("restores"),
        NO_TOTAL.format("resets"),
    ]
    tables = "".join(table.replace("kernel.k", f"kernel.k{i}") for i, table in enumerate(silent))
    assert not warnings_of(project.declare(tables, KERNELS))
    assert (
        len(warnings_of(project.declare(KERNEL_TABLE.format("half_hooked") + SIZES, KERNELS))) == 1
    )


# `#!` marks the launches that must get a warning.
FUNCTIONS = """
import torch

def plain(x, out):
    resets[(1,)](x, out)  #! an input
    resets[(1,)](x, total=torch.empty_like(x))  #! not initialised
    resets[(1,)](x, torch.ones_like(x))  #! filled with something else
    resets[(1,)](x, None)
    restores[(1,)](x, out)
    hooked[(1,)](x, out)
    tunes_with_hook[(1,)](x, out)  #! the hook runs only while tuning

    total = torch.zeros_like(x)
    resets[(1,)](x, total)
    resets[(1,)](x, total)  #! the first launch wrote it
    total.zero_()
    total.copy_(x)
    resets[(1,)](x, total)  #! copied over
    total[:4].zero_()
    resets[(1,)](x, total)  #! only a part is zero
    total[4:8].zero_()
    total[8:].fill_(0)
    resets[(1,)](x, total[4:8])
    out[::2].zero_()
    resets[(1,)](x, out[::2])

    rows = x.new_zeros(2, 16)
    for row in range(2):
        resets[(1,)](x, rows[row])
    tunes_with_hook[(1,)](x, torch.zeros_like(x))

def fused(x, out):
    resets[(1,)](x, torch.zeros_like(x))
    total = torch.zeros_like(x)
    total += x
    resets[(1,)](x, total)  #! computed over
"""
FUNCTION_TABLES = """
[function.plain]
python = "kernels.py:plain"
signature = "x: fp32[16], out: mut fp32[16]"

[function.fused]
python = "kernels.py:fused"
fuse = true
signature = "x: fp32[16], out: mut fp32[16]"
"""


def test_a_function_warns_unless_the_tensor_was_just_zeroed(project):
    warnings = warnings_of(project.declare(FUNCTION_TABLES, KERNELS + FUNCTIONS))
    lines = enumerate((IMPORTS + KERNELS + FUNCTIONS).splitlines(), 1)
    assert sorted(w.line for w in warnings) == [n for n, line in lines if "#!" in line]
    assert all("`total`" in w.message and "torch.zeros" in w.hint for w in warnings)
    assert sum("`reset_to_zero` is not applied" in w.message for w in warnings) == 7
