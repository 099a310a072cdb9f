"""Builds every forward kernel of the installed liger-kernel, and prints those that fail.

    make sweep        or        .venv/bin/python scripts/sweep_liger.py [TARGET...]

A kernel counts as forward if it reads a program id and is not named as a backward one. Triton
kernels carry no types, so each parameter's is guessed from its name by the rules below.
"""

import ast
import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TOOL = Path(sys.executable).with_name("precast")

# The first pattern that a name matches decides.
RUN_TIME_TYPES = {
    r"(?i)stride": "i64:16",
    r"^(indices|ids|label|target|predicted_tokens|topk_indices)_ptr$|^INPUT_IDS$": "*i64",
    r"(idx|offs|offset|start|expert|freq|partial_sum|rev)_ptr$|^(COMPLETION_)?MASK$": "*i32",
    r"(?i)^(rstd|mean|loss|z_loss|weight)_ptr$": "*fp32",
    r"^desc_": "descriptor",
    r"^([STLMND]|TK|sl)$|^(n_|dim|hidden_|bucket_|seq_|batch_|channels_|ignore_|vocab_)": "i32",
    r"(?i)_ptr$|^([abc]|cos|sin|Alpha|Gamma|Beta)$|^(?-i:[A-Z0-9_]+)$": "*bf16",
    r"": "fp32",
}
CONSTANTS = {
    r"^(HAS|HAVE|USE|RETURN|STORE|CAST)_|^(has_|elementwise_affine|CLAMP|PPO|SCORE_CENTER)": True,
    r"^(BACKWARD_PASS|log_target|w_is_None)$": False,
    r"(?i)eps|^(TEMPERATURE|beta|BETA|scale|label_smoothing|lse_square_scale|mask_val)$": 0.5,
    r"^(SAPO_|DELTA|LOG_|post_mult|gate_multiplier)": 0.5,
    r"^(casting_mode|LOSS_TYPE|MODE|SEQ_DIM)$": 0,
    r"^(num_warps|HC|TMAX|MAX_BLOCKS|K_POW2|kernel_size)$": 4,
    r"^(num_stages|dilation)$": 2,
    r"stride": 1,
    r"": 64,
}
# These parameters have a different meaning in one kernel.
EXCEPTIONS = {
    ("liger_cross_entropy_kernel", "Y_ptr"): "*i64",
    ("liger_cross_entropy_kernel", "reduction"): "mean",
    ("liger_vocab_parallel_ce_forward_kernel", "Y_ptr"): "*i64",
    ("_kldiv_kernel_forward", "reduction"): 0,
    ("_tv_distance_kernel", "reduction"): 0,
    ("_moe_router_histogram_kernel", "K"): 4,
    ("_moe_router_scatter_kernel", "K"): 4,
    ("matmul_kernel", "a_ptr"): "*i8",
    ("matmul_kernel", "b_ptr"): "*u8",
    ("matmul_kernel", "c_ptr"): "*i32",
    ("matmul_kernel", "K"): 1024,
}


def guess(kernel: str, name: str, rules: dict[str, object]) -> object:
    by_name = next(value for pattern, value in rules.items() if re.search(pattern, name))
    return EXCEPTIONS.get((kernel, name), by_name)


def forward_kernels() -> list[tuple[str, ast.FunctionDef]]:
    root = Path(importlib.util.find_spec("liger_kernel").origin).parent
    found = []
    for path in sorted((root / "ops").rglob("*.py")):
        parts = path.relative_to(root.parent).with_suffix("").parts
        if "backends" in parts and "_triton" not in parts:  # skip other vendors and languages
            continue
        for node in ast.parse(path.read_text()).body:
            text = ast.unparse(node)
            is_kernel = "@triton.jit" in text and "program_id" in text
            if is_kernel and not re.search("bwd|backward", node.name):
                found.append((".".join(parts), node))
    return found


def table_for(entry: str, module: str, kernel: ast.FunctionDef) -> str:
    is_tuned = "autotune" in " ".join(map(ast.unparse, kernel.decorator_list))
    required = kernel.args.args[: len(kernel.args.args) - len(kernel.args.defaults)]
    signature, constants, bindings = [], [], []
    for parameter in required:
        name = parameter.arg
        if parameter.annotation and "constexpr" in ast.unparse(parameter.annotation):
            if not (is_tuned and re.match("BLOCK|GROUP", name)) or name == "BLOCK_M":
                constants.append(f"{name} = {json.dumps(guess(kernel.name, name, CONSTANTS))}")
            continue
        type_name = guess(kernel.name, name, RUN_TIME_TYPES)
        if type_name == "descriptor":
            shape = "hidden_dim, dim" if name.startswith("desc_W") else "1, S, dim"
            bindings.append(f'{name} = {{ descriptor = "{name}", shape = "{shape}" }}')
        signature.append(f"{name}: {'*bf16' if type_name == 'descriptor' else type_name}")
    return f"""
[kernel.{entry}]
triton = "{module}:{kernel.name}"
signature = "{", ".join(signature)}"
constants = {{ {", ".join(constants)} }}
bind = {{ {", ".join(bindings)} }}
grid = 1
"""


def main() -> int:
    kernels = forward_kernels()
    manifest = f'[library]\nname = "liger"\ntargets = {json.dumps(sys.argv[1:] or ["sm_90a"])}\n'
    for module, kernel in kernels:
        entry = f"{module.rpartition('.')[2]}_{kernel.name.strip('_')}"
        manifest += table_for(entry, module, kernel)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "precast.toml").write_text(manifest)
        status = subprocess.run([TOOL, "-C", folder, "build"], check=False).returncode
    print(
        f"{len(kernels)} forward kernels: {'all built' if status == 0 else 'see the errors above'}"
    )
    return status


if __name__ == "__main__":
    sys.exit(main())
