"""The size of a vendored tree beside its cubins, and `precast check` beside sha256sum. No GPU."""

import hashlib
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, TOOL
from harness.project import run

ARTIFACTS = 1000


def milliseconds(*command: object) -> float:
    start = time.perf_counter()
    run(*command)
    return (time.perf_counter() - start) * 1e3


def report_size(root: Path) -> None:
    files = [path for path in (root / "vendor").rglob("*") if path.is_file()]
    tree = sum(path.stat().st_size for path in files if path.name != "precast-runtime.h")
    cubins = [path.stat().st_size for path in files if path.suffix == ".cubin"]
    print(f"{len(cubins)} cubins: {sum(cubins):,} bytes; tree: {tree:,}, x{tree / sum(cubins):.3f}")


def pad_with_copies(root: Path) -> list[Path]:
    """Lists copies of the real cubins, so that the sizes are those of real kernels."""
    tree = root / "vendor"
    cubins = sorted(tree.rglob("*.cubin"))
    files = [path for path in tree.rglob("*") if path.is_file()]
    with (root / "precast.lock").open("a") as lock:
        for index in range(ARTIFACTS - len(files)):
            cubin = cubins[index % len(cubins)]
            copy = Path(shutil.copy(cubin, cubin.with_stem(f"copy{index}")))
            digest = hashlib.sha256(copy.read_bytes()).hexdigest()
            lock.write(f"artifact {digest} {copy.relative_to(tree)}\n")
            files.append(copy)
    return files


def report_check(root: Path) -> None:
    files = pad_with_copies(root)
    sides = [(TOOL, "-C", root, "check"), ("sha256sum", *files)]
    turns = [[milliseconds(*side) for side in sides] for _ in range(15)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    size = sum(path.stat().st_size for path in files) / 1e6
    print(f"check of {len(files)} artifacts, {size:.1f} MB: {ours:.0f} ms", end="; ")
    print(f"sha256sum: {theirs:.0f} ms, x{ours / theirs:.2f}")


def main() -> None:
    for example in sys.argv[1:] or ["gated_delta_rule", "starter"]:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(shutil.copytree(ROOT / "examples" / example, Path(folder) / example))
            run(TOOL, "-C", root, "vendor", env={"PRECAST_PYTHON": sys.executable})
            print(example)
            report_size(root)
            report_check(root)


if __name__ == "__main__":
    main()
