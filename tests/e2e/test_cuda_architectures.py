"""Which vendored targets CMAKE_CUDA_ARCHITECTURES selects."""

import pytest

from harness import BUILD
from harness.project import run

CUBINS = "sm_121a sm_120a sm_103a sm_100a sm_90a sm_89 sm_86 sm_80"
ALL = CUBINS + " compute_80"


def choose(folder, architectures, vendored, status=0):
    script = folder / "choose.cmake"
    script.write_text(f"""
        cmake_policy(VERSION 3.20)
        include("{BUILD}/share/precast/vendored/precast-targets.cmake")
        _precast_choose_targets(chosen ops "{vendored.replace(" ", ";")}")
        message("${{chosen}}")
    """)
    option = f"-DCMAKE_CUDA_ARCHITECTURES={architectures}"
    return run("cmake", option, "-P", script, status=status).stderr.strip()


@pytest.mark.parametrize(
    ("architectures", "vendored", "chosen"),
    [
        # These have PTX, so the project runs on every later chip.
        ("80", ALL, ALL),
        ("80-virtual", ALL, ALL),
        ("80", "sm_90a sm_80", "sm_90a sm_80"),
        ("89", "sm_90a sm_86 sm_80", "sm_90a sm_86"),
        ("100", ALL, "sm_121a sm_120a sm_103a sm_100a compute_80"),
        ("75-virtual", "sm_90a sm_80", "sm_90a sm_80"),
        # A cubin and a family reach the later chips of one major version.
        ("80-real", ALL, "sm_89 sm_86 sm_80"),
        ("86-real", "sm_90a sm_80 compute_80", "sm_80"),
        ("100-real", ALL, "sm_103a sm_100a"),
        ("100f", ALL, "sm_103a sm_100a"),
        ("100f-virtual", "sm_120a sm_103a", "sm_103a"),
        ("103f", ALL, "sm_103a"),
        ("120f", ALL, "sm_121a sm_120a"),
        ("120f-real", "sm_120a compute_80", "sm_120a compute_80"),
        ("90a", ALL, "sm_90a"),
        ("100a-virtual", ALL, "sm_100a"),
        ("90a-real;120f", ALL, "sm_121a sm_120a sm_90a"),
        # Tegra runs no desktop cubin.
        ("87-real", ALL, "compute_80"),
        ("110f", ALL, "compute_80"),
        *((word, ALL, ALL) for word in ("native", "all-major", "OFF", "0")),
    ],
)
def test_every_chip_that_runs_the_project_gets_its_target(
    tmp_path, architectures, vendored, chosen
):
    assert sorted(choose(tmp_path, architectures, vendored).split(";")) == sorted(chosen.split())


@pytest.mark.parametrize("architecture", ["87", "87-real", "75", "110f", "130-virtual"])
def test_an_architecture_with_no_target_is_an_error(tmp_path, architecture):
    said = " ".join(choose(tmp_path, f"90;{architecture}", CUBINS, status=1).split())
    assert f"has {architecture}, which is not vendored" in said
