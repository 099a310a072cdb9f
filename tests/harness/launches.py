"""Compares a library's launches with those that Python makes for the same call."""

import contextlib
import ctypes
import json
import random
import re
import struct
import sys
from types import SimpleNamespace

import torch
import triton.language as tl
from triton.runtime.jit import JITFunction

from harness import ROOT
from harness.functions import Function
from harness.project import run

_FORMATS = {"i1": "?", "i32": "i", "i64": "q", "fp32": "f", "fp64": "d"}
# Each tensor gets an address of its own, in a range that the fake driver never reads.
_SPACING = 1 << 33


@contextlib.contextmanager
def _logged_launches(log):
    def record(kernel, *positional, grid, warmup, **given):
        named = {name: value for name, value in given.items() if name in kernel.arg_names}
        bound = kernel.signature.bind(*positional, **named)
        bound.apply_defaults()
        sizes = [*(grid(bound.arguments) if callable(grid) else grid), 1, 1][:3]
        options = {name: value for name, value in given.items() if name.startswith("num_")}
        if 0 not in sizes:
            log.append(
                SimpleNamespace(kernel=kernel, grid=sizes, values=bound.arguments, options=options)
            )

    original, JITFunction.run = JITFunction.run, record
    try:
        yield
    finally:
        JITFunction.run = original


def _record_library(library, entry, calls):
    """Makes the calls in another process, because this one may have loaded the real driver."""
    command = [sys.executable, "-m", "harness.replay", library.folder, library.name, entry]
    result = run(*command, stdin=json.dumps(calls), cwd=ROOT / "tests", env={"PRECAST_LOG": 2})
    return zip(
        re.findall(r"variant (\S+) for", result.stderr), json.loads(result.stdout), strict=True
    )


def _check_launch(theirs, step, event, addresses):
    assert (event["function"], event["grid"]) == (theirs.kernel.__name__, theirs.grid)
    settings = f", {step['settings']}, "
    for name, value in theirs.options.items():
        assert f", {name}={value}, " in settings
    passed = dict(
        zip(
            (a["name"] for a in step["arguments"]),
            zip(step["arguments"], event["arguments"], strict=True),
            strict=True,
        )
    )
    for parameter in theirs.kernel.params:
        name, value = parameter.name, theirs.values[parameter.name]
        value = value.value if isinstance(value, tl.constexpr) else value
        if parameter.is_constexpr or value is None:
            assert f", {name}={value!r}, " in settings, (name, value, settings)
        elif isinstance(value, torch.Tensor):
            base = value.untyped_storage().data_ptr()
            if base in addresses and value.numel() > 0:
                (ours,) = struct.unpack("<Q", bytes.fromhex(passed[name][1]))
                assert ours == addresses[base] + value.data_ptr() - base, name
        elif isinstance(value, int | float) and name not in passed:
            assert value == 1, name
        elif isinstance(value, int | float):
            type_name = passed[name][0]["type"]
            by_value = "fp32" if isinstance(value, float) else "i32" if value < 2**31 else "i64"
            assert type_name == (parameter.annotation_type or by_value), name
            assert passed[name][1] == struct.pack("<" + _FORMATS[type_name], value).hex(), name


def check_launches(case, library, report, device, count):
    """Returns the names of the variants that the calls took."""
    function, rng = Function(library, case.name), random.Random(str(case))
    calls, expectations = [], []
    for _ in range(count):
        arguments = function.arguments(case.draw(rng), device)
        tensors = [value for value in arguments.values() if isinstance(value, torch.Tensor)]
        fake = {id(tensor): _SPACING * (index + 1) for index, tensor in enumerate(tensors)}
        values = [arguments[name] for name in function.parameters]
        values = [ctypes.c_float(v).value if isinstance(v, float) else v for v in values]
        size = function.workspace_bytes(arguments)
        calls.append([*(fake.get(id(value), value) for value in values), _SPACING // 2, size])
        log = []
        with torch.no_grad(), _logged_launches(log):
            case.python(**function.inputs(arguments))
        expectations.append(
            (log, {t.untyped_storage().data_ptr(): fake[id(t)] for t in tensors}, tensors)
        )

    (entry,) = (e for e in report["entry_points"] if e["symbol"] == f"{library.name}_{case.name}")
    variants = {v["name"]: v for v in entry["variants"] if v["target"] == "sm_90a"}
    taken = set()
    for (name, events), (log, addresses, _) in zip(
        _record_library(library, case.name, calls), expectations, strict=True
    ):
        steps = iter(step for step in variants[name]["steps"] if step["kind"] == "launch")
        events = [event for event in events if event["function"] != "precast_strided_copy"]
        for theirs, event in zip(log, events, strict=True):
            step = next(step for step in steps if step["sha256"] == event["sha256"])
            _check_launch(theirs, step, event, addresses)
        taken.add(name)
    return taken
