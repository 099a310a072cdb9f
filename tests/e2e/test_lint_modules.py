"""`lint` and `verify` on PyTorch's containers of modules, and on the attributes of its modules."""

import pytest

from harness.project import Project
from harness.solutions import HEAD, lint_all, marked_lines, solution

pytestmark = pytest.mark.xdist_group("lint_modules")

TOP = """
    import collections, copy
    from collections import OrderedDict
    class Pure(nn.Module):
        def forward(self, x):
            return launch(x)
    class Wrap(nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner
        def forward(self, x):
            return launch(self.inner(x))
    def stack(*layers):
        return nn.Sequential(*layers)
"""
PLAIN = "self.net = nn.Sequential(Pure())\n"

# Each is linted with a pure module for LAYER, and with modules that compute.
NETWORKS = {
    "arguments": "self.net = nn.Sequential(Pure(), LAYER, Pure())",
    "ordered_pairs": "self.net = nn.Sequential(OrderedDict([('a', Pure()), ('b', LAYER)]))",
    "ordered_keywords": "self.net = nn.Sequential(collections.OrderedDict(a=Pure(), b=LAYER))",
    "ordered_dict": "self.net = nn.Sequential(OrderedDict({'a': Pure(), **{'b': LAYER}}))",
    "ordered_zip": "self.net = nn.Sequential(OrderedDict(zip('ab', [Pure(), LAYER])))",
    "ordered_generator": "self.net = nn.Sequential(OrderedDict((str(i), LAYER) for i in range(2)))",
    "ordered_later": "d = OrderedDict()\nd[f'{size}'] = LAYER\nself.net = nn.Sequential(d)",
    "starred": "layers = [Pure()]\nlayers += [LAYER] * size\nself.net = nn.Sequential(*layers)",
    "comprehension": "self.net = nn.Sequential(Pure(), *[LAYER for _ in range(size)])",
    "helper": "self.net = stack(Pure(), copy.deepcopy(LAYER)).to('cuda')",
    "append": "self.net = nn.Sequential().append(Pure()).append(module=LAYER)",
    "insert": PLAIN + "self.net.insert(0, LAYER)",
    "extend": PLAIN + "self.net.extend([LAYER])",
    "add_module": PLAIN + "for i in range(size):\n    self.net.add_module(f'l{i}', LAYER)",
    "attribute": PLAIN + "self.net.last = LAYER",
    "setattr": PLAIN + "setattr(self.net, str(size), LAYER)",
    "item": PLAIN + "self.net[0] = LAYER",
    "sum": PLAIN + "self.net += nn.Sequential(LAYER) * 2",
    "nested": "self.net = nn.Sequential(Pure(), nn.Sequential(nn.Sequential(LAYER)))",
    "children": "self.net = nn.Sequential(*list(stack(LAYER, nn.Tanh()).children())[:-1])",
    "slice": "self.net = nn.Sequential(nn.Tanh(), Pure(), LAYER)[1:]",
    "index": "self.net = nn.Sequential(nn.Tanh(), LAYER)[-1]",
    "index_after_star": "self.net = stack(*[Pure() for _ in range(size)], LAYER)[1]",
    "index_after_del": "s = stack(Pure(), LAYER)\ndel s[0]\nself.net = s[0]",
    "index_after_pop": "s = stack(Pure(), LAYER)\ns.pop(0)\nself.net = s[0]",
    "name": "self.net = nn.Sequential(OrderedDict(a=nn.Tanh(), b=LAYER)).b",
    "module_list": "self.net = nn.ModuleList([nn.Tanh(), stack(LAYER)])[1]",
    "module_dict": "self.net = nn.ModuleDict({'a': nn.Tanh(), 'b': stack(LAYER)})['b']",
    "module_dict_values": "self.net = stack(*nn.ModuleDict([['a', LAYER]]).values())",
    "forward": "self.net = stack(LAYER).forward",
    "subclass": """
        class Block(nn.Sequential):
            def __init__(self):
                super().__init__(Pure(), LAYER)
        self.net = Block()
    """,
    "subclass_attribute": """
        class Block(nn.Sequential):
            def __init__(self):
                super().__init__()
                self.first = LAYER
                self.add_module('second', Pure())
        self.net = Block()
    """,
    "own_children": "self.add_module(str(size), LAYER)\nself.net = stack(*self.children())",
}
LAYERS = {"pure": "Pure()", "relu": "nn.ReLU()", "linear": "nn.Linear(size, size)"}
CORPUS = {
    f"{name}_{kind}.py": solution(
        "return self.net(x)" if kind == "pure" else "return launch(self.net(x))  #!",
        TOP,
        init.replace("LAYER", layer),
    )
    for name, init in NETWORKS.items()
    for kind, layer in LAYERS.items()
}

