"""The runtime suite, `precast compile` and `precast link`, on the real driver."""

import re
import sys

import triton
from triton.backends.nvidia.driver import libcuda_dirs

from harness import PREBUILT, ROOT
from harness.project import run


def test_the_runtime_suite():
    suite = PREBUILT / "bin/runtime_suite"
    listing = run(suite, "--gtest_list_tests", "--gtest_filter=-Fake.*").stdout
    groups = re.findall(r"^(\w+\.)\n((?:  \w+\n)+)", listing, re.MULTILINE)
    names = [group + name for group, members in groups for name in members.split()]
    assert len(names) > 20
    failures = []
    for name in names:
        try:
            assert "[  PASSED  ] 1 test" in run(suite, f"--gtest_filter={name}").stdout
        except AssertionError as failure:
            failures.append(str(failure))
    assert not failures, "\n".join(failures)


def test_a_caller_of_tritons_tools_builds_with_both_and_is_right_with_ours(tmp_path):
    """Triton's own launcher passes an fp32 scalar as a double, so only its names are compared."""
    results = {}
    for name, prefix in (
        ("triton", [sys.executable, "-m"]),
        ("precast", [PREBUILT / "bin/precast"]),
    ):
        folder = tmp_path / name
        folder.mkdir()
        compile_, link = (
            f"triton.tools.{t}" if name == "triton" else t for t in ("compile", "link")
        )
        target = ["--target", "cuda:90:32"] if name == "precast" else []
        for signature in ("*fp32:16, *fp32:16, fp32, i32, 128", "*fp32, *fp32, fp32, i32, 256"):
            block = signature.rpartition(" ")[2]
            flags = ["-n", "scale", "-s", signature, "-g", f"(n + {block} - 1) / {block}, 1, 1"]
            kernels = ROOT / "examples/starter/kernels.py"
            env = {"PRECAST_PYTHON": sys.executable}
            run(*prefix, compile_, kernels, *flags, *target, "-o", folder / "scale", env=env)
        run(*prefix, link, *sorted(folder.glob("*.h")), "-o", folder / "kernel")
        include = f"-I{triton.__path__[0]}/backends/nvidia/include"
        sources = [*folder.glob("*.c"), ROOT / "tests/kernels/aot_caller.c"]
        driver = ["-l:libcuda.so.1", *(f"-L{folder}" for folder in libcuda_dirs())]
        run("cc", *sources, include, f"-I{folder}", *driver, "-o", folder / "caller")
        results[name] = sorted(path.name for path in folder.iterdir())
    assert results["precast"] == results["triton"]
    assert run(tmp_path / "precast/caller").stdout == "2 algorithms\n" + "2.5 2497.5\n" * 3
