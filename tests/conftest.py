import os
import shutil

import pytest

from harness import DEVICE
from harness.drivers import FakeCuda, FakeHip
from harness.project import Project

IS_PARALLEL = "PYTEST_XDIST_WORKER" in os.environ

# Every core already runs a test, so a second worker of the tool would only repeat the imports.
if IS_PARALLEL:
    os.environ.setdefault("PRECAST_JOBS", "1" if DEVICE == "cpu" else "3")


def pytest_collection_modifyitems(items):
    slow_files = set()
    skips_long = DEVICE == "cpu" and "PRECAST_TEST_LONG" not in os.environ
    for item in items:
        if skips_long and item.get_closest_marker("long"):
            item.add_marker(pytest.mark.skip(reason="too slow for CI; run `make test-long`"))
        for mark in item.iter_markers("extended"):
            if "needs" not in mark.kwargs:
                slow_files.add(item.path)
            elif missing := [name for name in mark.kwargs["needs"] if not shutil.which(name)]:
                item.add_marker(pytest.mark.skip(reason=f"not installed: {', '.join(missing)}"))
    # The files with slow tests go first, so that no core waits for one of them at the end.
    items.sort(key=lambda item: item.path not in slow_files)


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """The tool's cache, which all the processes of one pytest run share."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if IS_PARALLEL else base) / "cache"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture
def project(tmp_path, cache):
    return Project(tmp_path / "project", cache)


@pytest.fixture
def cold_project(tmp_path):
    """A project with a cache of its own, for tests that count what is compiled."""
    return Project(tmp_path / "project", tmp_path / "cache")


@pytest.fixture(scope="session")
def cuda():
    return FakeCuda()


@pytest.fixture(scope="session")
def hip():
    return FakeHip()
