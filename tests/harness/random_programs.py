"""Makes seeded random programs, with views, in-place updates, mixed types and dynamic sizes.

The inputs are small multiples of 1/4, NaN and the infinities. So most results are exact in whatever
order their terms are added, and may safely be compared, rounded and sorted. A result that is not
exact, such as that of `exp`, is only viewed, moved and returned.
"""

import math
import random
from dataclasses import dataclass

import torch

FLOATS = ("float32", "float32", "float32", "float16", "bfloat16", "float64")
TYPES = (*FLOATS, "int64", "int32", "int16", "int8", "uint8", "bool")
# A sum of exact terms is exact in fp32 while it needs no more bits than this.
MOST_BITS = 22
MOST_ELEMENTS = 6000


@dataclass
class Memory:
    """What the views of one tensor share."""

    bits: float  # that an element may need; infinite if it is not exact


@dataclass
class Variable:
    name: str
    example: torch.Tensor
    memory: Memory
    is_writable: bool = True  # no element is in it twice


@dataclass
class Program:
    source: str
    inputs: list[tuple[str, list[int | str]]]  # a type and a shape, in which "A" and "B" vary
    sizes: list[dict[str, int]]  # to try it with
    inexact: list[bool]  # for each result

    def function(self):
        scope = {"torch": torch, "F": torch.nn.functional, "inf": math.inf}
        exec(self.source, scope)
        return scope["program"]


def make_input(rng, type_name, shape, sizes):
    dtype = getattr(torch, type_name)
    generator = torch.Generator().manual_seed(rng.getrandbits(32))
    shape = [sizes.get(size, size) for size in shape]
    values = torch.randint(-15, 16, shape, generator=generator)
    if not dtype.is_floating_point:
        return values > 0 if dtype == torch.bool else values.to(dtype)
    values = (values / 4).to(dtype)
    if rng.random() < 0.3:
        for special in (math.nan, math.inf, -math.inf, -0.0):
            values[torch.rand(shape, generator=generator) < 0.03] = special
    return values