MODULES = """
    self.gru = nn.GRU(size, size, batch_first=True)
    self.cell = nn.LSTMCell(size, size)
    self.linear = nn.Linear(size, size)
    self.unbiased = nn.Linear(size, size, bias=False)
    self.attention = nn.MultiheadAttention(size, 2)
    self.views = nn.Sequential(nn.Identity(), nn.Flatten(), nn.Dropout(p=0.0))
    self.dropout = nn.Dropout(0.5)
    self.weights = nn.Sequential(OrderedDict(fc=nn.Linear(size, size), act=nn.ReLU()))
    self.layers = nn.ModuleList([Pure()])
"""
BODIES = {
    "rnn_bias": "if self.gru.bias:\n    launch(self.gru.bias_ih_l0)",
    "rnn_bias_by_name": "gru = self.gru\nbias = gru.bias\nif bias:\n    launch(x)",
    "rnn_bias_as_number": "launch(x, int(self.gru.bias), 2 + 2 * self.cell.bias)",
    "rnn_settings": "n = self.gru.num_layers * (2 if self.gru.bidirectional else 1)\n"
    "if self.gru.batch_first and not self.gru.dropout > 0:\n    launch(x, n)",
    "rnn_weights_by_layer": "launch(x, getattr(self.gru, f'weight_ih_l{len(x)}').t())",
    "rnn_weights_computed": "launch(getattr(self.gru, f'weight_ih_l{len(x)}') * 2)  #!",
    "rnn_method_computed": "launch(getattr(self.gru, 'for' + 'ward')(x))  #!",
    "rnn_all_weights": "launch(self.gru.all_weights[0][1] + 1)  #!",
    "rnn_bias_tensor": "if self.gru.bias_ih_l0:  #!\n    pass",
    "bias_is_none": "launch(x, self.linear.bias is None, self.linear.bias is not None)",
    "no_bias": "bias = self.unbiased.bias\nif bias or self.unbiased.bias:\n    pass",
    "linear_bias": "if self.linear.bias:  #!\n    pass",
    "linear_bias_by_name": "bias = self.linear.bias\nif bias:  #!\n    pass",
    "linear_bias_in_and": "n = 1 if len(x) and not self.linear.bias else 0  #!",
    "inner_weight": "launch(self.attention.out_proj.weight, self.attention.head_dim * 2)",
    "inner_weight_computed": "launch(self.attention.out_proj.weight * 2)  #!",
    "views": "launch(self.views(x))",
    "after_views": "launch(self.views(x) + 1)  #!",
    "dropout": "launch(self.dropout(x))  #!",
    "only_for_weights": "launch(self.weights[0].weight, self.weights.fc.bias, len(self.weights))",
    "named_weight_computed": "launch(self.weights.fc.weight.exp())  #!",
    "list_has_no_forward": "self.layers(x)  #!",
}
CORPUS |= {
    f"{name}.py": solution(body + "\nreturn launch(x)", TOP, MODULES)
    for name, body in BODIES.items()
}
NET = "return self.net(x)"
DEEP = "self.net = Wrap(stack(Wrap(stack(Wrap(stack(Wrap({})))))))"
IN_WRAP = TOP.replace("self.inner(x))", "self.inner(x))  #!")
MODEL = (
    HEAD + "class ModelNew(nn.Sequential):{}\n    def __init__(self):\n        super().__init__({})"
)
CORPUS |= {
    "deep_pure.py": solution(NET, TOP, DEEP.format("Pure()")),
    "deep_relu.py": solution(NET, IN_WRAP, DEEP.format("nn.ReLU()")),
    "own_layer_computes.py": solution(
        NET,
        TOP
        + "    class Add(nn.Module):\n        def forward(self, x):\n            return x + 1  #!",
        "self.net = stack(Pure(), Add())",
    ),
    "launches_nothing.py": solution(NET, "", "self.net = nn.Sequential(nn.Identity())").replace(
        "(self, x):", "(self, x):  #!"
    ),
    "model_pure.py": MODEL.format("", "launch"),
    "model_relu.py": MODEL.format("  #!", "launch, nn.ReLU()"),
}


@pytest.fixture(scope="module")
def findings(tmp_path_factory, cache):
    return lint_all(Project(tmp_path_factory.mktemp("modules"), cache), CORPUS)


@pytest.mark.parametrize("name", CORPUS)
def test_only_what_computes_is_found(findings, name):
    found = findings[name]["findings"]
    assert {finding["line"] for finding in found} == marked_lines(CORPUS[name]), found


def test_the_layer_that_computes_is_named(findings):
    (finding,) = findings["nested_linear.py"]["findings"]
    assert finding["message"] == "calling an nn.Linear computes with PyTorch"


TASK = """
    import torch
    from torch import nn

    class Model(nn.Module):
        def forward(self, x):
            return 4 * x.flatten(1)

    def get_inputs():
        return [torch.rand(3, 5, 7)]

    def get_init_inputs():
        return []
"""
SOLUTION = """
    import torch, triton, triton.language as tl
    from torch import nn

    @triton.jit
    def times(x, y, n, factor, B: tl.constexpr):
        i = tl.program_id(0) * B + tl.arange(0, B)
        tl.store(y + i, factor * tl.load(x + i, i < n), i < n)

    class Twice(nn.Module):
        def __init__(self):
            super().__init__()
            self.gru = nn.GRU(2, 2)

        def forward(self, x):
            y, n = torch.empty_like(x), x.numel()
            times[(triton.cdiv(n, 64),)](x, y, n, 1 + int(self.gru.bias), 64)
            return y

    class ModelNew(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(Twice(), nn.Identity(), nn.Flatten(), nn.Dropout(0.0), Twice())

        def forward(self, x):
            return self.net(x)
"""


def test_verify_accepts_a_sequential_of_pure_modules(project):
    project.write("task.py", TASK)
    project.write("solution.py", SOLUTION)
    verdict = project.json("verify", "task.py", "solution.py", "--device", "cpu")
    assert (verdict["ok"], verdict["launches"]) == (True, 2)
