"""Which code runs on which device, and what user code sees of the device."""

import pytest

from harness import ROOT
from harness.drivers import unpack
from harness.project import SCALE, SCALE_TABLE, X, Y

EVERY_TARGET = ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_120a", "sm_121a"]


def code_by_device(cuda, ops):
    codes = {}
    for device in cuda.DEVICES:
        cuda.events()
        status = ops.scale(cuda.stream(device), X, Y, 2.5, 10)
        assert ops.load(cuda.stream(device)) == status
        codes[device] = cuda.events("launch")[0].code if status == 0 else status
    return codes


@pytest.mark.triton
def test_each_device_gets_the_most_specific_code_that_runs_on_it(project, cuda):
    expected = {75: 1001, 80: "sm_80", 86: "sm_86", 87: 1001, 89: "sm_89", 90: "sm_90a"}
    expected |= {100: "sm_100a", 103: 1001, 120: "sm_120a", 121: "sm_121a", 130: 1001}
    assert code_by_device(cuda, project.declare(targets=EVERY_TARGET).library()) == expected

    codes = code_by_device(cuda, project.library("--target", "sm_86,sm_120a"))
    assert [codes[device] for device in (80, 89, 90, 121)] == [1001, "sm_86", 1001, 1001]


@pytest.mark.triton
def test_ptx_serves_the_chips_that_no_cubin_does(project, cuda):
    codes = code_by_device(cuda, project.declare(targets=["compute_80", "sm_90a"]).library())
    assert (codes.pop(90), codes.pop(75)) == ("sm_90a", 1001)
    assert set(codes.values()) == {"compute_80"}


@pytest.mark.triton
def test_amd_through_its_own_driver(project, hip):
    tables = SCALE_TABLE + "waves_per_eu = 2\n"
    tables += SCALE_TABLE.replace("kernel.scale", "kernel.together").replace(
        "cdiv(n, BLOCK)", "sm_count"
    )
    tables += "launch_cooperative_grid = true\n"
    ops = project.declare(tables, targets=["gfx942", "gfx950"]).library()

    for device in ("gfx942", "gfx950", "second gfx942"):
        launch = hip.launch(ops, "scale", X, Y + 4, 0.375, 300, device=device)
        assert (launch.code, launch.device) == (device[-6:], hip.DEVICES.index(device))
        assert (launch.grid, launch.threads) == ([3, 1, 1], 256)
        assert unpack(launch, "QQfi") == [X, Y + 4, 0.375, 300]
    assert ops.scale(None, X, Y, 1, 1) == 0
    assert hip.events("launch")[0].device == 0  # so the calls above put the device back

    together = hip.launch(ops, "together", X, Y, 1, 1)
    assert (together.grid[0], together.attributes) == (304, {"cooperative": 1})
    assert ops.scale(hip.stream("gfx90a"), X, Y, 1, 1) == 1001
    assert "device 2 is gfx90a, and there is code for gfx950 gfx942" in ops.error
    assert ops.scale(hip.stream(), X, Y, 1, 2**31 - 1) == 1003  # 2**32 threads
    hip.fail_next("hipModuleLaunchKernel", 719)
    assert ops.scale(hip.stream(), X, Y, 1, 1) == 719
    assert "hipErrorLaunchFailure" in ops.error


@pytest.mark.triton
def test_each_target_imports_afresh_under_its_own_device(project):
    kernels = """
import sys
assert "torch" not in sys.modules
driver = triton.runtime.driver.active
SEEN = (driver.get_current_target().arch, driver.utils.get_device_properties(0)["max_shared_mem"])
@triton.heuristics({"BLOCK": lambda a: {(80, 166912): 32, (120, 101376): 64}[SEEN]})"""
    tables = SCALE_TABLE.replace("constants = { BLOCK = 128 }", "")
    project.declare(tables, kernels + SCALE, ["sm_80", "sm_120a"])
    settings = {variant["target"]: variant["settings"] for variant in project.variants("-j1")}
    assert settings == {"sm_80": "BLOCK=32", "sm_120a": "BLOCK=64"}


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (["sm_89", "sm_100a"], ["B200 10 0 None", "L40S 8 9 None"]),
        (["gfx942"], ["MI300X 9 4 7.0.0"]),
    ],
)
def test_pytorch_answers_for_the_target_too(project, targets, expected):
    kernels = """
import torch
assert torch.cuda.is_available() and torch.cuda.get_device_properties(0).multi_processor_count > 0
card = torch.cuda.get_device_name().split()[-1]
SEEN = [card, *torch.cuda.get_device_capability(), torch.version.hip]
def describe(a):
    assert isinstance(a["x"], torch.Tensor) and a["x"].dtype == torch.bfloat16
    return " ".join(map(str, SEEN))
@triton.heuristics({"CARD": describe})
@triton.jit
def k(x, CARD: tl.constexpr):
    pass
"""
    tables = '[kernel.k]\ntriton = "kernels.py:k"\nsignature = "x: *bf16:any"\ngrid = 1\n'
    variants = project.declare(tables, kernels, targets).variants("-j1")
    assert [variant["settings"] for variant in variants] == [f"CARD='{e}'" for e in expected]


def test_ligers_kernels_build_unedited(project, cuda):
    manifest = (ROOT / "examples/llm/precast.toml").read_text().partition("[kernel.matmul]")[0]
    project.write("precast.toml", manifest)
    llm = project.library("--target", "sm_90a", "-j1")
    launch = cuda.launch(llm, "rms_norm", X, X + 16, Y, Y + 16, 4096, 0.5, 7)
    assert unpack(launch, "QiQiQQiff") == [Y, 4096, X, 4096, X + 16, Y + 16, 4096, 0.5, 0]
    assert (launch.grid[0], launch.threads) == (7, 256)
    assert cuda.launch(llm, "swiglu", X, X, Y, 3, 11008).threads == 512


@pytest.mark.extended
def test_flas_decorators_choose_by_the_target(project):
    """On Blackwell, FLA keeps only the configurations of this kernel that do not race there."""
    manifest = (ROOT / "examples/gated_delta_rule/precast.toml").read_text()
    header, *tables = (
        manifest.replace("[16, 32]", "[16]").replace("fp32?", "fp32").split("[kernel.")
    )
    project.write("precast.toml", f"{header}[kernel.{tables[3]}")
    variants = project.variants("--target", "sm_100a", "-j1")
    assert [variant["name"] for variant in variants] == ["default[H=16]", "default[H=16]/general"]
    for setting in ("USE_INITIAL_STATE=True", "USE_GK=False", "IS_VARLEN=True", "num_warps=2"):
        assert setting in variants[0]["settings"]
