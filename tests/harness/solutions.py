"""Solutions for `precast lint`. `#!` marks each line that must be found, and no other may be."""

import json
import textwrap

HEAD = """\
import functools, math, operator
import torch
import torch.nn as nn
import torch.nn.functional as F
import triton
import triton.language as tl

@triton.jit
def kernel(x, y, n, BLOCK: tl.constexpr = 64):
    tl.store(y + 1, tl.exp(tl.load(x)) * 2)

def launch(x, *rest):
    y = torch.empty_like(x)
    kernel[(triton.cdiv(x.numel(), 64),)](x, y, x.numel())
    return y
"""


def solution(body, top="", init="pass", parameters="x", decorator=""):
    return (
        f"{HEAD}{textwrap.dedent(top)}\nclass ModelNew(nn.Module):\n"
        f"    def __init__(self, size=4):\n        super().__init__()\n"
        f"{textwrap.indent(textwrap.dedent(init), ' ' * 8)}\n    {decorator}\n"
        f"    def forward(self, {parameters}):\n{textwrap.indent(textwrap.dedent(body), ' ' * 8)}\n"
    )


def lint_all(project, corpus):
    """Lints the files with a Python that sees no installed package."""
    python = project.write("python", f'#!/bin/sh\nexec {project.env["PRECAST_PYTHON"]} -S "$@"\n')
    python.chmod(0o755)
    for name, text in corpus.items():
        project.write(name, text)
    result = project.tool("lint", "--json", *corpus, status=1, env={"PRECAST_PYTHON": python})
    return {report["file"]: report for report in json.loads(result.stdout)}


def marked_lines(text):
    return {n for n, line in enumerate(text.splitlines(), 1) if line.endswith("#!")}
