"""A model opens, runs and closes through each binding, on the fake driver."""

import sys

import pytest
import safetensors.torch
import torch

from harness import FAKES, ROOT
from harness.project import Project

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("model_bindings")]
TABLES = """bindings = ["cpp", "python", "rust"]

[model.net]
python = "torch.nn:BatchNorm1d"
init = { num_features = 4 }

[model.net.method.forward]
signature = "input: fp32[B, 4]"
returns = "y: fp32[B, 4]"
dims = { B = "2..8" }
"""
CPP = """
#include <iostream>
#include "ops.hpp"

int main() {
  const auto model = ops::net_open(nullptr, "model.safetensors");
  auto* x = reinterpret_cast<float*>(0x10000);
  ops::net_forward(nullptr, model, {x, {2, 4}}, {x + 64, {2, 4}});
  try {
    ops::net_open(nullptr, "absent");
  } catch (const ops::rt::Error& error) {
    std::cout << error.status();
  }
}
"""
PYTHON = """
import ops
from harness.dlpack import Plain

model = ops.net_open("model.safetensors")
ops.net_forward(model, Plain(0x10000, "fp32", 2, 4), Plain(0x20000, "fp32", 2, 4))
try:
    ops.net_open("absent")
except ops.rt.Error as error:
    print(error.status, end="")
"""
RUST = """
use ops::rt::{Stream, Tensor, Workspace};
use std::ffi::CString;

fn main() {
    let stream = Stream(std::ptr::null_mut());
    let open = |path| unsafe { ops::net_open(stream, &CString::new(path).unwrap()) };
    let model = open("model.safetensors").unwrap();
    let [x, y] = [0x10000, 0x20000].map(|at| Tensor::new(at as *mut f32, [2, 4]));
    unsafe { ops::net_forward(stream, &model, x.as_const(), y, Workspace::NONE) }.unwrap();
    print!("{}", open("absent").unwrap_err().status);
}
"""
CRATE = """
[package]
name = "app"
version = "0.1.0"
edition = "2021"

[dependencies]
ops = { path = "build/rust" }
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory, cache):
    project = Project(tmp_path_factory.mktemp("model_bindings"), cache)
    weights = torch.nn.BatchNorm1d(4).state_dict()
    safetensors.torch.save_file(weights, project.folder / "model.safetensors")
    project.declare(TABLES, "").tool("build")
    return project


def assert_runs(project, *command, **env):
    result = project.run(*command, env={"LD_LIBRARY_PATH": FAKES, "PRECAST_LOG": 2, **env})
    assert result.stdout == "1005"
    assert "ops_net_forward(" in result.stderr and ", B=2," in result.stderr


def test_cpp(built):
    sources = [built.write("main.cpp", CPP), "-Ibuild/include", "build/lib/libops.a", "-ldl"]
    built.run("c++", "-std=c++17", "-Wall", "-Werror", *sources, "-o", "main")
    assert_runs(built, built.folder / "main")


def test_python(built):
    assert_runs(built, sys.executable, "-c", PYTHON, PYTHONPATH=f"build/python:{ROOT / 'tests'}")


@pytest.mark.extended(needs=["cargo"])
def test_rust(built):
    built.write("Cargo.toml", CRATE)
    built.write("src/main.rs", RUST)
    assert_runs(built, "cargo", "run", "--offline", "--quiet")
