import pytest

from harness.drivers import FakeCuda, FakeHip
from harness.project import Project


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def project(tmp_path, cache):
    return Project(tmp_path / "project", cache)


@pytest.fixture
def cold_project(tmp_path):
    """One with a cache of its own, for tests that count what is compiled."""
    return Project(tmp_path / "project", tmp_path / "cache")


@pytest.fixture(scope="session")
def cuda():
    return FakeCuda()


@pytest.fixture(scope="session")
def hip():
    return FakeHip()
