"""`precast tune` on the fake driver, whose clock favours few warps and few waves of blocks."""

import json
import shutil
import signal
import subprocess
import time

import pytest

from harness import FAKES, ROOT, TOOL
from harness.project import SCALE, SCALE_TABLE, Project, X, Y, needs_nvcc

FILE = "precast-tuning.json"
AUTOTUNED = """
def prune(configs, arguments, **given):
    return [config for config in configs if config.num_warps != 16]

@triton.autotune(
    [triton.Config({"BLOCK": 128 * warps * warps}, num_warps=warps) for warps in (8, 4, 2, 1, 16)],
    key=["n"],
    prune_configs_by={"early_config_prune": prune},
)"""
KEYS = """
inputs = "cases.py:scale_inputs"
reference = "cases.py:scale"
examples = [{ n = 1000 }, { n = 4000000 }]
"""
TABLE = SCALE_TABLE.replace("constants = { BLOCK = 128 }", "") + KEYS


def declare(project, table=TABLE, kernels=AUTOTUNED + SCALE):
    shutil.copy(ROOT / "examples/starter/cases.py", project.folder)
    project.env["LD_LIBRARY_PATH"] = FAKES
    return project.declare(table, kernels)


def sites(project):
    return json.loads((project.folder / FILE).read_text())["results"]


def threads_at(project, cuda, *sizes):
    library = project.library()
    return [cuda.launch(library, "scale", X, Y, 2.0, n).threads for n in sizes]


@pytest.fixture(scope="module")
def first_bundle(tmp_path_factory, cache):
    project = declare(Project(tmp_path_factory.mktemp("tuning"), cache))
    project.tool("tune", "--prepare", "bundle", env={"LD_LIBRARY_PATH": ""})
    return project.folder


@pytest.fixture
def prepared(first_bundle, project):
    shutil.copytree(first_bundle, project.folder, dirs_exist_ok=True)
    return declare(project)


def measure(project, *options, status=0, **env):
    env["PRECAST_PYTHON"] = "/no/python"
    return project.tool("tune", "--measure", "bundle", *options, status=status, env=env)


shares_bundle = pytest.mark.xdist_group("tuning")


@shares_bundle
def test_results_become_a_dispatch_by_size(prepared, cuda):
    assert threads_at(prepared, cuda, 1000, 4000000) == [256, 256]
    measure(prepared)
    [site] = sites(prepared)
    assert (site["gpu"], len(site["candidates"])) == ("Fake H100", 5)
    assert site["candidates"][4]["us"] == [None, None]  # its autotuner prunes it
    assert threads_at(prepared, cuda, 1, 1000, 4000000, 2**30) == [32, 32, 256, 256]
    # Between the two, the fewest warps whose blocks fit in one wave.
    assert threads_at(prepared, cuda, 60000, 250000) == [64, 128]
    said = prepared.tool("explain", "scale", "n=900").stdout
    assert "runs tuned1" in said
    assert "measured at n=1000 on Fake H100, with a cold cache:\n    3.00 +- 0.00 us" in said


@shares_bundle
def test_faults_hangs_and_wrong_results_are_dropped(prepared, cuda):
    said = measure(prepared, "--timeout", "0.2", FAKE_FAULT=32, FAKE_HANG=256).stderr
    assert "num_warps=1 is dropped" in said
    assert "num_warps=8 is dropped: it was still running after 0.2 seconds" in said
    assert threads_at(prepared, cuda, 1000, 4000000) == [64, 128]
    said = measure(prepared, "--cache", "warm", FAKE_WRONG=256).stderr
    assert "num_warps=8 is dropped: its results differ" in said
    assert sites(prepared)[0]["cache"] == "warm"
    assert threads_at(prepared, cuda, 1000, 4000000) == [32, 128]


@shares_bundle
def test_an_interrupted_run_resumes(prepared):
    env = {"LD_LIBRARY_PATH": str(FAKES), "FAKE_FAULT": "256", "FAKE_HANG": "32"}
    command = [TOOL, "tune", "--measure", "bundle", "--timeout", "600"]
    with subprocess.Popen(command, cwd=prepared.folder, env=env) as process:
        while not (prepared.folder / "bundle/journal.jsonl").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
    assert not (prepared.folder / FILE).exists()
    measure(prepared)
    first = sites(prepared)[0]["candidates"][0]
    assert [time is None for time in first["us"]] == [True, False]


@shares_bundle
def test_stale_results_are_noticed(prepared):
    prepared.tool("vendor")
    measure(prepared)
    assert FILE in prepared.tool("check", status=1).stderr
    assert "stale" not in prepared.tool("build").stderr
    declare(prepared, kernels="# A comment changes no binary.\n" + AUTOTUNED + SCALE)
    assert "stale" not in prepared.tool("build").stderr
    declare(prepared, TABLE.replace("1000", "2000"))
    assert "is stale: n=2000 was not measured" in prepared.tool("build").stderr
    declare(prepared, kernels=AUTOTUNED.replace("2, 1, 16", "2") + SCALE)
    assert "num_warps=1 is no longer the binary that was measured" in prepared.tool("build").stderr


def test_a_tuned_variant_replaces_an_earlier_one_only_where_it_was_measured(project, cuda):
    variants = """
        [[kernel.scale.variant]]
        name = "odd"
        when = "n % 2 == 1"
        constants = { BLOCK = 64 }
        num_warps = 2

        [[kernel.scale.variant]]
        name = "even"
        search = [[{ BLOCK = 1024, num_warps = 8 }, { BLOCK = 1024, num_warps = 1 }]]
    """
    declare(project, TABLE + variants.replace("        ", ""), SCALE)
    assert threads_at(project, cuda, 1000, 1001) == [256, 64]
    project.tool("tune")
    assert threads_at(project, cuda, 1000, 1001) == [32, 64]


