"""@triton.autotune, @triton.heuristics and hooks."""

import pytest

from harness.drivers import unpack
from harness.project import X

pytestmark = pytest.mark.triton

# The grid shows which constants were chosen.
BODY = """
@triton.jit
def {name}(x, n, BLOCK: tl.constexpr, EXTRA: tl.constexpr = 0):
    tl.static_assert(BLOCK != 8, "eight is too few")
    tl.store(x + tl.arange(0, BLOCK), n + EXTRA)
"""
HELPERS = """
import math
def configs(*sizes, **options):
    return [triton.Config({"BLOCK": size}, **options) for size in sizes]
"""


def declare(project, decorated, helpers="", extras=None):
    kernels, tables = HELPERS + helpers + "\n", ""
    for name, decorators in decorated.items():
        kernels += decorators + BODY.format(name=name)
        tables += f'[kernel.{name}]\ntriton = "kernels.py:{name}"\ngrid = "BLOCK, EXTRA + 1"\n'
        tables += f'signature = "x: *i32:any, n: i32"\n{(extras or {}).get(name, "")}\n'
    return project.declare(tables, kernels)


def choice(cuda, ops, entry, n, x=X):
    launch = cuda.launch(ops, entry, x, n)
    return launch.grid[0], launch.grid[1] - 1


def test_decorators_in_any_order_and_their_subclasses(project, cuda):
    tune = '@triton.autotune(configs(16, 32, num_warps=2), key=["n"])\n'
    helpers = """
class Shifting(triton.runtime.Autotuner):
    def run(self, *arguments, **keywords):
        return super().run(*arguments, **keywords, EXTRA=5)
def shifting(kernel):
    return Shifting(kernel, kernel.arg_names, configs(64, 128), ["n"], None, None)
"""
    decorated = {
        "inner": tune + '@triton.heuristics({"EXTRA": lambda a: a["n"] % a["BLOCK"] == 0})',
        "outer": '@triton.heuristics({"EXTRA": lambda a: 2 if a["n"] > 9 else 3})\n' + tune[:-1],
        "subclass": "@shifting",
    }
    ops = declare(project, decorated, helpers).library()
    assert [choice(cuda, ops, "inner", n) for n in (32, 33)] == [(16, 1), (16, 0)]
    assert [choice(cuda, ops, "outer", n) for n in (10, 9)] == [(16, 2), (16, 3)]
    assert choice(cuda, ops, "subclass", 1) == (64, 5)
    assert cuda.launch(ops, "inner", X, 1).threads == 64


def test_the_first_legal_configuration_is_built(project, cuda):
    helpers = """
def keep_small(configs, named, **keywords):
    return [c for c in configs if c.kwargs["BLOCK"] <= named["n"]] or configs[-1:]
"""
    pruning = 'prune_configs_by={"early_config_prune": keep_small}'
    mixed = "configs(16, num_warps=2) + configs(32, num_warps=8)"
    decorated = {
        "asserted": "@triton.autotune(configs(8, 32, 64), key=[])",
        "pruned": f"@triton.autotune(configs(256, 64, 16), key=[], {pruning})",
        "pinned": f"@triton.autotune({mixed}, key=[])",
        "overridden": f"@triton.autotune({mixed}, key=[])",
    }
    extras = {"pinned": "constants = { BLOCK = 32 }", "overridden": "constants = { BLOCK = 512 }"}
    ops = declare(project, decorated, helpers, extras).library()
    assert choice(cuda, ops, "asserted", 1) == (32, 0)
    sizes = (1000, 256, 255, 64, 63, 1)
    assert [choice(cuda, ops, "pruned", n)[0] for n in sizes] == [256, 256, 64, 64, 16, 16]
    for entry, block, threads in (("pinned", 32, 256), ("overridden", 512, 64)):
        launch = cuda.launch(ops, entry, X, 1)
        assert (launch.grid[0], launch.threads) == (block, threads)
    assert "static_assert failed: eight is too few" in project.tool("inspect").stdout


def test_heuristics_give_what_python_gives(project, cuda):
    import triton

    formulas = {
        "bounded": "min(128, max(16, triton.next_power_of_2(n)))",
        "rounded": "16 * 2 ** min(math.ceil(n / 100), 2) if n > 0 else 16",
        "listed": "64 if n in (3, 5) or not isinstance(n, int) else 32",
        "chained": "16 if 10 < n <= 20 and n % 2 else 128",
    }
    decorated = {
        name: f'@triton.heuristics({{"BLOCK": lambda a: (lambda n: {formula})(a["n"])}})'
        for name, formula in formulas.items()
    }
    decorated["typed"] = (
        '@triton.heuristics({"BLOCK": lambda a: 64 // a["x"].element_size(),'
        ' "EXTRA": lambda a: a["x"].data_ptr() % 64 == 0, "n": lambda a: a["n"] * 2})'
    )
    ops = declare(project, decorated).library()
    for name, formula in formulas.items():
        for n in (-4, 0, 1, 3, 11, 12, 17, 64, 65, 101, 5000):
            expected = eval(formula, {"triton": triton, "math": __import__("math"), "n": n})
            assert choice(cuda, ops, name, n)[0] == expected, (name, n)
    assert [choice(cuda, ops, "typed", 1, x) for x in (X, X + 16)] == [(16, 1), (16, 0)]
    assert unpack(cuda.launch(ops, "typed", X, 21), "Qi") == [X, 42]


