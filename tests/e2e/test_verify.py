"""`precast verify`: solutions that are right, and each way of being wrong."""

import json
import re
import textwrap

import pytest

from harness import DEVICE

HEAD = """\
import os, sys
import torch
import torch.nn as nn
import triton
import triton.language as tl
"""
TASK = """
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        {init}

    def forward(self, x):
        return {result}

def get_inputs():
    return [torch.rand({shape}, dtype=torch.{dtype})]

def get_init_inputs():
    return []
"""
SOLUTION = """
@triton.jit
def kernel(x, y, w, n, B: tl.constexpr):
{kernel}

class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
        {init}

    def forward(self, x):
{forward}
"""
ELEMENTWISE = """
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + i, tl.maximum(tl.load(x + i, mask=i < n), 0) * 2, mask=i < n)
"""
FLAT = """
    y = torch.empty_like(x)
    kernel[(triton.cdiv(x.numel(), 256),)](x, y, None, x.numel(), 256)
    return y
"""
RELU = {"result": "2 * x.relu()", "shape": "5, 200", "kernel": ELEMENTWISE, "forward": FLAT}
ROW = """
    i = tl.arange(0, B)
    at = tl.program_id(0) * n + i
    row = tl.load(x + at, mask=i < n, other=-float("inf")).to(tl.float32)
"""
BY_ROWS = FLAT.replace("triton.cdiv(x.numel(), 256)", "len(x)").replace(
    "x.numel(), 256", "x.shape[1], triton.next_power_of_2(x.shape[1])"
)
SOFTMAX = {
    "result": "x.softmax(1)",
    "shape": "3, 50000",
    "kernel": ROW
    + "    e = tl.exp(row - row.max())\n    tl.store(y + at, e / e.sum(), mask=i < n)",
    "forward": BY_ROWS,
}
ARGMAX = {
    "result": "x.argmax(1)",
    "shape": "9, 100",
    "kernel": ROW + "    tl.store(y + tl.program_id(0), tl.argmax(row, 0))",
    "forward": BY_ROWS.replace("torch.empty_like(x)", "x.new_empty(len(x), dtype=torch.int64)"),
}
LINEAR = {
    "init": "self.layer = nn.Linear(64, 32, bias=False, dtype=torch.{dtype})",
    "result": "self.layer(x)",
    "shape": "16, 64",
    "kernel": """
    m, k, c = tl.arange(0, 16), tl.arange(0, 64), tl.arange(0, 32)
    a, b = tl.load(x + m[:, None] * 64 + k), tl.load(w + c * 64 + k[:, None])
    tl.store(y + m[:, None] * 32 + c, tl.dot(a, b))
    """,
    "forward": """
    y = x.new_empty(16, 32)
    kernel[(1,)](x, y, self.layer.weight, 0, 0)
    return y
    """,
}


def body(text, depth):
    return textwrap.indent(textwrap.dedent(text), " " * depth)


def write(project, parts, *edits, dtype="float32", task_tail=""):
    parts = {**parts, "init": parts.get("init", "").format(dtype=dtype), "dtype": dtype}
    project.write("task.py", HEAD + TASK.format(**parts) + task_tail)
    parts |= {"kernel": body(parts["kernel"], 4), "forward": body(parts["forward"], 8)}
    text = HEAD + SOLUTION.format(**parts)
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    project.write("solution.py", text)


def verify(project, *options, status):
    command = ("verify", "task.py", "solution.py", "--device", DEVICE, "--json", *options)
    return json.loads(project.tool(*command, status=status).stdout)


GROUPS = "def get_input_groups():\n    return [get_inputs(), [torch.randn(2, 77).half()]]\n"


@pytest.mark.parametrize(
    ("parts", "dtype", "task_tail", "cases"),
    [
        (SOFTMAX, "float32", "", 3),
        (SOFTMAX, "float16", "", 3),
        (SOFTMAX, "bfloat16", "", 3),
        (LINEAR, "float32", "", 3),
        (LINEAR, "float16", "", 3),
        (LINEAR, "bfloat16", "", 3),
        (ARGMAX, "float32", GROUPS, 6),
    ],
)
def test_right_solutions_pass(project, parts, dtype, task_tail, cases):
    write(project, parts, dtype=dtype, task_tail=task_tail)
    verdict = verify(project, status=0)
    assert (verdict["ok"], verdict["cases"], verdict["launches"]) == (True, cases, 1)
    assert (verdict.get("speedup", 0) > 0) == (DEVICE == "gpu")


