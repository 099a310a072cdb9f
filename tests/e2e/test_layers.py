"""scripts/check_layers.py, on the real tree and with one line planted in a copy of it."""

import shutil
import sys

import pytest

from harness import ROOT
from harness.project import run

CHECK = (sys.executable, ROOT / "scripts/check_layers.py")


def test_the_tree_keeps_its_layers():
    assert run(*CHECK, ROOT).stderr == ""


@pytest.mark.parametrize(
    ("file", "line", "objection"),
    [
        ("src/expr/expr.cpp", '#include "emit/c/code.hpp"', "expr may not use emit/c"),
        ("src/emit/c/code.cpp", '#include "emit/bindings/x.hpp"', "emit/c may not use emit/bind"),
        ("src/export/export.hpp", '#include "messages/triton.hpp"', "not use languages/triton"),
        ("src/languages/cuda/jobs.cpp", '#include "languages/triton/x.hpp"', "cuda may not use"),
        ("src/new/file.cpp", '#include "base/error.hpp"', "new/file is in no layer"),
        ("python/precast/base/dtypes.py", "from precast import capture", "base may not use capt"),
        ("python/precast/capture/job.py", "import precast.languages.triton", "capture may not"),
        ("python/precast/capture/job.py", "from ..check import job", "capture may not use check"),
        ("python/precast/lint/job.py", 'LATE = "precast.worker.jobs:run"', "lint may not use work"),
    ],
)
def test_a_planted_line_is_named(tmp_path, file, line, objection):
    for folder in ("src/languages", "python/precast/languages"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(f"\n{line}\n")
    (report,) = run(*CHECK, tmp_path, status=1).stderr.splitlines()
    assert report.startswith(f"{tmp_path / file}:2: ")
    assert objection in report
