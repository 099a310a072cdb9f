"""The tool's machine. Import this before Ray, which adds folders of its own to the search path."""

import os
import site
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

from precast.messages.ray import Start
from precast.worker.cluster.actor import PYTHON_FOLDER
from precast.worker.cluster.messages import Origin
from precast.worker.cluster.paths import is_in_any

TOOL = str(Path(os.path.abspath(__file__)).parents[3])
SEARCH_PATH = [folder for folder in map(os.path.abspath, sys.path) if folder != TOOL]
_PACKAGES = [*map(os.path.abspath, [*site.getsitepackages(), site.getusersitepackages()])]
_STANDARD = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
_STANDARD += [p for p in SEARCH_PATH if p.endswith("python{}{}.zip".format(*sys.version_info))]
_NATIVE_FILES = [
    "../observer/libprecast-observer.so",
    "../cpu-driver/libcuda.so.1",
    "../target-device/libnvidia-ml.so.1",
    "../target-device/nvidia-smi",
]


def is_installed(path: str) -> bool:
    """Installed packages are never sent. A node must have the same ones."""
    return is_in_any(path, _PACKAGES)


def is_standard(path: str) -> bool:
    return is_in_any(path, _STANDARD) and not is_installed(path)


def _is_added(folder: str) -> bool:
    return not is_installed(folder) and not is_standard(folder)


def describe(start: Start) -> Origin:
    # PYTHONPATH's folders come before Python's own, and those of `.pth` files come after them.
    own = next(index for index, folder in enumerate(SEARCH_PATH) if is_standard(folder))
    return Origin(
        project=os.getcwd(),
        tool=TOOL,
        search_path=SEARCH_PATH,
        first_path=[*filter(_is_added, SEARCH_PATH[:own])],
        python=replace(start.python, last_path=[*filter(_is_added, SEARCH_PATH[own:])]),
        variables={"PYTHONHASHSEED": "0", "PYTHONOPTIMIZE": os.getenv("PYTHONOPTIMIZE", "")},
        job_seconds=start.job_seconds,
    )


def tool_files() -> dict[str, bytes]:
    """Those that a Python worker needs, by their paths below an actor's folder."""
    names = [str(path.relative_to(TOOL)) for path in Path(TOOL).rglob("*.py")] + _NATIVE_FILES
    return {
        os.path.normpath(f"{PYTHON_FOLDER}/{name}"): Path(
            os.path.normpath(f"{TOOL}/{name}")
        ).read_bytes()
        for name in names
    }
