"""`precast record` from end to end. tests/unit/record_test.cpp has its rules in detail."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest
import tomllib

from harness import DEVICE, ROOT, TOOL
from harness.project import PYTHON, Project

SOURCES = ROOT / "tests/kernels/recorded"
SEGMENTS = ("--function", "kernels.py:_segments")


def record(project, *options, script=("script.py",), status=0):
    command = ("record", "--json", "--device", DEVICE, *options, "--", PYTHON, "-B", *script)
    return json.loads(project.tool(*command, status=status).stdout)


def manifest_of(project):
    return tomllib.loads((project.folder / "precast.toml").read_text())


def messages_of(report):
    return "\n".join(f"{each['message']}; {each['hint']}" for each in report["diagnostics"])


@pytest.fixture(scope="module")
def first_recording(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("recorded"), cache)
    shutil.copytree(SOURCES, project.folder, dirs_exist_ok=True)
    return project, record(project, "-f", "kernels:scale", *SEGMENTS, "-f", "kernels.py:halves")


@pytest.fixture
def recorded(first_recording, project):
    shutil.copytree(first_recording[0].folder, project.folder, dirs_exist_ok=True)
    return project


def test_the_manifest_describes_the_calls(first_recording):
    project, report = first_recording
    manifest = manifest_of(project)
    assert manifest["python"] == {"path": ["."]}
    scale, segments, halves = manifest["function"].values()

    assert scale["signature"] == (
        "x: fp32[x_dim0, x_dim1] strides(x_stride0, 1), bias: fp32[x_dim1]?, alpha: fp32"
    )
    assert scale["returns"] == "out0: fp32[x_dim0, x_dim1], _, _"
    assert scale["dims"] == {"x_dim0": "1..65536", "x_dim1": "17..32", "x_stride0": "1..65536"}
    assert scale["constants"] == {"mode": "fast"}
    assert {"alpha": 2.0, "x_dim0": 5, "x_dim1": 24, "x_stride0": 64} in scale["examples"]
    assert {"fuse", "saved_inputs"}.isdisjoint(scale)

    assert segments["signature"] == (
        "x: fp32[x_dim0, x_dim1], starts: i32[out_dim0 + 1], out: mut fp32[out_dim0, x_dim1]"
    )
    assert (segments["returns"], segments["dims"]["x_dim1"]) == ("out", [4, 16])
    assert "needs a variant for each value of `x_dim1`" in str(report["functions"][1]["guesses"])

    assert halves["fuse"]
    assert halves["returns"] == "out: fp32[min((x_dim0 + 1) // 2, x_dim0)]"
    assert [each["builds"] for each in report["functions"]] == [True] * 3


def test_it_passes_its_test_with_no_edit_and_damaged_inputs_do_not(recorded):
    # A copy of one table, with damaged inputs, shares the run.
    folder = shutil.copytree(recorded.folder / "recorded/segments", recorded.folder / "damaged")
    for file in folder.glob("[0-9a-f]" * 64):
        file.write_bytes(file.read_bytes()[::-1])
    text = (recorded.folder / "precast.toml").read_text()
    table = text[text.index("[function.segments]") : text.index("[function.halves]")]
    table = table.replace("recorded/segments", "damaged").replace(".segments]", ".damaged]")
    recorded.write("precast.toml", f"{text}\n{table}")

    output = recorded.tool("test", "--device", DEVICE, "--quick", "--json", status=2).stdout
    report = json.loads(output)
    outcomes = {
        entry["symbol"]: {case["ok"] and not case["skipped"] for case in entry["cases"]}
        for entry in report["entry_points"]
    }
    assert outcomes == {
        "ops_scale": {True},
        "ops_segments": {True},
        "ops_halves": {True},
        "ops_damaged": {False},
    }
    assert "cannot be used: its content has changed" in messages_of(report)


def test_a_second_recording_widens_the_table_and_keeps_the_users_edits(recorded):
    text = (recorded.folder / "precast.toml").read_text()
    text = text.replace('returns = "out"\n', 'returns = "_"  # not needed\ntolerance = 0.5\n')
    text = "# My kernels.\n" + text.replace('out_dim0 = "1..65536"', 'out_dim0 = "1..3"')
    text = text.replace("    { x_dim0 = 9, x_dim1 = 4, out_dim0 = 4 },\n", "")
    recorded.write("precast.toml", text)

    # This run of the script makes one more call, and then fails.
    report = record(recorded, *SEGMENTS, script=("script.py", "more"), status=1)
    assert "ended with status 3" in messages_of(report)
    assert "`segments` does not accept 1 of its 4 recorded calls" in messages_of(report)
    last = "    { x_dim0 = 11, x_dim1 = 16, out_dim0 = 3 },\n"
    assert (recorded.folder / "precast.toml").read_text() == (
        text.replace("[4, 16]", "[4, 8, 16]").replace(
            last, last + "    { x_dim0 = 4, x_dim1 = 8, out_dim0 = 2 },\n"
        )
    )


def test_a_table_of_the_users_only_gets_examples_and_inputs(project):
    shutil.copytree(SOURCES, project.folder, dirs_exist_ok=True)
    text = """[library]
