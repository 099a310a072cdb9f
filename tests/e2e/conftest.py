import shutil

import pytest

from harness.builder import Builder, bare_path
from harness.project import IMPORTS, SCALE, SCALE_TABLE, Project

APP = """
    cmake_minimum_required(VERSION 3.20)
    project(app C)
    add_subdirectory(vendor)
    add_executable(main main.c)
    target_link_libraries(main PRIVATE ops)
"""
MAIN = """
    #include "ops.h"
    int main(void) { return ops_scale(0, (float*)16, (float*)32, 2.5F, 300) % 100; }
"""


@pytest.fixture(scope="session")
def compilers_only(tmp_path_factory):
    return bare_path(tmp_path_factory.mktemp("path"))


@pytest.fixture(scope="session")
def first_tree(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("vendored"), cache)
    twice = SCALE_TABLE.replace("kernel.scale", "kernel.wide").replace("128", "256")
    project.declare(SCALE_TABLE + twice, "from helpers import scale", targets=["sm_80", "sm_90a"])
    project.write("helpers.py", IMPORTS + SCALE)
    project.write("CMakeLists.txt", APP)
    project.write("main.c", MAIN)
    project.tool("vendor")
    return project.folder


@pytest.fixture
def vendored(first_tree, project):
    """A project with two kernels, an import, two targets and a program, just vendored."""
    shutil.copytree(first_tree, project.folder, dirs_exist_ok=True)
    return project


@pytest.fixture
def builder(project, tmp_path, compilers_only):
    return Builder(project.folder, tmp_path / "out", compilers_only)
