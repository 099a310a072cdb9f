"""Compiles generated kernels with Triton itself, which is stricter than the CPU interpreter.

Each line of input names a solution's file and its launches. Each reply is an error, or null.
"""

import json
import re
import sys
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language import NVMMASharedLayout
from triton.language import str_to_ty


def _with_layout(descriptor):
    name, block = re.fullmatch(r"tensordesc<(\w+)(.*)>", descriptor).groups()
    layout = NVMMASharedLayout.get_default_for(json.loads(block), str_to_ty(name, None))
    return f"tensordesc<{name}{block},{layout!r}>"


def _compile(kernel, types, options):
    source_class = ASTSource
    if kernel.is_gluon():
        source_class, types = GluonASTSource, list(map(_with_layout, types))
    signature = dict(zip(kernel.arg_names, types, strict=True))
    aligned = {(i,): [["tt.divisibility", 16]] for i, each in enumerate(types) if each[0] == "*"}
    source = source_class(kernel, signature, attrs=aligned)
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=options)
    assert compiled.metadata.shared <= 227 << 10, "it needs more shared memory than an H100 has"


def _first_error(path, launches):
    scope = {"__name__": "solution"}
    exec(compile(Path(path).read_text(), path, "exec"), scope)
    for launch in launches:
        try:
            _compile(scope[launch["name"]], launch["types"], launch["options"])
        except Exception as error:
            return f"Triton rejects {launch['name']}: {error.__cause__ or ''} {str(error)[-500:]}"
    return None


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(_first_error(*json.loads(line))), flush=True)
