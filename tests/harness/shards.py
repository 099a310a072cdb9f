"""Runs checks of the compiler in other processes, because they change PyTorch for good."""

import importlib
import json
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

from harness import ROOT

_MARK = "row: "


def _check_shard(module, settings, shard, jobs):
    """A crash fails one check, and a new process goes on with the next."""
    rows = []
    folders = (str(ROOT / "tests"), str(ROOT / "python"), os.environ.get("PYTHONPATH"))
    path = os.pathsep.join(filter(None, folders))
    environment = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
    while True:
        work = json.dumps([module, settings, shard + jobs * len(rows), jobs])
        command = [sys.executable, "-m", __spec__.name, work]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        lines = [line for line in done.stdout.splitlines() if line.startswith(_MARK)]
        printed = [json.loads(line.removeprefix(_MARK)) for line in lines]
        rows += [row for row in printed if "outcome" in row]
        if done.returncode == 0:
            return rows
        assert printed and "outcome" not in printed[-1], done.stderr
        rows.append(printed[-1] | {"outcome": "failed", "why": f"a crash: {done.stderr[-300:]}"})


def check_in_processes(module, jobs, **settings):
    """Returns a row for each check, with its `outcome` and perhaps a `why`.

    The module's `checks(**settings)` lists them, each as the start of its row and a function that
    returns the rest.
    """
    with ThreadPoolExecutor(jobs) as pool:
        shards = pool.map(lambda shard: _check_shard(module, settings, shard, jobs), range(jobs))
        return [row for rows in shards for row in rows]


def _serve(module, settings, first, step):
    warnings.simplefilter("ignore")
    for row, check in importlib.import_module(module).checks(**settings)[first::step]:
        print(_MARK + json.dumps(row), flush=True)
        print(_MARK + json.dumps(row | check()), flush=True)


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
