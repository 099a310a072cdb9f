"""A script for Triton-Ascend's own interpreter: lowers a file's kernels to its Linalg form.

The step after that needs the vendor's toolkit. It reads the launches as JSON, and prints the first
error as JSON.
"""

import ast
import json
import sys
from pathlib import Path
from typing import Any

import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend


def _kernels_in(path: str) -> dict[str, Any]:
    """The rest of the file needs PyTorch and a device."""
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
    names: dict[str, Any] = {"__name__": "solution"}
    exec(compile(ast.Module(kept, []), path, "exec"), names)
    return names


def _lower(kernel: Any, launch: dict[str, Any]) -> None:
    target = GPUTarget("npu", "Ascend910B3", 0)
    backend = make_backend(target)
    options, context = backend.parse_options({}), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    constants = launch["constants"] | {k: tl.dtype(v) for k, v in launch["dtypes"].items()}
    module = ASTSource(kernel, launch["signature"], constants).make_ir(
        options, backend.get_codegen_implementation(), backend.get_module_map(), context
    )
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options)
    for stage in ("ttir", "ttadapter"):
        module = stages[stage](module, {"hash": "", "target": target, **vars(options)})


def main() -> None:
    kernels = _kernels_in(sys.argv[1])
    for launch in json.load(sys.stdin):
        try:
            _lower(kernels[launch["name"]], launch)
        except Exception as error:
            said = getattr(error, "stderr", None)
            details = said.decode(errors="replace") if said else f"{error}\n{error.__cause__ or ''}"
            print(json.dumps({"name": launch["name"], "details": details.strip()[:2000]}))
            return


if __name__ == "__main__":
    main()
