"""The compiler's TileLang kernels, and plain PyTorch called from C."""

import runpy
import subprocess

import torch

from harness import PREBUILT, ROOT
from harness.functions import Function
from harness.gpu import assert_near, randn
from harness.library import Library


def test_tilelangs_elementwise_operations_and_reductions(project):
    folder = PREBUILT / "tilelang_tiles"
    project.tool("-C", folder, "build", "--locked", "--out", project.out)
    function = Function(Library(project.out, "tiles"), "operations")
    arguments = function.arguments({}, "cuda")
    function.run(arguments)
    inputs = function.inputs(arguments)
    outputs = [arguments[name] for name in function.parameters if name not in inputs]
    expected = runpy.run_path(ROOT / "tests/kernels/tilelang_tiles/task.py")["operations"](**inputs)
    for output, wanted in zip(outputs, expected, strict=True):
        torch.testing.assert_close(output, wanted, rtol=1e-5, atol=1e-5)


def test_a_transformer_block_from_c():
    block = runpy.run_path(ROOT / "examples/transformer/block.py")["Block"](256, 4)
    block, x = block.to("cuda", torch.bfloat16), randn(333, 256, dtype=torch.bfloat16)
    layers = (block.attention_norm, block.qkv, block.out, block.mlp_norm, block.up, block.down)
    tensors = [x, *(weight.detach() for layer in layers for weight in layer.parameters())]
    data = b"".join(tensor.view(torch.uint8).cpu().numpy().tobytes() for tensor in tensors)
    command = [PREBUILT / "bin/transformer", "333"]
    result = subprocess.run(command, input=data, capture_output=True, check=True)
    y = torch.frombuffer(bytearray(result.stdout), dtype=torch.bfloat16).view(333, 256).cuda()
    with torch.no_grad():
        assert_near(y - x, block.float()(x.float()) - x, 2e-2)
