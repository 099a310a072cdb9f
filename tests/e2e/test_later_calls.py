"""A function is refused if a later call, or another build, would launch differently."""

import json
import shutil
import textwrap

import pytest

from harness import ROOT
from harness.project import Project

PRELUDE = """\
import datetime, itertools, os, random, time, uuid
from random import randint
from time import perf_counter
import numpy, torch, triton
from kernels import scaled
"""
TABLE = 'signature = "x: fp32[n]"\nreturns = "y: fp32[n]"\ndims = { n = "1..4096" }\n'


def module(start, body, weights=""):
    source = "class F(torch.nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    source += textwrap.indent(start, " " * 8) + "\n    def forward(self, x):\n"
    return source + textwrap.indent(body, " " * 8), f'weights = "{weights}"' if weights else ""


def function(body, before=""):
    return f"{before}\ndef F(x):\n{textwrap.indent(body, '    ')}", ""


def counter(use):
    return module("self.calls = 0", f"self.calls += 1  # <\nreturn scaled(x, {use})")


def drawn(value, before=""):
    return function(f"factor = {value}  # <\nreturn scaled(x, factor)", before)


STATE = "self.register_buffer('state', torch.zeros(4))"
# Each case has a marked line that the error must point at, and words that the error must contain.
REFUSED = {
    "position": (
        module(
            "self.register_buffer('cache', torch.zeros(8, 4096))\nself.position = 0",
            "scaled(x, 1.0, into=self.cache[self.position % 8])\nself.position += 1  # <\n"
            "return scaled(x, 1.0)",
            "cache: mut fp32[8, 4096]",
        ),
        "`self.position`",
    ),
    "every_eighth": (counter("float(self.calls // 8)"), "`self.calls`"),
    "after_warm_up": (counter("1.0 if self.calls < 5000 else 2.0"), "`self.calls`"),
    "at_one_call": (counter("2.0 if self.calls == 123456 else 1.0"), "`self.calls`"),
    "by_a_schedule": (counter("{30: 2.0}.get(self.calls, 1.0)"), "`self.calls`"),
    "beside_a_harmless_counter": (
        module(
            "self.calls = self.offset = 0",
            "self.calls += 1\nself.offset += len(x)  # <\nreturn scaled(x, self.offset)",
        ),
        "because of `self.offset`\n",
    ),
    "first_call_only": (
        module(
            "self.is_first = True",
            "y = scaled(x, 1.0)\nif self.is_first:\n    y.zero_()\n"
            "self.is_first = False  # <\nreturn y",
        ),
        "would leave out this fill, because of `self.is_first`",
    ),
    "global": (
        function("global STEP\nSTEP += 1  # <\nreturn scaled(x, STEP)", "STEP = 0"),
        "`global.py:STEP`",
    ),
    "growing_list": (
        function("SEEN.append(1)  # <\nreturn scaled(x, len(SEEN) // 10)", "SEEN = []"),
        "`growing_list.py:SEEN`",
    ),
    "iterator": (drawn("next(TICKS) // 5", "TICKS = itertools.count()"), "`iterator.py:TICKS`"),
    "earlier_input": (
        module(
            "self.last = None",
            "y = scaled(x, 1.0, plus=x if self.last is None else self.last)\n"
            "self.last = x  # <\nreturn y",
        ),
        "would use the `x` of an earlier call, because of `self.last`",
    ),
    "remembered_size": (
        module(
            "self.size = None",
            "if self.size is None:\n    self.size = len(x)\nreturn scaled(x, self.size)",
        ),
        "a call with other sizes would launch differently",
    ),
    "remembered_branch": (
        module(
            "self.was_large = False",
            "if len(x) > 100:\n    self.was_large = True\n"
            "return scaled(x, 2.0 if self.was_large else 1.0)",
        ),
        "a call with other sizes would launch `combine` differently, because of `self.was_large`",
    ),
    "constant_weight": (
        module(
            STATE,
            "self.state = scaled(self.state, 2.0)  # <\nreturn scaled(x, 1.0)",
            "state: fp32[4]",
        ),
        "declare it `mut`",
    ),
    "growing_weight": (
        module(STATE, "self.state = x.new_zeros(8)\nreturn scaled(x, 1.0)", "state: mut fp32[4]"),
        "`self.state` is declared as fp32[4], but is assigned fp32[8]",
    ),
    "python_random": (drawn("random.random()"), "Python's random numbers"),
    "drawn_as_an_argument": (
        function("return scaled(x, random.random())  # <"),
        "Python's random numbers",
    ),
    "coin": (drawn("randint(0, 1)"), "Python's random numbers"),
    "own_generator": (drawn("RNG.random()", "RNG = random.Random(0)"), "`own_generator.py:RNG`"),
    "numpy_random": (drawn("float(numpy.random.rand())"), "NumPy's random numbers"),
    "torch_random": (drawn("torch.randint(99, ()).item()"), "PyTorch's random numbers"),
    "system_random": (drawn("uuid.uuid4().int % 1000"), "the system's random numbers"),
    "torch_seed": (function("return scaled(x, torch.initial_seed() % 999)"), "or its seed"),
    "whole_hours": (drawn("int(time.time()) // 3600"), "the clock"),
    "imported_clock": (drawn("perf_counter()"), "the clock"),
    "day": (drawn("datetime.datetime.now().day"), "the clock"),
    "imported_late": (drawn("__import__('datetime').datetime.now().day"), "the clock"),
    "drawn_by_the_constructor": (
        module("self.seed = randint(0, 1 << 30)  # <", "return scaled(x, self.seed)"),
        "another build would launch `combine` differently",
    ),
    "read_at_import": (
        function("return scaled(x, SEED)", "SEED = int(time.time()) % 100000  # <"),
        "another build would launch `combine` differently, because of the clock",
    ),
}