name = "mine"
targets = ["sm_80"]

[function.sums]
python = "./kernels.py:_segments"
signature = "x: fp32[T, W], starts: i32[N + 1], out: mut fp32[N, W]"
returns = "_"
dims = { W = [4, 8] }
"""
    project.write("precast.toml", text)
    report = record(project, *SEGMENTS)
    assert (project.folder / "precast.toml").read_text() == text + (
        'saved_inputs = "recorded/sums/calls.json"\n'
        "examples = [{ T = 7, W = 4, N = 2 }, { T = 9, W = 4, N = 4 }]\n"
    )
    assert "such as the one with N=3, T=11, W=16" in messages_of(report)


@pytest.mark.extended
def test_an_interrupted_script_keeps_its_calls(project):
    shutil.copytree(SOURCES, project.folder, dirs_exist_ok=True)
    ready = project.folder / "ready"
    command = [TOOL, "record", "--device", DEVICE, "-f", "server.py:Filler", "--"]
    with subprocess.Popen(
        [*command, PYTHON, "-B", "server.py", ready],
        cwd=project.folder,
        env=os.environ | {name: str(value) for name, value in project.env.items()},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not ready.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    # The float reaches a constexpr, so each value has a table.
    tables = manifest_of(project)["function"]
    assert {name: table["constants"] for name, table in tables.items()} == {
        "Filler": {"value": 0.5},
        "Filler_2": {"value": 2.0},
    }
    assert tables["Filler"]["init"] == {"width": 8}
    assert tables["Filler"]["weights"] == "table: mut fp32[8]"


def test_functions_that_are_not_seen_are_named_and_nothing_is_written(project):
    project.write("plain.py", "LIMIT = 3\ndef scale(): pass\n")
    project.write("site/sitecustomize.py", "import builtins\nbuiltins.MINE = 1\n")
    project.write("script.py", "import plain, sys\nassert MINE and sys.argv[1] == '-ns'\n")
    project.env["PYTHONPATH"] = project.folder / "site"
    names = ("-f", "plain:scales", "-f", "plain.py:LIMIT", "-f", "other:f")
    errors = messages_of(record(project, *names, script=("script.py", "-ns"), status=2))
    assert "`plain` has no `scales`; did you mean `scale`?" in errors
    assert "`LIMIT` is not a Python function" in errors
    assert "the script never imported other:f" in errors
    assert "ended with status" not in errors
    assert not (project.folder / "precast.toml").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("precast.toml", "[library]", "[library", "expected ']'"),
        ("precast.toml", "i32[out_dim0 + 1]", "int33[2]", "int33"),
        ("precast.toml", 'signature = "x: fp32[x_dim0, x_dim1], s', 'tolerance = "', "a number"),
        ("recorded/segments/calls.json", '"version":1', '"version":2', "has version 2"),
        ("recorded/segments/calls.json", '"calls":[', '"calls":', "is damaged"),
    ],
)
def test_a_wrong_project_is_reported_before_the_script_runs(recorded, name, old, new, message):
    text = (recorded.folder / name).read_text().replace(old, new)
    recorded.write(name, text)
    report = record(recorded, *SEGMENTS, script=("-c", "open('ran', 'w')"), status=2)
    assert message in messages_of(report)
    assert (recorded.folder / name).read_text() == text
    assert not (recorded.folder / "ran").exists()