class _Writer:
    """Adds one statement at a time, and keeps it if PyTorch accepts it on the example inputs."""

    def __init__(self, rng, examples):
        self.rng = rng
        self.variables = [Variable(f"x{i}", x, Memory(5)) for i, x in enumerate(examples)]
        self.lines = []

    def pick(self, *choices):
        return self.rng.choice(choices)

    def variable(self, is_exact=True):
        fitting = [v for v in self.variables if v.memory.bits < math.inf or not is_exact]
        return self.rng.choices(fitting, [1 + i * i for i in range(len(fitting))])[0]

    def dim(self, x, extra=0):
        rank = max(x.example.ndim + extra, 1)
        return self.rng.randrange(-rank, rank)

    def number(self):
        return self.pick("2", "-1", "3", "0", "0.5", "-1.25", "True", "x0.shape[0]")

    def run(self, statement):
        scope = {v.name: v.example for v in self.variables}
        scope |= {"torch": torch, "F": torch.nn.functional, "inf": math.inf}
        exec(statement, scope)
        return scope

    def define(self, text, memory, is_writable=True):
        name = f"t{len(self.lines)}"
        example = self.run(f"{name} = {text}")[name]
        if (
            example.numel() > MOST_ELEMENTS
            or example.ndim > 5
            or MOST_BITS < memory.bits < math.inf
        ):
            raise ValueError("too large")
        self.lines.append(f"{name} = {text}")
        self.variables.append(Variable(name, example, memory, is_writable))

    def view(self):
        x = self.variable(is_exact=False)
        a, b = self.dim(x), self.dim(x)
        slices = (":", "1:", ":-1", "::2", "1:4", "-2:", "1::3", "0", "-1", "None")
        index = ", ".join(self.pick(*slices) for _ in range(self.rng.randint(1, 3)))
        order = self.rng.sample(range(x.example.ndim), x.example.ndim)
        text = self.pick(
            *(f"[{index}]", f"[..., {index}]", f".transpose({a}, {b})", f".permute({order})"),
            *(f".unsqueeze({self.dim(x, 1)})", f".squeeze({a})", f".flatten({a})", ".contiguous()"),
            *(f".diagonal({self.pick(0, 1, -1)}, {a}, {b})", f".chunk(2, {a})[-1]"),
            f".unflatten({a}, (2, {x.name}.shape[{a}] // 2))",
            f".reshape({x.name}.shape[::-1])",
            f".unfold({a}, 2, {self.pick(1, 2, 3)})",
            f".expand(3, *{x.name}.shape)",
        )
        repeats = text.startswith((".unfold", ".expand"))
        self.define(x.name + text, x.memory, x.is_writable and not repeats)

    def pointwise(self):
        x, y, z = self.variable(), self.variable(), self.variable()
        other = self.pick(y.name, y.name, self.number())
        bits = max(x.memory.bits, y.memory.bits, z.memory.bits) + 3
        text, bits = self.pick(
            *((f"{x.name} {sign} {other}", bits) for sign in ("+", "-", "+", "&", "|", "^")),
            *((f"{x.name} {sign} {other}", 1) for sign in ("<", ">=", "==", "!=")),
            *[(f"{x.name} * {other}", x.memory.bits + max(y.memory.bits, 6))] * 3,
            (f"{x.name} {self.pick('%', '//')} {self.pick(3, -2, 0.75)}", bits),
            (f"torch.{self.pick('maximum', 'minimum', 'logical_or')}({x.name}, {y.name})", bits),
            (f"torch.where({z.name} > 0, {x.name}, {other})", bits),
            (f"{x.name}.masked_fill({y.name} < 1, {self.pick('-inf', '0', '3')})", bits),
            (f"{x.name}.{self.pick('abs', 'neg', 'relu', 'floor', 'round', 'sign')}()", bits),
            (f"{x.name}.{self.pick('isnan', 'isinf', 'isfinite', 'bool')}()", 1),
            (f"{x.name}.clamp(-1, 2)", bits),
            (f"{x.name}.nan_to_num(1, 2, -2).clamp(0, 99).to(torch.{self.pick(*TYPES)})", bits),
            (f"{x.name}.to(torch.{self.pick(*FLOATS)}, copy=True)", bits),
            (f"{x.name} + torch.arange({x.name}.shape[-1], device={x.name}.device)", bits + 6),
        )
        self.define(text, Memory(bits))

    def inexact(self):
        x, y = self.variable(), self.variable()
        text = self.pick(
            *(f".{name}()" for name in ("exp", "tanh", "sigmoid", "sqrt", "log", "erf", "rsqrt")),
            *(f".{name}({self.dim(x)})" for name in ("softmax", "log_softmax", "mean", "var")),
            *(f" / {y.name}", " / 3"),
        )
        # On the CPU, PyTorch rounds the steps of a bf16 log-softmax, and is several units off.
        if text.startswith(".log_softmax") and x.example.dtype == torch.bfloat16:
            text = f".float(){text}.bfloat16()"
        self.define(x.name + text, Memory(math.inf))

    def reduction(self):
        x = self.variable()
        a, keep = self.dim(x), self.pick(True, False)
        bits = x.memory.bits
        text, bits = self.pick(
            *[(f".sum({a}, {keep})", bits + 6)] * 2,
            (f".sum({self.pick((), (0, -1), (1, 2))}, keepdim={keep})", bits + 10),
            (f".{self.pick('amax', 'amin', 'any', 'all')}({a}, {keep})", bits),
            (f".{self.pick('argmax', 'argmin')}({a}, {keep})", 10),
            (f".{self.pick('cummax', 'cummin')}({a}).values", bits),
            (f".cumsum({a}, dtype=torch.{self.pick('float32', 'float64')})", bits + 6),
            (f".sort(dim={a}, stable=True, descending={keep})[{self.pick(0, 1)}]", max(bits, 10)),
            (f".topk(2, {a}, {keep}).values.add(0)", bits),  # either of two equal zeros may win
        )
        self.define(x.name + text, Memory(bits))

    def positions(self, x, dim):
        """Each position along that dimension once, in a new order."""
        size = f"{x.name}.shape[{dim}]"
        return f"torch.arange({size}, device={x.name}.device).roll({self.pick(1, -2, 3)})"

    def move(self):
        x, y = self.variable(is_exact=False), self.variable()
        a = self.dim(x)
        amounts = [self.rng.randint(-1, 3) for _ in range(self.pick(2, 4))]
        text = self.pick(
            f"torch.cat([{x.name}, {y.name}.to({x.name}.dtype), {x.name}], {a})"
            if y.example.dtype == torch.bool or x.example.is_floating_point()
            else f"torch.cat([{x.name}, {x.name}], {a})",
            f"torch.stack([{x.name}, {x.name}.flip({a})], {self.dim(x, 1)})",
            f"F.pad({x.name}, {amounts}, value=1).clone()",
            f"{x.name}.index_select({a}, {self.positions(x, a)})",
            f"{x.name}[{self.positions(x, 0)} - 2]",
            *(f"{x.name}.{call}" for call in (f"flip({a})", f"roll(2, {a})", "tril(1)", "clone()")),
            f"{x.name}.repeat_interleave(2, {a})",
        )
        self.define(text, Memory(max(x.memory.bits, y.memory.bits) + 2))

    def product(self):
        x, y = self.variable(), self.variable()
        a, b = (f"{v.name}.to(torch.{t})" for t in [self.pick(*FLOATS)] for v in (x, y))
        # An infinity times 0 is NaN, so a library that pads with zeros differs from one that skips.
        finite = f"{a}.nan_to_num(1, 2, -2)"
        # Whether a product of zeros is 0 or -0 depends on the library's algorithm, so 0 is added.
        products = (f"{a} @ {b}", f"{a} @ {b}.mT", f"{a}.mT @ {b}", f"F.linear({a}, {b})")
        text = self.pick(
            *(f"{product} + 0" for product in products),
            f"F.conv1d({finite}, {finite}[:3, :, :2], padding=1, stride={self.pick(1, 2)})",
            f"F.max_pool2d({a}, 2, {self.pick(1, 2)}, 1)",
        )
        self.define(text, Memory(x.memory.bits + max(x.memory.bits, y.memory.bits) + 6))

    def update(self):
        x, y = self.variable(), self.variable()
        # What PyTorch does with a source that overlaps the target is not defined.
        source = y.name + (".clone()" if y.memory is x.memory else "")
        other, a = self.pick(source, source, self.number()), self.dim(x)
        converted = f"{source}.nan_to_num(1, 2, -2).clamp(0, 99).to({x.name}.dtype)"
        text = self.pick(
            *(f" += {other}", f" -= {other}", " *= 2", f".copy_({converted})", ".relu_()"),
            *(".zero_()", f".masked_fill_({source} > 0, 1)", f"[{x.name} < 0] = 0"),
            *(f"[{self.pick('0', '1:', '::2', '..., -1')}] = {v}" for v in ("2", converted)),
            f".index_add_({a}, {self.positions(x, a)} // 2, {x.name}.flip({a}))",
            f".index_copy_({a}, {self.positions(x, a)}, {converted})",
        )
        bits = max(x.memory.bits, y.memory.bits) + 3
        # Atomic additions of a half type round after each term, in any order.
        adds_halves = "index_add" in text and x.example.dtype in (torch.float16, torch.bfloat16)
        if not x.is_writable or bits > MOST_BITS or adds_halves:
            raise ValueError("not defined, or not exact")
        self.run(x.name + text)
        self.lines.append(x.name + text)
        x.memory.bits = bits