def test_each_launch_of_a_function_is_tuned(project, cuda):
    function = """
def twice(x):
    import torch
    small, y = x.new_empty(1000), torch.empty_like(x)
    scale[lambda meta: (triton.cdiv(1000, meta["BLOCK"]),)](x, small, 2.0, 1000)
    scale[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, y, 2.0, len(x))
    return y
"""
    table = """
        [function.twice]
        python = "kernels.py:twice"
        signature = "x: fp32[n]"
        returns = "y: fp32[n]"
        dims = { n = "1000..8000000" }
        examples = [{ n = 1024 }, { n = 4000000 }]
    """
    declare(project, table, AUTOTUNED + SCALE + function).tool("tune")
    assert [site["launch"] for site in sites(project)] == ["scale", "scale#2"]
    assert "stale" not in project.tool("build").stderr
    library = project.library()
    for n, threads in ((1024, [32, 32]), (4000000, [32, 256])):
        cuda.events()
        library.run("twice", X << 8, Y << 8, n, None, 0, stream=cuda.stream())
        assert [launch.threads for launch in cuda.events("launch")] == threads


def test_an_example_gives_only_the_readings_of_a_host_array_that_matter(project):
    function = """
def longest(x, lengths):
    n = int(lengths.max())
    scale[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, x, 2.0, n)
"""
    table = """
        [function.longest]
        python = "kernels.py:longest"
        signature = "x: mut fp32[4096], lengths: host i32[B]"
        dims = { B = "1..64", lengths_max = "1..4096" }
        examples = [{ B = 3, lengths_max = 3000 }]
    """
    declare(project, table, AUTOTUNED + SCALE + function).tool("tune", "--prepare", "bundle")
    [case] = json.loads((project.folder / "bundle/plan.json").read_text())["plan"]["cases"]
    [launch] = case["launches"]
    grids = [each["steps"][0]["grid"][0] for each in launch["candidates"]]
    assert grids == [1, 2, 6, 24]


def test_a_kernel_that_only_serves_an_operator_needs_no_examples(project):
    served = """
        [operator.scale]
        op = "ours::scale"
        kernel = "plain"
        signature = "x: fp32[n], y: mut fp32[n], alpha: fp32"
    """
    plain = SCALE_TABLE.replace("kernel.scale", "kernel.plain").replace(":scale", ":plain")
    kernels = AUTOTUNED + SCALE + SCALE.replace("scale", "plain")
    declare(project, TABLE + plain + served, kernels).tool("tune", "scale")
    assert [site["entry"] for site in sites(project)] == ["scale"]


def test_a_file_of_the_first_version_is_still_read(project, cuda):
    declare(project)
    shutil.copy(ROOT / "tests/released/tuning-v1.json", project.folder / FILE)
    assert threads_at(project, cuda, 1000, 4000000) == [32, 256]


def test_a_released_choice_of_templates_is_still_used(project):
    table = """
        [function.f]
        python = "kernels.py:f"
        fuse = true
        signature = "x: bf16[n, 1024]"
        returns = "z: bf16[1024]"
        dims = { n = "2048..4096" }
        examples = [{ n = 4096 }]
    """
    project.declare(table, "def f(x):\n    return (x + x).sum(0)")
    released = (ROOT / "tests/released/tuning-v1-templates.json").read_text()
    grids = []
    for text in (released, released.replace("[18.00]", "[1.00]")):  # that is `sum.long_row`
        project.write(FILE, text)
        grids.append(project.variants()[0]["steps"][0]["grid"])
    assert grids[0] != grids[1]
    assert grids[1][0] == "1024 * cdiv(n, 128)"  # a block for each chunk of each column


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [('{"version":2}', 3, "has version 2"), ('{"version":1,"results":[{', 1, "is damaged")],
)
def test_a_file_that_cannot_be_read_is_left_alone(project, text, status, words):
    declare(project).write(FILE, text)
    for command in ("build", "tune"):
        assert words in project.tool(command, status=status).stderr
    assert (project.folder / FILE).read_text() == text


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("examples = ", "# ", "no kernel or function has `examples`"),
        ("n = 1000", "alpha = 1.0", "this example gives no `n`"),
        ("inputs = ", "# ", "needs `inputs`"),
    ],
)
def test_tuning_names_what_is_missing(project, old, new, words):
    assert words in declare(project, TABLE.replace(old, new)).tool("tune", status=2).stderr


@pytest.mark.extended
@needs_nvcc
def test_tilelangs_configurations_are_candidates(project, cuda):
    table = """
        [kernel.eager]
        tilelang = "tiles.py:eager"
        constants = { dtype = { dtype = "fp16" }, width = 64 }
        inputs = "cases.py:inputs"
        examples = [{ rows = 8 }]
    """
    declare(project, table, "")
    source = (ROOT / "tests/kernels/languages/kernels.py").read_text()
    project.write("tiles.py", source.replace('32}, {"threads": 64', '64}, {"threads": 32'))
    project.write("cases.py", "def inputs(rows): return dict.fromkeys('xy', [[0.0] * 64] * rows)")
    project.tool("tune")
    assert [c["setting"]["config"]["threads"] for c in sites(project)[0]["candidates"]] == [64, 32]
    assert cuda.launch(project.library(), "eager", X, Y, 8).threads == 32