@pytest.fixture(scope="module")
def diagnostics(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("later_calls"), cache)
    shutil.copytree(ROOT / "tests/kernels/state", project.folder, dirs_exist_ok=True)
    tables = '[library]\nname = "ops"\ntargets = ["sm_90a"]\n'
    for name, ((source, rest), _) in REFUSED.items():
        project.write(f"{name}.py", PRELUDE + source + "\n")
        tables += f'[function.f_{name}]\npython = "{name}.py:F"\n{TABLE}{rest}\n'
    project.write("precast.toml", tables)
    found = json.loads(project.tool("build", "--json", status=1).stdout)["diagnostics"]
    return {each["message"].split("`")[1].removeprefix("f_"): each for each in found[:-1]}, project


@pytest.mark.xdist_group("later_calls")
@pytest.mark.parametrize("name", REFUSED)
def test_the_build_stops_and_names_the_cause(diagnostics, name):
    (source, _), words = REFUSED[name]
    found, project = diagnostics[0][name], diagnostics[1]
    assert words in "\n".join(found[part] for part in ("message", "details", "hint"))
    if "# <" in source:
        assert found["file"] == f"{name}.py"
        assert "# <" in (project.folder / found["file"]).read_text().splitlines()[found["line"] - 1]


def test_a_random_number_that_no_launch_depends_on_is_a_warning(project):
    shutil.copytree(ROOT / "tests/kernels/state", project.folder, dirs_exist_ok=True)
    project.write("rare.py", PRELUDE + drawn("2.0 if random.random() > 1 else 1.0")[0])
    library = '[library]\nname = "ops"\ntargets = ["sm_90a"]\n'
    project.write("precast.toml", f'{library}[function.f]\npython = "rare.py:F"\n{TABLE}')
    warning = project.tool("build").stderr.splitlines()[0]
    assert warning.startswith("rare.py:8:5: warning:")
    assert warning.endswith("uses Python's random numbers, which the library never does")


def test_a_compiled_module_gets_the_real_datetime_class(project):
    """Extensions such as those of pandas subclass it in C, and crash if it is another class."""
    shutil.copytree(ROOT / "tests/kernels/state", project.folder, dirs_exist_ok=True)
    source = """
import importlib._bootstrap
found = importlib._bootstrap._call_with_frames_removed(getattr, datetime, "datetime")
assert type(found) is type
"""
    project.write("stamps.py", PRELUDE + function("return scaled(x, 2.0)", source)[0])
    library = '[library]\nname = "ops"\ntargets = ["sm_90a"]\n'
    project.write("precast.toml", f'{library}[function.f]\npython = "stamps.py:F"\n{TABLE}')
    assert "ops_f(" in project.library().header
