"""A corpus of solutions. `#!` marks each line that must be found, and no other may be."""

import pytest

from harness.project import Project
from harness.solutions import lint_all, marked_lines, solution


def unlaunched(text):
    return text.replace("def forward(self, x):", "def forward(self, x):  #!")


LINEAR = "self.linear = nn.Linear(size, size)"
FUNCTION = """
    class Op(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, scale):
            ctx.save_for_backward(x)
            return {}
        @staticmethod
        def backward(ctx, grad):
            return grad * 2, None
"""
BLOCK = "class Block(nn.Module):\n    def forward(self, x):\n        return {}\n"
BLOCKS = "self.blocks = nn.ModuleList([Block() for _ in range(size)])"
LOOP = "for i, block in enumerate(self.blocks):\n    x = block(x)\n    n = i + 1\nreturn launch(x)"
TILELANG = """
    import tilelang, tilelang.language as T
    @tilelang.jit(out_idx=[-1])
    def make(n):
        @T.prim_func
        def main(a, b):
            b[0] = a[0] + 1
        return main
"""
WRAPPER = """
    def wrap(f):
        @functools.wraps(f)
        def inner(*args, **kwargs):
            return {}
        return inner
"""

PURE = [
    solution("return launch(x)"),
    solution("h, w = nn.modules.utils._pair(3)\nreturn launch(x, h * w)"),
    solution("y = x.new_zeros(x.shape)\nkernel[1, 1](x, y, 4)\nreturn y"),
    solution("m, n = x.shape\nreturn launch(x.view(m * n // 2, 2).contiguous())"),
    solution("return launch(x.transpose(0, 1)[:, None, 1:].T).reshape(*x.shape[:-1], -1)"),
    solution("return launch(x.to(torch.float16)).float().clone()"),
    solution("scale = 1 / math.sqrt(x.size(-1))\nreturn launch(x, max(scale, 0.5), abs(-3))"),
    solution("grid = lambda meta: (x.numel() // meta['BLOCK'],)\nkernel[grid](x, x, 1)"),
    solution("return launch(x, self.linear.weight.t(), self.linear.in_features * 2)", init=LINEAR),
    solution("return launch(self.w)", init="self.w = nn.Parameter(torch.randn(size).exp() * 2)"),
    solution("return launch(x, self.eps * 2, self.n + 1)", init="self.eps, self.n = 1e-5, size"),
    solution("return launch(x, alpha * 2, dim + 1)", parameters="x, alpha: float, dim=-1"),
    solution("assert x.is_cuda and x.dim() == 2, f'{x.shape}'\nreturn launch(x)"),
    solution("if mask is not None:\n    launch(mask)\nreturn launch(x)", parameters="x, mask=None"),
    solution("return Op.apply(x, 2)", FUNCTION.format("launch(x, scale * 2)")),
    solution(LOOP, BLOCK.format("launch(x)"), BLOCKS),
    solution("return launch(x)", "def reference(x):\n    return torch.relu(x) + 1\n"),
    solution("return launch(x)", "if __name__ == '__main__':\n    print(torch.ones(1).sum())\n"),
    solution("return relu(x)", "def relu(x):\n    return launch(x)\n"),
    solution("F = launch\nsum = F\nreturn sum(x)"),
    solution("k[(1,)](x, x, 1)", "from triton import jit as j\n@j()\ndef k(x): pass\n"),
    solution("k[(1,)](x)", "@triton.autotune([], key=[])\n@triton.jit\ndef k(x): pass\n"),
    solution("k[(1,)](x)", "k = triton.heuristics({})(triton.jit(lambda x: x + 1))\n"),
    solution("return make(x.shape[0])(x)", TILELANG),
    solution("return self.k(x)", TILELANG, "self.k = make(size)"),
    solution("with torch.no_grad(), torch.cuda.device(x.device):\n    return launch(x)"),
    solution("a, b = x.chunk(2, dim=1)\nreturn launch(a, b, a.stride(0) + b.stride(1))"),
    solution("y, n = pair(x)\nreturn launch(y, n * 2)", "def pair(x):\n    return x, len(x)\n"),
    solution("x = x.shape[0]\nreturn launch(torch.full((x + 1,), torch.finfo(torch.half).max))"),
    solution("n = functools.reduce(operator.mul, x.shape, 1)\nreturn launch(x, sum(x.shape) + n)"),
    solution("return launch(x)", WRAPPER.format("f(*args, **kwargs)"), decorator="@wrap"),
    solution("return self.run(x)", init="self.run = functools.partial(launch)"),
    solution("y = launch(x)\ny[0] = x[1]\ny[1:].zero_()\nreturn y", decorator="@torch.no_grad()"),
    solution("return [launch(t, t.numel() * 2) for t in xs if t.is_cuda]", parameters="*xs"),
    solution(
        "k = self.conv.kernel_size[0] * 2\nlaunch(x, k)", init="self.conv = nn.Conv1d(1, 1, 3)"
    ),
]
IMPURE = [
    solution("return torch.relu(launch(x))  #!"),
    solution("return F.gelu(launch(x))  #!"),
    solution("y = launch(x)\nreturn y + 1  #!"),
    solution("y = launch(x)\ny *= 2  #!\nreturn y"),
    solution("return -launch(x)  #!"),
    solution("return launch(x @ x.T)  #!"),
    solution("return launch(x > 0)  #!"),
    solution("return (launch(x)\n    .view(-1)\n    .softmax(0)  #!\n    .contiguous())"),
    solution("return (launch(x)\n    # why\n    + x)  #!"),
    solution("return launch(self.linear(x))  #!", init=LINEAR),
    solution("return launch(self.linear.forward(x))  #!", init=LINEAR),
    solution("return launch(self.linear.weight * 2)  #!", init=LINEAR),
    solution("return launch(self.net(x))  #!", init="self.net = nn.Sequential(nn.ReLU())"),
    solution("return launch(self.b.exp())  #!", init="self.register_buffer('b', torch.ones(1))"),
    solution("return launch(self.act(x))  #!", init="self.act = torch.tanh"),
    solution("return launch(nn.ReLU()(x))  #!"),
    solution("return launch(go(x))  #!", "from torch.special import erfinv as go\n"),
    solution("return launch(logcumsumexp(x, 0))  #!", "from torch import *\n"),
    solution("import torch as t\nf = t.ops.aten.add\nreturn launch(f(x, x))  #!"),
    solution("return launch(getattr(x, 'exp')())  #!"),
    solution("return launch(getattr(torch, 're' + 'lu')(x))  #!"),
    solution("launch(x)\nreturn eval('x + 1')  #!"),
    solution(
        "return launch(a(x))", "def a(t):\n    return b(t)\ndef b(u):\n    return u / 2  #!\n"
    ),
    solution("if not x.is_cuda:\n    return x.sum()  #!\nreturn launch(x)"),
    solution("try:\n    return launch(x)\nexcept Exception:\n    return torch.exp(x)  #!"),
    solution("y = 0\nfor _ in range(2):\n    z = y + 1  #!\n    y = launch(x)"),
    solution("y = x if self.training else 1\nreturn launch(y * 2)  #!"),
    solution("return Op.apply(launch(x), 2)", FUNCTION.format("x * scale  #!")),
    solution(LOOP, BLOCK.format("x.relu()  #!"), BLOCKS),
    solution("launch(x)", WRAPPER.format("f(*args) or args[1] * 2  #!"), decorator="@wrap"),
    solution("return torch.cat([launch(x), x])  #!"),
    solution("return launch(x)[order]  #!", parameters="x, order"),
    solution("return launch(x, x[0].item())  #!"),
    solution("return sum([launch(x), x])  #!"),
    solution("return operator.add(launch(x), x)  #!"),
    solution("parts = {}\nparts['y'] = launch(x)\nreturn parts['y'] ** 2  #!"),
    solution("if x[0]:  #!\n    return launch(x)"),
    solution("return list(map(torch.exp, [launch(x)]))  #!"),
    unlaunched(solution("return x")),
    unlaunched(solution("kernel[(1,)]\nreturn x")),
    unlaunched(solution("return self.y", init="self.y = launch(torch.ones(1))")),
    unlaunched(solution("return x.clone()").replace("@triton.jit", "")),
]
CORPUS = {f"pure{i}.py": text for i, text in enumerate(PURE)}
CORPUS |= {f"impure{i}.py": text for i, text in enumerate(IMPURE)}


