"""Checks the compiler against PyTorch's own database of operators and their sample inputs.

Run as a module, it prints one line of JSON for each operator and type. See `check_in_processes`.
"""

import json
import os
import random
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

from harness import ROOT

TYPES = ("float32", "bfloat16", "int64", "bool")
# The classes of operator that a library of fixed-size GPU kernels does not cover.
LEFT_OUT = {
    "factorisations and solvers": r"""linalg\.(?!cross|diagonal|multi_dot|vander|vecdot|vector_norm).*
        |cholesky.*|lu.*|qr|geqrf|ormqr|.*svd.*|pca_lowrank|pinverse|logdet|triangular_solve
        |matrix_exp|norm\.nuc""",
    "FFT": r"fft\..*|i?stft",
    "sparse": r"sparse\..*|to_sparse",
    "complex": r"complex|polar|view_as_complex|view_as_real|cfloat|cdouble|chalf|imag",
    "sizes that depend on data": r"""nonzero|argwhere|unique.*|masked_select|bincount|combinations
        |repeat_interleave|item|equal|allclose""",
}


def name_of(operator):
    return ".".join(filter(None, (operator.name, operator.variant_test_name)))


def class_left_out(name):
    matches = (kind for kind, names in LEFT_OUT.items() if re.fullmatch(names, name, re.VERBOSE))
    return next(matches, None)


def _serve(settings):
    from torch.testing._internal.common_methods_invocations import op_db

    from harness.operator_samples import check_operator

    operators = sorted(op_db, key=name_of)
    operators = [each for each in operators if re.fullmatch(settings["names"], name_of(each))]
    if settings["sample"]:
        operators = random.Random(settings["seed"]).sample(operators, settings["sample"])
    work = [(operator, dtype) for operator in operators for dtype in settings["types"]]
    for operator, dtype in work[settings["shard"] :: settings["shards"]][settings["done"] :]:
        row = {"name": name_of(operator), "type": dtype}
        print(json.dumps(row), flush=True)
        if kind := class_left_out(row["name"]):
            row |= {"outcome": "left out", "why": kind}
        else:
            row |= check_operator(operator, dtype, settings["most_samples"], settings["seed"])
        print(json.dumps(row), flush=True)


def _check_shard(settings):
    """A crash fails one operator, and a new process goes on with the next."""
    rows = []
    path = os.pathsep.join(filter(None, (str(ROOT / "tests"), os.environ.get("PYTHONPATH"))))
    while True:
        command = [sys.executable, "-m", __spec__.name, json.dumps(settings | {"done": len(rows)})]
        environment = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        lines = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"name"')]
        rows += [line for line in lines if "outcome" in line]
        if done.returncode == 0:
            return rows
        assert lines, done.stderr
        rows.append(lines[-1] | {"outcome": "failed", "why": f"a crash: {done.stderr[-300:]}"})


def check_in_processes(jobs, names=".*", types=TYPES, sample=0, most_samples=0, seed=0):
    """Returns a row for each operator and type. Its outcome is one of these:

    passed, refused (by name), failed (with another error), wrong, left out, or unsupported by PyTorch.
    """
    settings = {"names": names, "types": types, "sample": sample, "most_samples": most_samples}
    shards = [settings | {"seed": seed, "shard": index, "shards": jobs} for index in range(jobs)]
    with ThreadPoolExecutor(jobs) as pool:
        rows = [row for shard in pool.map(_check_shard, shards) for row in shard]
    return sorted(rows, key=lambda row: (row["name"], row["type"]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    _serve(json.loads(sys.argv[1]))
