"""Which steps of a bound call wait for which, as the fake driver sees its graph."""

import ctypes

import pytest

from harness.project import SCALE, Project

FUNCTIONS = """
import torch

@triton.jit
def indirect(table, n):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), n)

def scaled(x):
    y = torch.empty_like(x)
    scale[(triton.cdiv(len(x), 128),)](x, y, 2.0, len(x), 128)
    return y

def towers(a, b):
    return scaled(scaled(a)), scaled(scaled(b))

def update(a, b):
    p = scaled(a)
    scale[(1,)](b, b, 2.0, 1, 128)
    scale[(1,)](p, a, 2.0, 1, 128)
    return p, scaled(b)

def hidden(a, b):
    p = scaled(a)
    indirect[(1,)](b.view(torch.int64), 1.0)
    return p, scaled(b)
"""
TABLE = """
[function.{0}]
python = "kernels.py:{0}"
signature = "a: {1}fp32[n]:any, b: {1}fp32[64]:any"
returns = "p: fp32[n]:any, q: fp32[64]:any"
dims = {{ n = "0..4096" }}
"""
A, B, P, Q = (index << 20 for index in (1, 2, 3, 4))
pytestmark = pytest.mark.xdist_group("branches")


@pytest.fixture(scope="module")
def library(tmp_path_factory, cache):
    tables = (
        TABLE.format("towers", "") + TABLE.format("update", "mut ") + TABLE.format("hidden", "")
    )
    project = Project(tmp_path_factory.mktemp("branches"), cache)
    return project.declare(tables, SCALE + FUNCTIONS).library()


@pytest.mark.parametrize(
    ("name", "arguments", "parents"),
    [
        ("towers", (A, B, P, Q, 256), [[], [1], [], [3]]),
        ("towers", (A, A, P, Q, 256), [[], [1], [], [3]]),  # both only read it
        ("towers", (A, B, P, Q, 0), [[], [1]]),  # empty steps leave no node
        ("update", (A, B, P, Q, 256), [[], [], [1], [2]]),
        ("update", (A, A + 1020, P, Q, 256), [[], [1], [2], [3]]),  # they overlap by one element
        ("update", (A, A + 1024, P, Q, 256), [[], [], [1], [2]]),
        ("hidden", (A, B, P, Q, 256), [[], [1], [2]]),
    ],
)
def test_the_graph_of_a_bound_call(library, cuda, name, arguments, parents):
    handle = ctypes.c_void_p()
    cuda.events()
    library.run(f"{name}_bind", *arguments, None, 0, ctypes.byref(handle), stream=cuda.stream())
    [graph] = cuda.events("instantiate")
    library.rt_destroy(handle)
    assert graph.parents == parents
