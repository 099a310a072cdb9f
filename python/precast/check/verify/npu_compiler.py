"""A script for Triton-Ascend's own interpreter: lowers a file's kernels to its Linalg form.

The later compiler stages need the vendor's toolkit. The script reads `NpuLaunches` from its input.
If a kernel does not compile, it prints an `NpuCompileError`. Of Precast, it may import only modules
that need no PyTorch.
"""

import ast
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import JITFunction

sys.path.insert(0, str(Path(__file__).parents[3]))

from precast.base import constants
from precast.check.verify.commands import NpuCompileError, NpuLaunch, NpuLaunches
from precast.messages import codec


def _kernels_in(path: str) -> dict[str, JITFunction]:
    """Runs only the kernels' definitions, because the rest needs PyTorch and a device."""
    tree = ast.parse(Path(path).read_bytes())
    kept: list[ast.stmt] = []
    for node in tree.body:
        text = ast.unparse(node)
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = [d for d in node.decorator_list if "jit" in ast.unparse(d)]
            kept += [node] if node.decorator_list else []
        elif text.startswith(("import triton", "from triton")) or (
            isinstance(node, ast.Assign | ast.AnnAssign) and "constexpr" in text
        ):
            kept.append(node)
    names: dict[str, object] = {"__name__": "solution"}
    exec(compile(ast.Module(kept, []), path, "exec"), names)
    return names


def _lower(kernel: JITFunction, launch: NpuLaunch) -> None:
    target = GPUTarget("npu", "Ascend910B3", 0)
    backend = make_backend(target)
    options, context = backend.parse_options({}), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    module = ASTSource(kernel, launch.signature, constants.decode_all(launch.constants)).make_ir(
        options, backend.get_codegen_implementation(), backend.get_module_map(), context
    )
    stages: dict[str, Callable[..., object]] = {}
    backend.add_stages(stages, options)
    for stage in ("ttir", "ttadapter"):
        module = stages[stage](module, {"hash": "", "target": target, **vars(options)})


def main() -> None:
    result = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # so that nothing which a kernel prints is taken for the result
    kernels = _kernels_in(sys.argv[1])
    for launch in codec.decode(NpuLaunches, json.load(sys.stdin)).launches:
        try:
            _lower(kernels[launch.kernel], launch)
        except Exception as error:
            said = getattr(error, "stderr", None)
            details = said.decode(errors="replace") if said else f"{error}\n{error.__cause__ or ''}"
            found = NpuCompileError(launch.kernel, details.strip()[:2000])
            print(json.dumps(codec.encode(found)), file=result, flush=True)
            return


if __name__ == "__main__":
    main()