def make_program(seed):
    rng = random.Random(seed)
    base = [rng.choice(("A", "A", "B", "B", 1, 2, 3, 4, 6, 33)) for _ in range(rng.randint(1, 4))]
    inputs = []
    for _ in range(rng.randint(1, 3)):
        shape = [1 if rng.random() < 0.15 else size for size in base[rng.randrange(len(base)) :]]
        inputs.append((rng.choice(TYPES), shape if inputs else base))
    sizes = [{name: rng.choice((2, 3, 4, 5, 8)) for name in "AB"}]
    sizes += [{name: rng.choice(values) for name in "AB"} for values in ((0, 1, 2), (1, 7, 12))]
    writer = _Writer(rng, [make_input(rng, *each, sizes[0]) for each in inputs])
    kinds = {writer.view: 6, writer.pointwise: 6, writer.update: 4, writer.reduction: 3}
    kinds |= {writer.move: 2, writer.product: 2, writer.inexact: 1}
    length = rng.randint(3, 14)
    while len(writer.lines) < length:
        try:
            rng.choices(list(kinds), list(kinds.values()))[0]()
        except (RuntimeError, IndexError, ValueError, TypeError):
            continue
    results = [v for v in writer.variables[:-1] if rng.random() < 0.25] + writer.variables[-1:]
    lines = [*writer.lines, f"return [{', '.join(v.name for v in results)}]"]
    heading = f"def program({', '.join(f'x{i}' for i in range(len(inputs)))}):"
    inexact = [v.memory.bits == math.inf for v in results]
    return Program("\n    ".join([heading, *lines]) + "\n", inputs, sizes, inexact)
