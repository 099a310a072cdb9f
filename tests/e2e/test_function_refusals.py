"""Which code stops a function's export, and which only narrows the calls that it accepts."""

import json
import textwrap

import pytest

from harness.project import IMPORTS, SCALE, Project, X, Y

PRELUDE = f"import math, torch\n{IMPORTS}{SCALE}\nTABLE = torch.ones(4)\n"
VECTOR = 'signature = "x: fp32[n]"\ndims = { n = "1..4096" }'
LAUNCH = "scale[(1,)]"

# Each body has one line marked as the culprit. The values are the table and the message.
STOPPED = {
    "y = x + 1  # <": (VECTOR, "`Tensor.add` is a PyTorch computation"),
    "x *= 2  # <": (VECTOR, "`Tensor.mul_` is a PyTorch computation"),
    "torch.nn.functional.relu(x)  # <": (VECTOR, "`torch.nn.functional.relu` is a PyTorch"),
    "torch.cat([x, x])  # <": (VECTOR, "`torch.cat` is a PyTorch computation"),
    "x.softmax(0)  # <": (VECTOR, "`Tensor.softmax` is a PyTorch computation"),
    "x.sum()  # <": (VECTOR, "`sum` is a PyTorch computation"),
    "torch.arange(len(x), device=x.device)  # <": (VECTOR, "`torch.arange` is a PyTorch"),
    "x[x]  # <": (VECTOR, "indexing with a tensor"),
    "x[0].item()  # <": (VECTOR, "`.item()` needs the data"),
    "if x[0]:  # <\n    pass": (VECTOR, "this branch needs the data"),
    "x.to('cpu')  # <": (VECTOR, "moving a tensor to the host needs the data"),
    "try:\n    x.exp()  # <\nexcept:\n    pass": (VECTOR, "`Tensor.exp` is a PyTorch computation"),
    "if len(x) == 3001:\n    x.neg()  # <": (VECTOR, "with n=3001"),
    "x.zero_()  # <": (VECTOR, "declare it as `x: mut ...`"),
    f"{LAUNCH}(x, x[1:], 1.0, 1, 16)  # <": (VECTOR, "`scale` writes to the input `x`"),
    f"{LAUNCH}(TABLE, x.clone(), 1.0, 1, 16)  # <": (VECTOR, "neither an input nor allocated"),
    f"{LAUNCH}(x.data_ptr(), x, 1.0, 1, 16)  # <": (VECTOR, "uses the address of a tensor"),
    "torch.cuda.Stream()  # <": (VECTOR, "uses a stream"),
    "undefined  # <": (VECTOR, "NameError"),
    "assert x.ndim == 2, 'a matrix'  # <": (VECTOR, "AssertionError: a matrix"),
    "assert len(x) < 9  # <": (VECTOR + "\nexamples = [{ n = 9 }]", "with n=9"),
    "math.exp(a)  # <": ('signature = "x: fp32[n], a: fp32"', "the value of the float `a`"),
    "x.new_zeros(a)  # <": ('signature = "x: fp32[n], a: i32"', "its workspace has no bound"),
    f"{LAUNCH}(x, x.clone(), 1.0, 1, len(x))  # <": (
        VECTOR,
        "more than 256 variants, because this line needs the value of `n`",
    ),
    "for _ in range(len(x)):  # <\n    pass": (
        VECTOR + "\nmax_variants = 5",
        "more than 5 variants",
    ),
    "{7: 1}.get(len(x))  # <": (VECTOR, "needs the value of `n`"),
    "f'{len(x)}'  # <": (VECTOR, "needs the value of `n`"),
    "int(math.log2(triton.next_power_of_2(len(x) + 1)))  # <": (
        'signature = "x: fp32[n]"',
        "`n` has no range",
    ),
}
# These are the manifest's fault. The values are the body and the message.
MISDECLARED = {
    'returns = "y: fp32[n]"': ("return x[1:]", "`y` is declared as fp32[n], but is fp32[n - 1]"),
    'returns = "y: fp16[n]"': ("return x", "`y` is declared as fp16[n], but is fp32[n]"),
    'returns = "z: fp32[n]"': (
        "return x[:99]",
        "`z` is declared as fp32[n], but is fp32[min(n, 99)]",
    ),
    'returns = "_"': ("return x, None, 3", "it returns (fp32[n], None, a value of type int)"),
    "constants = { scael = 2 }": ("pass", "has no parameter `scael`"),
    "init = { width = 2 }": ("pass", "is not an nn.Module class"),
}


