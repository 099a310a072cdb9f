"""A build with nothing to do, beside `import triton`. It needs no GPU."""

import statistics
import sys
import tempfile
import time

from harness import ROOT, TOOL
from harness.project import run


def milliseconds(*command: object) -> float:
    start = time.perf_counter()
    run(*command, env={"PRECAST_PYTHON": sys.executable})
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    for example in sys.argv[1:] or ["starter", "llm"]:
        with tempfile.TemporaryDirectory() as out:
            build = (TOOL, "-C", ROOT / "examples" / example, "build", "--out", out)
            milliseconds(*build)
            turns = [
                (milliseconds(*build), milliseconds(sys.executable, "-c", "import triton"))
                for _ in range(30)
            ]
        ours, theirs = map(statistics.median, zip(*turns, strict=True))
        print(f"{example}: {ours:.1f} ms, import triton {theirs:.1f} ms, x{ours / theirs:.3f}")


if __name__ == "__main__":
    main()