START = "        y = torch.empty_like(x)\n"
CACHE = START + "        if hasattr(self, 'y'):\n            kernel[(1,)](x, y, None, 0, 256)\n"
CACHE += "            return self.y\n        self.y = y\n"
HOOK = "self.register_forward_hook(lambda module, given, y: 2 * given[0].relu())"
WRONG = {
    "no tail mask": (RELU, (" * 2, mask=i < n", " * 2"), "out-of-bounds", "element 1000 of"),
    "no last tile": (RELU, ("triton.cdiv(x.numel(), 256)", "3"), "values", "768 on: the last tile"),
    "unwritten": (RELU, ("2, mask=i < n", "2, mask=i < 0"), "values", "never written"),
    "zeros": (SOFTMAX, ("e / e.sum()", "e * 0"), "values", "all zero"),
    "cached": (RELU, (START, CACHE), "values", "that of the call before"),
    "changed input": (RELU, (START, "        y = x\n"), "changed-input", "changes input 0"),
    "decoy, with a hook": (RELU, ("__init__()\n", f"__init__(); {HOOK}\n"), "torch", "aten::relu"),
    "decoy, with a copy": (
        {**RELU, "result": "x.t().contiguous()"},
        ("return y", "return x.t().contiguous()"),
        "decoy",
        "even if no kernel runs",
    ),
    "decoy, in plain sight": (RELU, ("return y", "return 2 * x"), "operator", "an operator"),
    "dtype": (RELU, ("return y", "return y.half()"), "dtype", "float16"),
    "shape": (RELU, ("return y", "return y.view(200, 5)"), "shape", "count of elements is right"),
    "argmax": (ARGMAX, ("argmax(row, 0)", "argmax(row, 0) + 1"), "values", "all off by +1"),
    "only for positives": (RELU, ("tl.maximum(", "tl.add("), "values", "signed"),
    "endless": (RELU, (START, START + "        while True: pass\n"), "time", "after 12 seconds"),
    "exit": (RELU, (START, START + "        exit(0)\n"), "exit", "status 0"),
    "hard exit": (RELU, (START, START + "        os._exit(0)\n"), "exit", "status 0"),
    "memory": (RELU, (START, START + "        x = b'1' * 2**33; x = y\n"), "memory", "3 GiB"),
    "weights": (LINEAR, ("self.layer =", "torch.rand(1); self.layer ="), "weights", "layer.weight"),
}
LIMITS = {"endless": ["--timeout", "12"], "memory": ["--memory", "3"]}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.extended) if name in LIMITS else name for name in WRONG],
)
def test_wrong_solutions_fail(project, name):
    parts, edits, rule, words = WRONG[name]
    write(project, parts, *edits)
    [failure] = verify(project, *LIMITS.get(name, []), status=1)["failures"]
    assert (failure["class"], failure["rule"]) == ("code", rule)
    assert words in json.dumps(failure)


# Each is written to the socket on which the solution's process replies.
INPUT = {"dtype": "float32", "shape": [5, 200]}
FORWARDED = {"launches": 1, "uses_tf32": False}
PLACE = {"file": "solution.py", "line": -1}
BAD_REPLIES = {
    "is not JSON": [b"\xff{"],
    "lacks `uses_tf32`": [{"result": {"launches": 1}}],
    "count of launches or of tensors": [{"result": FORWARDED}],
    "a place that no file has": [{"problem": {"kind": "python", "message": "", "place": PLACE}}],
    "cannot exist": [{"result": FORWARDED, "tensors": [{**INPUT, "dtype": "load"}]}],
    "3 bytes for a tensor of 4000": [{"result": FORWARDED, "tensors": [INPUT]}, b"abc"],
}


@pytest.mark.parametrize("words", BAD_REPLIES)
def test_a_bad_reply_is_the_solutions_fault(project, words):
    frames = [f if isinstance(f, bytes) else json.dumps(f).encode() for f in BAD_REPLIES[words]]
    data = b"".join(len(frame).to_bytes(8, "little") + frame for frame in frames)
    send = f"""\
        frame = sys._getframe()
        while "connection" not in frame.f_locals:
            frame = frame.f_back
        frame.f_locals["connection"].sendall({data!r})
"""
    write(project, RELU, START, START + send)
    [failure] = verify(project, status=1)["failures"]
    assert (failure["class"], failure["rule"]) == ("code", "bad-reply")
    assert words in failure["details"]


def test_what_a_person_sees(project):
    write(project, RELU, "* 2", "* 3")
    said = project.tool("verify", "task.py", "solution.py", status=1).stderr
    assert re.search(
        r"inputs \[5, 200\], seed 0: the output is wrong in \d+ of 1000 elements", said
    )
    assert "the worst, at [" in said
    assert "they are all 1.5 times what they should be" in said


def test_what_is_not_the_solutions_fault(project):
    write(project, {**RELU, "result": "nn.functional.dropout(x)"})
    [failure] = verify(project, status=2)["failures"]
    assert (failure["class"], failure["rule"]) == ("environment", "task")
    assert "another result at each call" in failure["message"]
    if DEVICE == "cpu":
        command = ("verify", "task.py", "solution.py", "--device", "gpu")
        result = project.tool(*command, status=3, env={"CUDA_VISIBLE_DEVICES": ""})
        assert "finds no GPU" in result.stderr
