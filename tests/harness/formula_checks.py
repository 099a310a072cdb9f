"""The tracer's tensors and numbers against PyTorch's and Python's own, in random programs.

A program is traced at one set of sizes. Its formulas must then be right at every other set that
meets its guards. See `harness.shards`.
"""

import functools
import math
import random

import torch

from harness import comparing
from precast.capture import numbers, recording, symbolic_nodes, transfers
from precast.capture.interception import traced_torch

FUNCTIONS = {
    "cdiv": lambda a, b: -(-a // b),
    "next_pow2": lambda n: 1 << (n - 1).bit_length() if n > 0 else 0,
}
VIEWS = [
    "x.transpose(0, -1)", "x.movedim(0, -1)", "x.unsqueeze({d})", "x.squeeze({d})", "x.squeeze()",
    "x[{i}:]", "x[..., :{i}]", "x[{i}]", "x[..., ::2]", "x[None, a // 2 : b]",
    "x.view(-1)", "x.view(a, -1)", "x.reshape(-1, b)", "x.view(*x.shape, 1)", "x.flatten({d})",
    "x.unflatten({d}, (-1, 2))", "x.expand(2, *x.shape)", "x[..., None].expand(*x.shape, c)",
    "x.contiguous()", "x.clone()", "x.chunk(2, {d})[-1]", "x.split(2, {d})[0]",
    "x.view(torch.int16)", "x.narrow({d}, {i}, 1)",
]  # fmt: skip
ARITHMETIC = [
    "({} + {})", "({} - {})", "({} * {})", "({} // {})", "({} % {})", "({} & {})", "({} >> 1)",
    "abs({})", "math.ceil({} / {})", "math.floor({} * 0.4)", "({} < {})", "({}).bit_length()",
]  # fmt: skip


def outcome_of(program, names):
    try:
        return program(names)
    except (RuntimeError, IndexError, ValueError, ZeroDivisionError):
        return None


def check_everywhere(rng, traced, real):
    sizes = {name: rng.randint(0, 4) for name in "abc"}
    recording.current = recording.Recording()
    symbols = {name: numbers.integer_variable(name, value, 0, 4) for name, value in sizes.items()}
    facts = outcome_of(traced, symbols)
    guards = " and ".join(f"({text})" for text in recording.current.guards) or "True"
    for other in [sizes, *({name: rng.randint(0, 4) for name in "abc"} for _ in range(12))]:
        if eval(guards, FUNCTIONS, other):
            ours = facts and [eval(numbers.text_of(fact), FUNCTIONS, other) for fact in facts]
            yield other, ours, outcome_of(real, other)


def views_have_pytorchs_sizes_strides_and_offsets():
    rng, compared = random.Random(0), 0
    for _ in range(1500):
        steps = [
            rng.choice(VIEWS).format(d=rng.choice([0, 1, -1]), i=rng.choice([0, 1, -1, "c"]))
            for _ in range(3)
        ]

        def run(x, names, steps=steps):
            for step in steps:
                x = eval(step, {"torch": torch}, {"x": x, **names})
            return [x.is_contiguous(), x.storage_offset(), *x.shape, *x.stride()]

        def traced(names):
            with traced_torch():
                return run(torch.empty(list(names.values()), device="cuda"), names)

        def real(names):
            return run(torch.empty(list(names.values())), names)

        for sizes, ours, theirs in check_everywhere(rng, traced, real):
            assert ours == theirs, (steps, sizes, ours, theirs)
            compared += theirs is not None
    assert compared > 3000


def arithmetic_is_pythons():
    rng = random.Random(0)

    def formula(depth):
        if depth == 0:
            return rng.choice(["a", "b", "c", "a", "b", "2", "(-3)"])
        return rng.choice(ARITHMETIC).format(formula(depth - 1), formula(rng.randrange(depth)))

    for _ in range(1000):
        text = formula(3)

        def run(names, text=text):
            return [eval(text, {"math": math}, names)]

        for sizes, ours, theirs in check_everywhere(rng, run, run):
            assert ours == theirs, (text, sizes)


def checks():
    symbolic_nodes.install()
    transfers._launch_kernel = lambda *arguments: None
    each = (views_have_pytorchs_sizes_strides_and_offsets, arithmetic_is_pythons)
    return [({"name": f.__name__}, functools.partial(comparing.outcome_of, f)) for f in each]