def define(name, body, parameters="x, a=0"):
    return f"\ndef {name}({parameters}):\n{textwrap.indent(body, '    ')}\n"


def table(name, rest):
    return f'\n[function.{name}]\npython = "kernels.py:{name}"\n{rest}\n'


@pytest.fixture(scope="module")
def diagnostics(tmp_path_factory, cache):
    """One build has all the errors, which also shows that none hides another."""
    functions = [(body, rest) for body, (rest, _) in STOPPED.items()]
    functions += [(body, f"{VECTOR}\n{rest}") for rest, (body, _) in MISDECLARED.items()]
    project = Project(tmp_path_factory.mktemp("refusals"), cache).declare(
        "".join(table(f"f{i}", rest) for i, (_, rest) in enumerate(functions)),
        PRELUDE + "".join(define(f"f{i}", body) for i, (body, _) in enumerate(functions)),
    )
    found = json.loads(project.tool("build", "--json", status=2).stdout)["diagnostics"]
    assert not project.out.exists()
    by_index = [
        next(d for d in found if f"function `f{i}`" in d["message"]) for i in range(len(functions))
    ]
    return by_index, project


@pytest.mark.xdist_group("function_refusals")
@pytest.mark.parametrize(
    ("index", "body"),
    list(enumerate(STOPPED)),
    ids=lambda v: str(v)[:24].split("\n")[0].replace("@", ""),
)
def test_the_build_stops_at_the_line(diagnostics, index, body):
    found, project = diagnostics[0][index], diagnostics[1]
    assert STOPPED[body][1] in " ".join(found[part] for part in ("message", "details", "hint"))
    lines = (project.folder / found["file"]).read_text().splitlines()
    assert (
        lines[found["line"] - 1].strip() == next(x for x in body.split("\n") if "# <" in x).strip()
    )


@pytest.mark.xdist_group("function_refusals")
@pytest.mark.parametrize(("index", "key"), list(enumerate(MISDECLARED, len(STOPPED))))
def test_a_wrong_declaration_points_at_the_manifest(diagnostics, index, key):
    assert MISDECLARED[key][1] in diagnostics[0][index]["message"]
    assert diagnostics[0][index]["file"] == "precast.toml"


def test_calls_that_python_refuses_return_1002_and_say_why(project, cuda):
    body = f"""\
if len(x) % 8 != 0:
    raise ValueError(f"{{len(x)}} is no multiple of 8, with a={{a}}")
y = x.new_empty(len(x) // 2)
{LAUNCH}(x, y, a, len(y), 64)
return y"""
    rest = 'signature = "x: fp32[n], a: fp32"\nreturns = "y: fp32[m]"\n'
    rest += 'dims = { n = "8..128" }\nrequires = "a > 0"'
    project.declare(table("f", rest), PRELUDE + define("f", body))
    warnings = project.tool("build").stderr
    assert warnings.count("warning") == 1
    assert "returns 1002 for some declared calls" in warnings
    ops = project.library()
    for n, m, a, status, cause in (
        (16, 8, 1, 0, ""),
        (17, 8, 1, 1002, "n % 8 == 0 is false, so kernels.py:16 raises ValueError"),
        (16, 9, 1, 1002, "n // 2 == m is false"),
        (136, 68, 1, 1002, "n <= 128 is false"),
        (16, 8, -1, 1002, "a > 0 is false"),
        (-8, 4, 1, 1003, "the size n is -8"),
    ):
        cuda.events()
        assert ops.f(cuda.stream(), X, a, Y, n, m, None, 0) == status
        assert cause in ops.error
        assert len(cuda.events("launch")) == (status == 0)
        assert ops.f_supported(cuda.stream(), X, a, Y, n, m, None, 0) == status
        explained = project.json("explain", "ops_f", f"n={n}", f"m={m}", f"a={a}")
        assert explained["targets"][0]["status"] == status
