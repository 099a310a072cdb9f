"""PyTorch's names for the types in signatures."""

TORCH_NAMES = {
    "i1": "bool",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "fp64": "float64",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "fp8e4b8": "float8_e4m3fnuz",
    "fp8e5b16": "float8_e5m2fnuz",
} | {f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)}


def torch_name(name: str) -> str:
    """Returns PyTorch's name for a type in a signature, such as "float16" for "fp16"."""
    return TORCH_NAMES.get(name, name)