def test_a_constant_narrows_a_heuristic_and_cannot_overrule_it(project, cuda):
    decorated = {"k": '@triton.heuristics({"BLOCK": lambda a: triton.next_power_of_2(a["n"])})'}
    ops = declare(project, decorated, extras={"k": "constants = { BLOCK = 64 }"}).library()
    assert choice(cuda, ops, "k", 40) == (64, 0)
    assert ops.k(cuda.stream(), X, 65) == 1002

    fixed = {"k": '@triton.heuristics({"BLOCK": lambda a: 32})'}
    report = declare(project, fixed, extras={"k": "constants = { BLOCK = 64 }"}).error(2)
    assert "`BLOCK` is 64 here, but the kernel's heuristic makes it 32" in report


def test_a_heuristic_with_a_counter_or_random_numbers_is_refused(project):
    helpers = "import itertools, random\nticks = itertools.count(4)\n"
    heuristics = {"counts": "1 << next(ticks) % 8", "draws": "random.choice([16, 32])"}
    decorated = {
        name: f'@triton.heuristics({{"BLOCK": lambda a: {value}}})'
        for name, value in heuristics.items()
    }
    report = declare(project, decorated, helpers).error(1)
    for name in heuristics:
        assert f"kernel `{name}`: the heuristic `BLOCK` gives another value at each" in report


def test_an_unsupported_decorator_is_refused_by_name(project):
    helpers = """
calls = []
def fill_ones(a):
    a["x"].fill_(1)
def count_calls(a):
    calls.append(1)
def zero_and_count(a):
    calls.append(a["x"].zero_())
def zero(a):
    a["x"].zero_()
"""
    heuristics = {
        "unbounded": 'triton.next_power_of_2(a["n"])',
        "shaped": 'a["x"].shape[0]',
        "hashed": '16 if a["n"] in {1, 2} else 32',
        "logarithm": '2 ** int(math.log2(a["n"]))',
    }
    decorated = {
        name: f'@triton.heuristics({{"BLOCK": lambda a: {value}}})'
        for name, value in heuristics.items()
    }
    for hook in ("fill_ones", "count_calls", "zero_and_count", "zero"):
        decorated[f"with_{hook}"] = f"@triton.autotune(configs(16, pre_hook={hook}), key=[])"
    report = declare(project, decorated, helpers).error(2)
    for complaint in [
        "a heuristic sets the constant `BLOCK` to `next_pow2(n)`, which has more than 20 values",
        'requires = "n <= 8192"',
        "kernel `shaped`: the heuristic `BLOCK` uses `shape` of `x`",
        "kernel `hashed`: the heuristic `BLOCK` needs the value of `n`",
        "kernel `logarithm`: the heuristic `BLOCK` needs the value of `n`",
        "the pre_hook `fill_ones` uses `fill_` with anything but zero",
        "the pre_hook `count_calls` does something other than",
        'skip_hooks = ["count_calls"]',
        "the pre_hook `zero_and_count` does something other than",
        "the pre_hook `zero` zeroes `x`, whose size is not known",
        "8 of 8 entry points failed",
    ]:
        assert complaint in report


def test_hooks_zero_where_the_jit_would(project, cuda):
    helpers = """
def zero_if_large(a):
    if a["n"] > 100:
        a["x"].zero_()
def announce(a, **keywords):
    print("launching")
def with_run_hook(kernel):
    kernel.add_pre_run_hook(lambda x, *rest, **keywords: x.zero_())
    return kernel
"""
    decorated = {
        "sometimes": "@triton.autotune(configs(16, pre_hook=zero_if_large), key=[])",
        "skipped": "@triton.autotune(configs(16, pre_hook=announce), key=[])",
        "tuning": '@triton.autotune(configs(16, 32), [], pre_hook=announce, reset_to_zero=["x"])',
        "always": "@with_run_hook",
    }
    extras = {
        "sometimes": 'sizes = { x = "2 * n" }',
        "skipped": 'skip_hooks = ["announce"]',
        "always": "sizes = { x = 3 }\nconstants = { BLOCK = 16 }",
    }
    warnings = declare(project, decorated, helpers, extras).tool("build").stderr
    assert "the autotuner's pre_hook `announce` is not part of the launch" in warnings

    ops = project.library()

    def zeroed(entry, n):
        cuda.events()
        ops.run(entry, X, n, stream=cuda.stream())
        return [fill.bytes for fill in cuda.events("fill")]

    assert [zeroed("sometimes", 100), zeroed("sometimes", 101)] == [[], [808]]
    assert [zeroed("skipped", 1), zeroed("tuning", 1), zeroed("always", 1)] == [[], [], [12]]


def test_a_configuration_can_hold_any_constant(project):
    project.declare(
        """
        [kernel.k]
        triton = "kernels.py:k"
        signature = "x: *fp32:any"
        grid = "1"
        """,
        """
        import collections, enum
        Shape = collections.namedtuple("Shape", "rows cols")
        class Mode(enum.IntEnum):
            FAST = 3
        @triton.jit
        def twice(value):
            return 2 * value
        @triton.heuristics({"APPLY": lambda a: twice, "DTYPE": lambda a: tl.uint8})
        @triton.autotune([triton.Config({"SHAPE": Shape(2, 4), "MODE": Mode.FAST})], key=[])
        @triton.jit
        def k(x, SHAPE: tl.constexpr, MODE: tl.constexpr, APPLY: tl.constexpr, DTYPE: tl.constexpr):
            tl.static_assert(SHAPE.cols == 4 and MODE == 3 and DTYPE == tl.uint8)
            tl.store(x, APPLY(tl.load(x)))
        """,
    )
    (variant,) = project.variants()
    assert "MODE=Mode.FAST, APPLY=twice, DTYPE=u8" in variant["settings"]