@pytest.fixture(scope="module")
def findings(tmp_path_factory, cache):
    return lint_all(Project(tmp_path_factory.mktemp("corpus"), cache), CORPUS)


@pytest.mark.parametrize("name", CORPUS)
def test_each_file_is_judged_at_the_right_line(findings, name):
    marked = marked_lines(CORPUS[name])
    assert bool(marked) == name.startswith("impure")
    assert {finding["line"] for finding in findings[name]["findings"]} == marked
    assert findings[name]["ok"] == (not marked)
    assert all(finding["rule"] for finding in findings[name]["findings"])


def test_what_a_person_sees(project):
    project.write("good.py", PURE[0] + "open('ran', 'w')\n")
    assert "0 findings in 1 file" in project.tool("lint", "good.py").stderr
    assert not (project.folder / "ran").exists()
    project.write("bad.py", IMPURE[0])
    project.write("broken.py", "def f(:\n")
    project.write("empty.py", "")
    (project.folder / "binary.py").write_bytes(b"\xff\xfe\x00")
    said = project.tool("lint", "bad.py", "broken.py", "empty.py", "binary.py", status=1).stderr
    for phrase in (
        "bad.py:23:22: error: `torch.relu` computes with PyTorch",
        "broken.py:1:7: error: it does not parse",
        "there is no class `ModelNew`",
        "binary.py cannot be read",
        "4 findings in 4 files",
    ):
        assert phrase in said
    assert "there is no file gone.py" in project.tool("lint", "gone.py", status=2).stderr
